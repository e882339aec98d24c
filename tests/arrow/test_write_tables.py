"""`write` takes DataFrames and Arrow data, and stores each type in its documented form."""

import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings

DAY = 86_400 * 10**6


@pytest.fixture
def written(path):
    def written(data, schema=None):
        tfr.write(path, data, schema)
        return [oracle.parse(payload) for payload in oracle.read(path)]

    return written


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([True, False], None, [ints(1), ints(0)]),
        ([255, 0], pa.uint8(), [ints(255), ints(0)]),
        ([2**63 - 1], None, [ints(2**63 - 1)]),
        ([0.5, np.inf], None, [floats(0.5), floats(np.inf)]),
        (["é", ""], pa.string(), [strings(b"\xc3\xa9"), strings(b"")]),
        (["longer than twelve bytes"], pa.string_view(), [strings(b"longer than twelve bytes")]),
        ([b"a\0"], pa.binary(2), [strings(b"a\0")]),
        (
            ["b", "a", "b"],
            pa.dictionary(pa.int8(), pa.string()),
            [strings(b"b"), strings(b"a"), strings(b"b")],
        ),
        ([dt.date(1970, 1, 3)], pa.date32(), [ints(2)]),
        ([dt.date(1969, 12, 31)], pa.date64(), [ints(-1)]),
        ([dt.datetime(1970, 1, 2)], pa.timestamp("s"), [ints(DAY)]),
        ([dt.datetime(1970, 1, 2, tzinfo=dt.UTC)], pa.timestamp("ns", "Asia/Tokyo"), [ints(DAY)]),
        ([dt.timedelta(days=1)], pa.duration("ms"), [ints(DAY)]),
        ([dt.time(12)], pa.time32("s"), [ints(DAY // 2)]),
        ([Decimal(2**60 + 1)], pa.decimal128(38, 0), [ints(2**60 + 1)]),
        ([[1, 2], []], pa.list_(pa.int16()), [ints(1, 2), ints()]),
        ([[], []], pa.large_list(pa.float32()), [floats(), floats()]),
        ([[1], [2, 3]], pa.list_view(pa.int64()), [ints(1), ints(2, 3)]),
        ([["a", "b"]], pa.list_(pa.string(), 2), [strings(b"a", b"b")]),
        ([[[1, 2], [3, 4]]], pa.list_(pa.list_(pa.int8(), 2), 2), [ints(1, 2, 3, 4)]),
        ([None], pa.null(), [None]),
    ],
    ids=lambda value: str(value) if isinstance(value, pa.DataType) else "",
)
def test_each_type_has_its_stored_form(written, values, kind, expected):
    def features(array):
        return [record.get("a") for record in written(pa.table({"a": array}))]

    assert features(pa.array(values, kind)) == expected
    assert (
        features(pa.array([*values, None, *values, None], kind)[1:]) == [*expected, None, *expected, None][1:]
    )


def test_structs_become_keys_with_slashes(written):
    rows = [
        {"user": {"id": 1, "at": {"x": 0.5}}, "boxes": [{"w": 1}, {"w": 2}]},
        {"user": None, "boxes": []},
        {"boxes": None},
    ]
    expected = [
        {"user/id": ints(1), "user/at/x": floats(0.5), "boxes/w": ints(1, 2)},
        {"boxes/w": ints()},
        {},
    ]
    assert written(pa.Table.from_pylist(rows)) == written(pl.DataFrame(rows)) == expected


def test_a_list_of_lists_is_a_feature_list(path):
    tfr.write(path, pa.table({"id": [1, 2], "a": [[[1], [2]], [[3], [4]]]}))
    steps = [[ints(1), ints(2)], [ints(3), ints(4)]]
    assert oracle.read(path) == [
        oracle.sequence_example({"id": ints(n + 1)}, {"a": steps[n]}) for n in range(2)
    ]


def test_every_library_gives_tensorflows_file(path, tmp_path):
    values = {"n": [2**60 + 1, None], "s": ["a", None], "l": [[0.5], []]}
    records = [{"n": ints(2**60 + 1), "s": strings(b"a"), "l": floats(0.5)}, {"l": floats()}]
    expected, table = oracle.write(tmp_path / "tf", map(oracle.example, records)), pa.table(values)
    for data in (
        table,
        table.to_batches()[0],
        table.to_reader(1),
        pd.DataFrame(values | {"n": pd.array(values["n"], "Int64"), "s": pd.Categorical(values["s"])}),
        pl.DataFrame(values, schema_overrides={"s": pl.Categorical}),
        duckdb.from_arrow(table),
    ):
        assert tfr.write(path, data) == 2
        assert path.read_bytes() == expected


def test_in_pandas_a_nan_cell_is_missing_but_a_nan_in_a_list_is_a_value(written):
    first, second = written(pd.DataFrame({0: [np.nan, 1.0], "l": [np.array([np.nan]), np.nan]}))
    assert list(first) == ["l"] and np.isnan(first["l"][1][0])
    assert second == {"0": floats(1)}


def test_a_pandas_index_is_kept_unless_it_only_numbers_the_rows(written):
    frame = pd.DataFrame({"id": [4, 5, 6], "a": [1, 2, 3]})
    assert written(frame.iloc[[2, 0, 1]])[0] == {"id": ints(6), "a": ints(3)}
    assert written(frame.set_index("id")) == written(frame.set_index("id", drop=False)) == written(frame)
    assert written(frame.set_axis(list("xyz")))[0]["index"] == strings(b"x")


def test_arrays_in_the_cells_of_a_frame_are_stored_as_in_a_dict(written):
    frame = pd.DataFrame({"image": [np.uint8([[1, 2], [3, 4]]), None]})
    assert written(frame) == [{"image": ints(1, 2, 3, 4)}, {}]
    assert written(frame, {"image": tfr.Raw("uint8", (2, 2))}) == [{"image": strings(b"\1\2\3\4")}, {}]


@pytest.mark.parametrize(
    "values",
    [
        pa.array([Decimal("1.10")]),
        pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.array([1], pa.timestamp("ns")),
        pa.array([2**63], pa.uint64()),
        pa.array([1700000000.75]),
        pa.array([[1, None]]),
        pa.array([[[[1], [2, 3]]]]),
        pd.Series([1, "a"]),
        pd.Series([1j]),
        pd.Series(pd.period_range("2024-01", periods=1, freq="M")),
    ],
    ids=lambda values: str(getattr(values, "type", None) or values.dtype),
)
def test_what_has_no_faithful_form_is_refused_by_name(path, values):
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.write(path, (pa.table if isinstance(values, pa.Array) else pd.DataFrame)({"odd": values}))
    assert caught.value.feature == "odd" and not path.exists()


def test_a_schema_says_what_becomes_of_decimals_and_dates(written):
    table = pa.table({"a": [Decimal("1.50")], "b": [Decimal("1.50")], "c": [dt.date(2024, 1, 2)]})
    schema = {"a": tfr.Fixed("str"), "b": tfr.Fixed("float32"), "c": tfr.Fixed("str")}
    assert written(table, schema) == [{"a": strings(b"1.50"), "b": floats(1.5), "c": strings(b"2024-01-02")}]


def test_two_columns_cannot_share_a_key(path):
    for data in (pa.table({"a/b": [1], "a": [{"b": 2}]}), pd.DataFrame([[1, 2]], columns=["a/b", "a/b"])):
        with pytest.raises(tfr.SchemaError, match="'a/b'"):
            tfr.write(path, data)


def test_a_refusal_names_the_row_across_batches(path):
    with pytest.raises(tfr.SchemaError) as caught:
        tfr.write(path, pa.table({"a": [[1]] * 7 + [[2, None]]}).to_reader(3))
    assert caught.value.record == 7


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_an_empty_list_of_no_kind_is_a_bytes_list(written, table):
    assert written(table({"a": [[], []], "b": [[], None]})) == [
        {"a": strings(), "b": strings()},
        {"a": strings()},
    ]


def test_a_decimal_that_is_declared_an_integer_keeps_every_digit(written):
    schema = {"a": tfr.Fixed("int64")}
    assert written(pa.table({"a": [Decimal("9007199254740993.00")]}), schema) == [{"a": ints(2**53 + 1)}]
    with pytest.raises(tfr.SchemaError, match="'a'"):
        written(pa.table({"a": [Decimal("1.50")]}), schema)


@pytest.mark.parametrize(
    "cells",
    [
        [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 12)],
        [dt.datetime(2020, 1, 1), 5],
        [[dt.date(2020, 1, 1)], [dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 12)]],
        [{"at": dt.date(2020, 1, 1)}, {"at": dt.datetime(2020, 1, 1, 12)}],
        [None, pd.Timestamp("2020-01-01 00:00:00.000000001")],
    ],
)
def test_times_among_objects_are_never_cut_to_fit(written, cells):
    with pytest.raises(tfr.SchemaError, match=r"record 1, feature 'a'.*one type"):
        written(pd.DataFrame({"a": pd.Series(cells, dtype=object)}))


def test_dates_among_objects_may_be_missing(written):
    frame = pd.DataFrame({"a": pd.Series([dt.date(1970, 1, 3), None, pd.NaT], dtype=object)})
    assert written(frame) == [{"a": ints(2)}, {}, {}]


@pytest.mark.parametrize("axes", [(1, 0, 2), (2, 0, 1), (1, 2, 0)])
def test_a_tensor_with_permuted_axes_is_stored_in_row_major_order(written, axes):
    storage = pa.array([list(range(24)), None, list(range(24, 48))], pa.list_(pa.int64(), 24))
    kind = pa.fixed_shape_tensor(pa.int64(), (2, 3, 4), permutation=axes)
    table = pa.table({"t": pa.ExtensionArray.from_storage(kind, storage)}).slice(1)
    expected = np.arange(24, 48).reshape(2, 3, 4).transpose(axes).ravel().tolist()
    assert written(table) == [{}, {"t": ints(*expected)}]


def test_a_boolean_in_a_byte_is_zero_or_one(written):
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([5, 0], pa.int8()))
    assert written(pa.table({"a": flags})) == [{"a": ints(1)}, {"a": ints(0)}]


def test_numpy_objects_keep_their_fractions_and_masks(written):
    frame = pd.DataFrame({"a": pd.Series([np.float16(0.5), 1], dtype=object)})
    assert written(frame) == [{"a": floats(0.5)}, {"a": floats(1)}]
    with pytest.raises(tfr.SchemaError, match="masked"):
        written(pd.DataFrame({"a": [np.ma.array([1, 2], mask=[0, 1])]}))


@pytest.mark.parametrize("unused", ["x", None])
def test_batches_of_any_size_keep_their_order_and_categories(written, unused):
    sizes = [1, 0, 3, 5000, 2, 2]
    words = [pa.DictionaryArray.from_arrays(pa.array([0] * n, "int8"), [str(n), unused]) for n in sizes]
    table = pa.Table.from_batches([pa.record_batch({"a": column}) for column in words])
    assert written(table) == [{"a": strings(b"%d" % n)} for n in sizes for _ in range(n)]
