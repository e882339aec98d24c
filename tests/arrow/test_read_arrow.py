"""`read_arrow` gives a stream that DataFrame libraries take."""

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec.arrow import arrow_schema, to_record_batch

RECORDS = [
    {
        "id": ints(1),
        "name": strings(b"a\0"),
        "pair": floats(1, 2),
        "tags": ints(7, 8),
        "age": ints(2**60 + 1),
    },
    {"id": ints(2), "name": strings(b""), "pair": floats(3, 4), "tags": ints()},
    {"id": ints(3), "name": strings(b"\xff"), "pair": floats(5, 6), "age": None},
]
VALUES = {
    "age": [2**60 + 1, None, None],
    "id": [1, 2, 3],
    "name": [b"a\0", b"", b"\xff"],
    "pair": [[1, 2], [3, 4], [5, 6]],
    "tags": [[7, 8], [], None],
}


@pytest.fixture
def source(path):
    oracle.write(path, map(oracle.example, RECORDS))
    return path


def test_null_and_an_empty_list_stay_distinct(source):
    table = tfr.read_arrow(source).read_all()
    table.validate(full=True)
    assert table.to_pydict() == VALUES


def test_pandas_polars_and_duckdb_take_the_stream(source):
    assert tfr.read_arrow(source).read_pandas()["id"].tolist() == VALUES["id"]
    assert pl.DataFrame(tfr.read_arrow(source)).to_dict(as_series=False) == VALUES
    query = duckdb.from_arrow(tfr.read_arrow(source)).project("id, len(tags)")
    assert query.fetchall() == [(1, 2), (2, 0), (3, None)]


def test_a_schema_gives_the_types(source):
    schema = {"id": tfr.Fixed("uint8"), "pair": tfr.Fixed("float16", (2, 1)), "age": tfr.VarLen("int64")}
    table = tfr.read_arrow(source, schema).read_all()
    assert table.schema.types == [
        pa.uint8(),
        pa.list_(pa.list_(pa.float16(), 1), 2),
        pa.large_list(pa.int64()),
    ]
    assert table["age"].to_pylist() == [[2**60 + 1], None, None]


@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        (tfr.Fixed("bool"), [True, False]),
        (tfr.Fixed("str", (2,)), [["é", ""], ["a", "b"]]),
        (tfr.Fixed("int64", (0,)), [[], []]),
        (tfr.Fixed("int64", (None, 2)), [[[1, 2]], None, [[3, 4], [5, 6]]]),
        (tfr.Fixed("int64", (2, None)), [[[1], [2]], None, [[3, 4], [5, 6]]]),
        (tfr.Raw("float64", ()), [0.1, 1e300]),
        (tfr.Raw("int16", (None,)), [[1, -2], [], None]),
        (tfr.Tensor("int8", (None, None)), [[[1, 2]], None, [[3], [4]]]),
        (tfr.Image((None, None, 1)), [[[[1], [2]]], [[[3]], [[4]]]]),
        (tfr.Sequence(tfr.Fixed("int64")), [[1, 2], [], None]),
        (tfr.Sequence(tfr.Fixed("int64", (2,))), [[[1, 2]], [[3, 4]]]),
        (tfr.Sequence(tfr.VarLen("str")), [[["a"], [], None], None]),
    ],
    ids=repr,
)
def test_every_spec_goes_to_arrow_and_back(path, spec, rows):
    tfr.write(path, [{"a": row} for row in rows], {"a": spec})
    original = path.read_bytes()
    table = tfr.read_arrow(path, {"a": spec}).read_all()
    table.validate(full=True)
    assert table["a"].to_pylist() == rows
    tfr.write(path, table, {"a": spec})
    assert path.read_bytes() == original


def test_a_feature_list_is_still_one_when_written_again(path):
    original = oracle.write(path, [oracle.sequence_example({"a": ints(1, 2)}, {"a": [ints(1), ints(2)]})])
    tfr.write(path, tfr.read_arrow(path).read_all())
    assert path.read_bytes() == original


def test_numbers_and_bytes_share_their_buffers():
    numbers, text = np.arange(4), tfr.BytesColumn.from_list([b"ab", b"c"])
    columns = {"list": tfr.Ragged(numbers, [0, 1, 4]), "text": text}
    batch = to_record_batch(
        2, columns, arrow_schema({"list": tfr.VarLen("int64"), "text": tfr.Fixed("bytes")})
    )
    assert batch["list"].values.buffers()[1].address == numbers.ctypes.data
    assert batch["text"].buffers()[2].address == text.data.ctypes.data


def test_a_list_that_is_no_scalar_is_refused_by_row():
    with pytest.raises(tfr.SchemaError, match="record 11, feature 'a'"):
        to_record_batch(2, {"a": tfr.Ragged([1, 2, 3], [0, 1, 3])}, pa.schema({"a": pa.int64()}), first=10)


def test_damage_reaches_the_consumer(source):
    source.write_bytes(source.read_bytes()[:-1])
    with pytest.raises(tfr.CorruptRecordError):
        tfr.read_arrow(source).read_all()


@pytest.mark.parametrize("count", [0, 2])
def test_records_with_no_features_keep_their_number(path, count):
    oracle.write(path, [oracle.example({})] * count)
    assert tfr.read_arrow(path).read_all().shape == (count, 0)
