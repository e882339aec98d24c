"""`head`, `count` and `schema`."""

import json
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfrcodec as tfr
from tests import oracle
from tests.cli.data import damage, image_file


def line_of(name, out):
    return next(" ".join(line.split()[1:]) for line in out.splitlines() if line.split()[:1] == [name])


def executed(code):
    names = {}
    exec(code, names)
    return names


@pytest.mark.parametrize(
    ("feature", "shown"),
    [
        (("int64", [-(2**63)]), "int64 -9223372036854775808"),
        (("float32", [0.1, -0.0, float("nan")]), "float32[3] [0.1, -0.0, nan]"),
        (("int64", []), "int64[0] []"),
        (None, "missing"),
        (("bytes", ['say "é"'.encode(), b""]), r'bytes[2] ["say \"é\"", ""]'),
        (("bytes", [b"\x00\xff"]), r"bytes b'\x00\xff'"),
        (("bytes", [b"BMW 3 series"]), 'bytes "BMW 3 series"'),
        (("bytes", [bytes(3072)]), "bytes binary, 3.1 KB: 00 00 00 00 00 00 00 00 ..."),
        (("bytes", [image_file("JPEG", (640, 480)).ljust(51_000, b"\0")]), "bytes JPEG 640x480, 51 KB"),
        (("bytes", [image_file("PNG", (3, 5)).ljust(200, b"\0")]), "bytes PNG 3x5, 200 B"),
        (("bytes", [image_file("JPEG")[:20]]), "bytes JPEG, 20 B"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_head_shows_a_value_as_what_it_is(run, write, feature, shown):
    assert line_of("x", run("head", write([{"x": feature}])).out) == shown


@pytest.mark.parametrize("array", [np.zeros((2, 3)), np.int8(4), np.array([b"a", b"b"], object)])
def test_head_shows_a_tensors_type_and_shape(run, write, array):
    path = write([{"x": ("bytes", [tf.io.serialize_tensor(array).numpy()])}])
    dtype = array.dtype.name.replace("object", "bytes")
    assert f"{dtype} tensor {array.shape}" in run("head", path).out


def test_head_names_an_image_without_pillow(run, write, monkeypatch):
    path = write([{"x": ("bytes", [image_file("JPEG").ljust(2000, b"\0")])}])
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert line_of("x", run("head", path).out) == "bytes JPEG, 2.0 KB"


def test_head_shortens_long_values_unless_asked_not_to(run, write):
    path = write([{"ids": ("int64", range(5000)), "text": ("bytes", [b"word " * 1000])}])
    out = run("head", path).out
    assert max(map(len, out.splitlines())) < 130
    assert "int64[5000]" in out and "5,000 characters" in out
    out = run("head", path, "--full").out
    assert str(list(range(5000))) in out and "word " * 1000 in out


@pytest.mark.parametrize(("skip", "count"), [(0, 0), (0, 5), (98, 5), (99, 102), (300, 1)])
def test_head_gives_the_records_asked_for_across_files(run, numbered, skip, count):
    out = run("head", numbered, numbered, "--skip", skip, "-n", count, "--json").out
    assert [json.loads(line)["n"] for line in out.splitlines()] == [[n % 100] for n in range(200)][skip:][
        :count
    ]


def test_head_does_not_look_past_its_records(run, numbered):
    damage(numbered, numbered.stat().st_size // 100 * 5 + 14)
    assert run("head", numbered, "-n", 5).out.count("record") == 5


def test_head_json_is_strict_and_whole(run, write):
    record = {
        "f": ("float32", [0.1, float("nan"), -float("inf")]),
        "b": ("bytes", [b"\xff", b"ok"]),
        "none": None,
    }
    expected = {"f": [0.1, "NaN", "-Infinity"], "b": [{"base64": "/w=="}, "ok"], "none": None}
    assert run("head", write([record]), "--json").json == expected


def test_head_keeps_both_parts_of_a_sequence_example(run, write):
    path = write([oracle.sequence_example({"x": ("int64", [1])}, {"x": [("int64", [2, 3]), ("int64", [4])]})])
    assert run("head", path, "--json").json == {"x": [1], "feature_lists/x": [[2, 3], [4]]}
    assert line_of("feature_lists/x", run("head", path).out) == "2 steps of int64 [[2, 3], 4]"


def test_head_shows_other_payloads_beside_examples(run, write):
    out = run("head", write([b"plain words", {"n": ("int64", [7])}])).out
    assert 'not an Example: "plain words"' in out
    assert line_of("n", out) == "int64 7"


def test_head_opens_raw_arrays_by_a_schema(run, write, tmp_path):
    path = write([{"x": ("bytes", [np.arange(4, dtype="<i2").tobytes()])}])
    tfr.save_schema({"x": tfr.Raw("int16", (2, 2))}, tmp_path / "schema.json")
    assert line_of("x", run("head", path, "--schema", "schema.json").out) == "int16[2, 2] [[0, 1], [2, 3]]"


def test_head_picks_columns_and_points_out_a_misspelt_one(run, write):
    path = write([{name: ("int64", [1]) for name in ("a,b", "label", "other")}])
    outcome = run("head", path, "--columns", '"a,b", lable', "--json")
    assert outcome.json == {"a,b": [1]}
    assert "Did you mean 'label'" in outcome.err


def test_count_adds_up_sources_of_any_payload(run, write, numbered):
    others = [write([b"a", b""], "zipped", "gzip"), write([], "empty")]
    assert run("count", numbered, *others).out == "102\n"
    assert run("count", numbered, *others, "--json").json == {"records": 102, "files": 3}


TRICKY = 'it\'s "Sequence("\n\\'
RECORDS = [
    {"x": ("float32", [1, 2]), "ids": ("int64", [1]), TRICKY: ("bytes", [b"a"])},
    {"x": ("float32", [3, 4]), "ids": ("int64", [2, 3]), TRICKY: ("bytes", [b"b"]), "late": ("int64", [9])},
]
SCHEMA = {
    "x": tfr.Fixed("float32", 2),
    "ids": tfr.VarLen("int64"),
    TRICKY: tfr.Fixed("bytes"),
    "late": tfr.VarLen("int64"),
}


def test_schema_prints_code_and_a_file_that_fit_every_record(run, write, tmp_path):
    path = write(RECORDS)
    assert executed(run("schema", path).out)["schema"] == SCHEMA
    (tmp_path / "schema.json").write_text(run("schema", path, "--json").out)
    assert tfr.load_schema(tmp_path / "schema.json") == SCHEMA


def test_a_schema_from_a_sample_says_so(run, write):
    path = write(RECORDS)
    out = run("schema", path, "--sample", 1).out
    assert "sample" in out and "late" not in executed(out)["schema"]
    assert "sample" in run("schema", path, "--sample", 1, "--tensorflow").out
    assert "sample" in run("schema", path, "--sample", 1, "--json").err
    assert "sample" not in run("schema", path, "--sample", 2).out


def test_the_feature_spec_parses_the_file_in_tensorflow(run, write):
    path = write(RECORDS)
    parsed = executed(run("schema", path, "--tensorflow").out)["parse"](oracle.read(path))
    assert parsed["x"].numpy().tolist() == [[1, 2], [3, 4]]
    assert parsed["ids"].to_list() == [[1], [2, 3]]
    assert parsed["late"].to_list() == [[], [9]]
    assert parsed[TRICKY].numpy().tolist() == [b"a", b"b"]


def test_the_feature_spec_parses_sequence_examples(run, write):
    lists = {"x": [("int64", [2, 3]), ("int64", [4])], "y": [("float32", [0.5])]}
    context = {"x": ("int64", [1])}
    path = write([oracle.sequence_example(context, lists), oracle.sequence_example(context, {})])
    context, lists = executed(run("schema", path, "--tensorflow").out)["parse"](oracle.read(path))
    assert context["x"].numpy().tolist() == [1, 1]
    assert lists["x"].to_list() == [[[2, 3], [4]], []]
    assert lists["y"].numpy().tolist() == [[0.5], [0]]
    assert executed(run("schema", path).out)["schema"]["y"] == tfr.Sequence(tfr.Fixed("float32"))


def test_every_command_gives_an_answer_or_a_refusal_for_every_sample_file(run, samples):
    listing = next(samples.rglob("records.json"))
    for entry in json.loads(listing.read_text()):
        path = samples / "records" / entry["name"]
        broken = int(entry["records"] is None)
        unparsed = int(entry["payload"] not in ("example", "sequence_example", "other:empty"))
        assert run("count", path, status=broken).out == f"{entry['records']}\n" * (not broken)
        assert run("head", path, "-n", 2, status=broken).out.count("\nrecord 1") == (
            (entry["records"] or 0) > 1
        )
        run("diff", path, path, status=broken)
        run("stats", path, status=unparsed)
        run("report", path, "-o", "page.html", "--force", status=unparsed)
        code = run("schema", path, "--tensorflow", status=unparsed).out
        if entry["records"] and not unparsed:
            compression = entry["compression"].replace("none", "")
            assert executed(code)["parse"](oracle.read(path, compression))
