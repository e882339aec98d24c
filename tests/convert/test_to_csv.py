"""What is exported stays text in a spreadsheet, and comes back unchanged."""

import csv
import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec import convert
from tfrcodec.convert.floats import short_doubles

FORMULAS = ["=1+1", "+x", "-x", "@SUM(A1)", "\t=1", "\r=1", " =1", '=HYPERLINK("x")']
LOOK_ALIKES = [
    "007",
    "12",
    "1.50",
    "1e5",
    "1/2",
    "2024-01-02",
    "TRUE",
    "NA",
    "nan",
    "-inf",
    "",
    " ",
    "[1]",
    "1,5",
]
OTHERS = ["'", "''", "'=1", "'tis", "a,b", 'a"b', "a\r\nb", " a ", "é", "\ufeffa", "a;b", "1\u202f234"]


def cells_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def round_trip(path, tmp_path):
    def round_trip(payloads, name="out.csv"):
        original = oracle.write(path, payloads)
        convert.to_csv(path, tmp_path / name)
        convert.from_csv(tmp_path / name, path)
        assert path.read_bytes() == original
        return tmp_path / name

    return round_trip


def test_plain_values_are_plain_cells(round_trip):
    records = [{"n": ints(-5), "x": floats(0.1), "s": strings(b"a b")}, {"x": floats(2), "l": ints(1, 2)}]
    rows = cells_of(round_trip(map(oracle.example, records)))
    assert rows == [["l", "n", "s", "x"], ["", "-5", "a b", "0.1"], ["[1, 2]", "", "", "2.0"]]


@pytest.mark.parametrize("text", FORMULAS + LOOK_ALIKES)
def test_a_value_or_name_that_a_spreadsheet_would_change_is_marked_as_text(round_trip, text):
    name = text or "=name"
    assert cells_of(round_trip([oracle.example({name: strings(text.encode())})])) == [
        ["'" + name],
        ["'" + text],
    ]


@pytest.mark.parametrize("text", OTHERS)
def test_other_text_comes_back(round_trip, text):
    round_trip([oracle.example({text: strings(text.encode())})] * 2)


@given(
    st.lists(
        st.none() | st.text("'=-+01.,eE \t\r\n\"[]NAa;|\u00a0", max_size=5), min_size=1, max_size=6
    ).filter(any)
)
def test_any_text_comes_back(round_trip, texts):
    round_trip(oracle.example({} if text is None else {"a": strings(text.encode())}) for text in texts)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz"])
def test_numbers_lists_and_empty_records_come_back(round_trip, name):
    records = [
        {
            "i": ints(2**63 - 1),
            "f": floats(1),
            "whole": floats(3),
            "l": floats(1, 0.1),
            "s": strings(b"=a", b"b"),
        },
        {},
        {"i": ints(-(2**63)), "f": floats(np.nan), "whole": floats(1_700_000_128), "l": floats()},
        {"f": floats(-np.inf), "whole": floats(2**60), "l": floats(np.nan), "s": strings()},
        {"f": floats(-0.0), "whole": floats(3e38)},
        {"f": floats(1e-45)},
    ]
    content = round_trip(map(oracle.example, records), name).read_bytes()
    header = (gzip.decompress(content) if name.endswith(".gz") else content).splitlines()[0]
    assert header.count(b"\t" if "tsv" in name else b",") == 4


def test_feature_lists_come_back(round_trip):
    round_trip(
        [oracle.sequence_example({"id": ints(1)}, {"a": [ints(1), ints(2)], "b": [floats(1, 2), floats()]})]
    )


def test_the_same_schema_serves_both_ways(path, tmp_path):
    schema = {
        "a": tfr.VarLen("str"),
        "b": tfr.Fixed("str"),
        "c": tfr.Raw("float64", (2,)),
        "d": tfr.Fixed("bool"),
    }
    tfr.write(path, [{"a": ["x", "y"], "b": "[1]", "c": [0.1, 1e300], "d": True}], schema)
    convert.to_csv(path, tmp_path / "out.csv", schema)
    convert.from_csv(tmp_path / "out.csv", tmp_path / "back", schema)
    assert (tmp_path / "back").read_bytes() == path.read_bytes()


def test_bytes_that_are_no_text_are_refused_by_name(path, tmp_path):
    tfr.write(path, {"image": [b"\xff\xd8"], "label": [1]})
    with pytest.raises(tfr.SchemaError, match=r"'image'.*columns="):
        convert.to_csv(path, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()
    convert.to_csv(path, tmp_path / "out.csv", columns=["label"])
    assert cells_of(tmp_path / "out.csv") == [["label"], ["1"]]


def test_every_float_is_spelt_so_that_it_reads_back():
    values = np.random.default_rng(0).integers(0, 2**32, 200_000, np.uint32).view(np.float32)
    values = values[np.isfinite(values)]
    assert np.array_equal(short_doubles(values).astype(np.float32), values)
    assert short_doubles(np.float32([0.1, 5.1, 1234.56, 1e-7])).tolist() == [0.1, 5.1, 1234.56, 1e-7]


@pytest.mark.parametrize("text", ["1’234", "−inf", "nan(1)", "Total"])
def test_text_that_is_nearly_a_number_or_a_total_comes_back(round_trip, text):
    round_trip([oracle.example({"a": strings(text.encode()), "b": ints(1)})])


def test_points_between_semicolons_come_back_as_decimals(path, tmp_path, stored):
    tfr.write(path, {"a": [1.125], "b": [2]})
    convert.to_csv(path, tmp_path / "out.csv", delimiter=";")
    convert.from_csv(tmp_path / "out.csv", path)
    assert stored(path) == [{"a": floats(1.125), "b": ints(2)}]


def test_empty_lists_of_no_kind_come_back_as_bytes_lists(round_trip):
    round_trip([oracle.example({"a": strings(), "b": ints(1)})])
