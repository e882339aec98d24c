"""Values, nulls and empty lists survive the way to Parquet and back."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfrcodec as tfr
from tests import oracle
from tests.core.wire import floats, ints, strings
from tfrcodec import convert

VALUES = {
    "binary": [b"\xff\0", b"", None],
    "id": [2**63 - 1, None, -1],
    "list": [[1, 2], [], None],
    "one or empty": [[0.5], [], [1.0]],
    "pair": [[1, 2], [3, 4], [5, 6]],
    "text": ["é", None, ""],
    "words": [["a"], ["b", ""], None],
}
RECORDS = [
    {
        "binary": strings(b"\xff\0"),
        "id": ints(2**63 - 1),
        "list": ints(1, 2),
        "one or empty": floats(0.5),
        "pair": ints(1, 2),
        "text": strings("é".encode()),
        "words": strings(b"a"),
    },
    {
        "binary": strings(b""),
        "list": ints(),
        "one or empty": floats(),
        "pair": ints(3, 4),
        "words": strings(b"b", b""),
    },
    {"id": ints(-1), "one or empty": floats(1), "pair": ints(5, 6), "text": strings(b"")},
]


@pytest.fixture
def parquet(tmp_path):
    return tmp_path / "data.parquet"


@pytest.mark.parametrize("row_group_size", [1, 100])
def test_parquet_gives_tensorflows_file(parquet, path, tmp_path, row_group_size):
    pq.write_table(pa.table(VALUES), parquet, row_group_size=row_group_size)
    assert convert.from_parquet(parquet, path).records == 3
    assert path.read_bytes() == oracle.write(tmp_path / "tf", map(oracle.example, RECORDS))


def test_features_with_one_value_or_none_are_nullable_scalars(parquet, path):
    oracle.write(path, map(oracle.example, RECORDS))
    assert convert.to_parquet(path, parquet).records == 3
    assert pq.read_table(parquet).to_pydict() == VALUES


def test_the_types_fit_the_last_record_too(parquet, path):
    tfr.write(path, {"pad": [b"x" * 2**20] * 20, "a": [[1]] * 19 + [[1, 2]], "b": [b"x"] * 19 + [b"\xff"]})
    convert.to_parquet(path, parquet, columns=["a", "b"])
    assert pq.read_table(parquet).to_pylist()[-2:] == [{"a": [1], "b": b"x"}, {"a": [1, 2], "b": b"\xff"}]


def test_sequence_examples_come_back(parquet, path):
    lists = {"a": [ints(1), ints(2)], "b": [floats(1, 2), floats(), None], "c": [strings(b"x", b"y")]}
    original = oracle.write(
        path, [oracle.sequence_example({"a": floats(1)}, lists), oracle.sequence_example({}, {"a": []})]
    )
    convert.to_parquet(path, parquet)
    convert.from_parquet(parquet, path)
    assert path.read_bytes() == original


def test_a_schema_decodes_raw_arrays_and_stores_them_again(parquet, path):
    schema, images = {"image": tfr.Raw("uint8", (2, 3))}, np.arange(12, dtype="uint8").reshape(2, 2, 3)
    original = oracle.write(path, [oracle.example({"image": strings(image.tobytes())}) for image in images])
    convert.to_parquet(path, parquet, schema)
    assert pq.read_table(parquet)["image"].to_pylist() == images.tolist()
    convert.from_parquet(parquet, path, schema)
    assert path.read_bytes() == original


def test_the_row_numbers_of_a_filtered_frame_are_no_feature(parquet, path, stored):
    pd.DataFrame({"a": [5, 6, 7, 8]}).iloc[[0, 1, 3]].to_parquet(parquet)
    convert.from_parquet(parquet, path)
    assert stored(path) == [{"a": ints(n)} for n in (5, 6, 8)]


def test_the_files_of_a_folder_share_one_kind_for_each_feature(tmp_path, path, stored):
    (folder := tmp_path / "parts").mkdir()
    for number, values in enumerate([[None], [1], [0.5]]):
        pq.write_table(pa.table({"a": values}), folder / f"{number}.parquet")
    convert.from_parquet(folder, path, shards=2)
    assert stored(path) == [{}, {"a": floats(1)}, {"a": floats(0.5)}]


def test_rows_of_nothing_but_nulls_are_records_too(parquet, path, stored):
    pq.write_table(pa.table({"a": [None, None]}), parquet)
    convert.from_parquet(parquet, path)
    assert stored(path) == [{}, {}]


def test_values_that_repeat_are_not_expanded_all_at_once(parquet, tmp_path):
    pq.write_table(pa.table({"a": [bytes(2**17)] * 800}), parquet)
    script = "import os, sys, pyarrow; from tfrcodec import convert; "
    script += "convert.from_parquet(sys.argv[1], open(os.devnull, 'wb')); "
    script += "print(pyarrow.default_memory_pool().max_memory())"
    assert int(subprocess.check_output([sys.executable, "-c", script, parquet])) < 800 * 2**17 / 2


def test_a_partitioned_folder_is_refused_and_not_read_without_its_column(tmp_path, path):
    pq.write_to_dataset(pa.table({"a": [1], "year": [2024]}), tmp_path / "parts", partition_cols=["year"])
    with pytest.raises(tfr.TFRecordError, match="year=2024"):
        convert.from_parquet(tmp_path / "parts", path)


def test_a_type_with_no_stored_form_is_named_and_can_be_left_out(parquet, path, stored):
    tags = pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"tags": tags, "box": [{"w": 1, "h": 2}]}), parquet)
    with pytest.raises(tfr.SchemaError, match=r"data.parquet, feature 'tags'"):
        convert.from_parquet(parquet, path)
    convert.from_parquet(parquet, path, columns=["box/w"])
    assert stored(path) == [{"box/w": ints(1)}]


def test_a_value_that_does_not_fit_names_its_row(parquet, path):
    pq.write_table(pa.table({"t": [0.5] * 7 + [1700000000.75]}), parquet, row_group_size=3)
    with pytest.raises(tfr.SchemaError, match=r"data.parquet, record 7, feature 't'"):
        convert.from_parquet(parquet, path)


@pytest.mark.parametrize("keep", [0, 20, -1])
def test_a_cut_file_is_named(parquet, path, keep):
    pq.write_table(pa.table(VALUES), parquet)
    parquet.write_bytes(parquet.read_bytes()[:keep])
    with pytest.raises(tfr.TFRecordError, match=r"data.parquet.*Parquet"):
        convert.from_parquet(parquet, path)


def test_no_records_go_both_ways(parquet, path):
    path.write_bytes(b"")
    assert convert.to_parquet(path, parquet).records == convert.from_parquet(parquet, path).records == 0


@pytest.mark.parametrize("columns", [None, ["id"]])
def test_a_named_range_index_is_a_feature(path, tmp_path, stored, columns):
    frame = pd.DataFrame({"x": [4, 5, 6]}, pd.RangeIndex(10, 16, 2, name="id"))
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=2)
    convert.from_parquet(tmp_path / "in.parquet", path, columns=columns)
    assert [record["id"] for record in stored(path)] == [ints(10), ints(12), ints(14)]


@pytest.mark.parametrize(("value", "kind"), [(1, ints), (0.5, floats), (b"x", strings)])
def test_a_file_that_shows_no_kind_takes_that_of_the_others(path, tmp_path, stored, value, kind):
    pq.write_table(pa.table({"l": [[]], "s": [{"a": None}]}), blank := tmp_path / "blank.parquet")
    pq.write_table(pa.table({"l": [[value]], "s": [{"a": value}]}), full := tmp_path / "full.parquet")
    convert.from_parquet([blank, full, blank], path)
    assert stored(path) == [{"l": kind()}, {"l": kind(value), "s/a": kind(value)}, {"l": kind()}]
