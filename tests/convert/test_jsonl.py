"""JSON Lines gives the same payloads back, and ordinary files convert too."""

import json

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec import convert


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def round_trip(path, tmp_path):
    def round_trip(payloads):
        payloads = list(payloads)
        oracle.write(path, payloads)
        convert.to_jsonl(path, tmp_path / "out.jsonl")
        convert.from_jsonl(tmp_path / "out.jsonl", path)
        assert list(tfr.read_records(path)) == payloads
        lines = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()
        return [json.loads(line, parse_constant=refuse) for line in lines]

    return round_trip


@pytest.fixture
def run(tmp_path, path):
    def run(content, *arguments, **options):
        source = tmp_path / "in.jsonl"
        source.write_bytes(
            (content if isinstance(content, str) else "\n".join(map(json.dumps, content))).encode()
        )
        convert.from_jsonl(source, path, *arguments, **options)
        return list(tfr.read_records(path))

    return run


def test_plain_values_are_plain_json(round_trip):
    records = [{"n": ints(1), "s": strings("é\u2028".encode()), "l": floats(0.1)}, {"l": floats(1, 2)}, {}]
    assert round_trip(map(oracle.example, records)) == [
        {"n": 1, "s": "é\u2028", "l": [0.1]},
        {"l": [1, 2]},
        {},
    ]


@pytest.mark.parametrize(
    "features",
    [
        [strings(b"\xff\x00"), strings(b"text"), strings(b""), strings(b"a\0", b"\x80")],
        [floats(1), floats(2)],
        [floats(np.nan), floats(-np.nan, np.inf, -np.inf, 1), floats(-0.0)],
        [floats(1_700_000_128, 3e38, 1e-45, 7.038531e-26)],
        [ints(2**63 - 1), ints(-(2**63)), ints(0)],
        [ints(), ints()],
        [floats()],
        [strings()],
        [floats(), floats(1), None],
        [None],
        [ints(0), None],
        [strings(b'{"$base64": "AA=="}')],
    ],
    ids=repr,
)
def test_payloads_come_back(round_trip, features):
    round_trip(oracle.example({"a": feature}) for feature in features)


def test_sequence_examples_come_back(round_trip):
    lists = {"a": [ints(1), ints(2)], "b": [floats(1, 2), floats(), None], "c": [], "d": [strings()]}
    round_trip([oracle.sequence_example({"a": floats(1)}, lists), oracle.sequence_example({}, {"a": []})])


def test_the_order_of_keys_comes_back(round_trip, path, tmp_path):
    def in_order(keys):
        features = b"".join(
            tf.train.Example.FromString(oracle.example({key: ints(1)})).features.SerializeToString()
            for key in keys
        )
        return b"\n" + bytes([len(features)]) + features

    rows = round_trip(map(in_order, ["abc", "cab", "ba"]))
    assert ["$keep_order" in row for row in rows] == [False, True, True]
    convert.to_jsonl(path, tmp_path / "plain.jsonl", keep_order=False)
    assert (tmp_path / "plain.jsonl").read_text().splitlines()[1] == '{"a":1,"b":1,"c":1}'


FEATURES = {
    "i": st.lists(st.integers(-(2**63), 2**63 - 1), max_size=2).map(lambda values: ints(*values)),
    "f": st.lists(st.floats(width=32), max_size=2).map(lambda values: floats(*values)),
    "a/b": st.lists(st.binary(max_size=3), max_size=2).map(lambda values: strings(*values)),
}


@given(
    st.lists(st.fixed_dictionaries({}, optional={k: v | st.none() for k, v in FEATURES.items()}), max_size=12)
)
def test_any_records_come_back(round_trip, small_chunks, records):
    round_trip(map(oracle.example, records))


@pytest.mark.parametrize(
    "name",
    [
        "datumaro_detection.tfrecord",
        "ml4ir_ranking.tfrecord",
        "tfx_penguin-00000-of-00001.gz",
        "nodejs_example.tfrecord",
        "spotify_iris-00000-of-00003.tfrecords",
        "tfx_cifar10_test.tfrecord",
        "tft_sequence_example.gz",
    ],
)
def test_files_of_other_projects_come_back(round_trip, samples, name):
    round_trip(list(tfr.read_records(samples / "records" / name))[:300])


def test_ordinary_json_lines_convert(run):
    rows = [
        {
            "id": 2**53 + 1,
            "ok": True,
            "at": "2024-01-02",
            "x": 1,
            "user": {"name": "a"},
            "boxes": [{"w": 1}, {"w": 2}],
        },
        {"id": None, "x": 0.5, "user": None, "boxes": [], "tags": ["a"]},
    ]
    first = {"id": ints(2**53 + 1), "ok": ints(1), "at": strings(b"2024-01-02"), "x": floats(1)}
    first |= {"user/name": strings(b"a"), "boxes/w": ints(1, 2)}
    second = {"x": floats(0.5), "boxes/w": ints(), "tags": strings(b"a")}
    assert run(rows) == [oracle.example(first), oracle.example(second)]


def test_a_list_of_lists_is_a_feature_list(run):
    assert run([{"a": [[1], [2, 3]]}]) == [oracle.sequence_example({}, {"a": [ints(1), ints(2, 3)]})]


def test_a_bom_crlf_blank_lines_and_pythons_nan_are_read(run):
    assert run('\ufeff{"a": 1}\r\n\r\n  {"a": NaN} \r\n') == [
        oracle.example({"a": floats(x)}) for x in (1, np.nan)
    ]


def test_late_changes_widen_the_earlier_rows(run, small_chunks):
    early, late = (
        {"a": floats(1), "b": strings(), "c/d": ints()},
        {"a": floats(0.5), "b": strings(b"x"), "c/d": ints(1)},
    )
    rows = [{"a": 1, "b": [], "c": []}] * 100 + [{"a": 0.5, "b": ["x"], "c": [{"d": 1}]}]
    assert run(rows) == [oracle.example(early)] * 100 + [oracle.example(late)]


def test_a_key_that_is_declared_as_text_keeps_any_value(run):
    values = ["x", 1, {"b": [None]}]
    expected = [oracle.example({"a": strings(text)}) for text in (b"x", b"1", b'{"b": [null]}')]
    assert run([{"a": value} for value in values], {"a": tfr.VarLen("str")}) == expected


def test_columns_choose_keys_and_nested_keys(run):
    rows = [{"a": {"b": 1, "c": 2}, "d": {"e": 3}, "mixed": [1, "x"]}]
    assert run(rows, columns=["a/b", "d"]) == [oracle.example({"a/b": ints(1), "d/e": ints(3)})]


def test_a_new_key_in_every_line(run):
    assert run([{f"k{n}": n} for n in range(3000)]) == [
        oracle.example({f"k{n}": ints(n)}) for n in range(3000)
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": 2', "line 3 is not JSON"),
        ('[{"a": 1}]', "one array"),
        ('{\n  "a": 1\n}', "one whole object on each line"),
        ('{"a": 1, "a": 2}', "'a' comes twice"),
        ('{"a": 1}\n' * 50 + '{"a": "x"}', "a number on line 1 and text on line 51"),
        ('{"a": 1}\n{"a": {"b": 1}}', "a number on line 1 and an object on line 2"),
        ('{"a": 1}\n' * 50 + '{"a": [1, null]}', "record 50, feature 'a'.*None"),
        ('{"a": 18446744073709551616}', "'a'.*does not fit"),
        ('{"a": 1e999}', "line 1.*too large"),
        ('{"a": 1700000000.75}', "float32"),
        ('{"a/b": 1, "a": {"b": 2}}', "both have this name"),
        ('{"a": {"$base64": "?"}}', "line 1"),
        ('{"a": "\\ud800"}', "UTF-8"),
        ('{"a": ' + "[" * 100_000, "line 1"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_cannot_be_stored_is_named(run, path, small_chunks, content, message):
    with pytest.raises(tfr.TFRecordError, match=f"in.jsonl.*{message}"):
        run(content)
    assert not path.exists()


def test_an_empty_list_of_no_kind_is_a_bytes_list(path, tmp_path, stored):
    (tmp_path / "in.jsonl").write_text('{"a": []}\n')
    convert.from_jsonl(tmp_path / "in.jsonl", path)
    assert stored(path) == [{"a": ("bytes", [])}]
