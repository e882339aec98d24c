"""Any record, by its number."""

import copy
import gc
import io
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests.core import wire
from tests.dataset import data
from tfrcodec.dataset.index import RecordIndex

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="tests what only Linux offers")


def run(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_rows_by_number_and_an_error_past_the_end(ds):
    assert len(ds) == 100
    for index, number in [
        (57, 57),
        (0, 0),
        (99, 99),
        (-1, 99),
        (-100, 0),
        (np.uint8(7), 7),
        (np.array(3), 3),
    ]:
        data.check_row(ds[index], number)
    for index in [100, -101, 2**70, [0, 100], [-101], np.array([2**64 - 1], np.uint64)]:
        with pytest.raises(IndexError, match="out of range for 100 records"):
            ds[index]


@pytest.mark.parametrize("index", ["n", 1.0, None, [0.5], [[1, 2]], ["n"]])
def test_other_indices_are_refused_by_name(ds, index):
    with pytest.raises(TypeError, match="an integer, a slice"):
        ds[index]


def test_slices_arrays_and_masks_choose_as_numpy_does(tmp_path, each_way_to_read):
    sizes, compressions = [0, 40, 1, 0, 0, 30, 29, 0], [None, None, "gzip", "gzip", None, "zlib", None, None]
    edges = np.cumsum([0, *sizes])
    for file, compression in enumerate(compressions):
        data.write(tmp_path / f"{file}.tfrecord", range(edges[file], edges[file + 1]), compression)
    ds = tfr.Dataset(tmp_path)

    @given(
        st.slices(100)
        | st.lists(st.integers(-100, 99), max_size=300)
        | st.lists(st.booleans(), min_size=100, max_size=100)
    )
    def check(index):
        data.check_columns(ds[index], np.arange(100)[index].tolist())

    check()
    for number, row in zip(range(100), ds, strict=True):
        data.check_row(row, number)
        data.check_row(ds[number], number)
    with pytest.raises(IndexError, match="mask has 2 values"):
        ds[[True, False]]


@pytest.mark.parametrize("count", [0, 3, 50])
def test_getitems_gives_rows(ds, count):
    wanted = [number * 37 % 11 for number in range(count)]
    for row, number in zip(ds.__getitems__(wanted), wanted, strict=True):
        data.check_row(row, number)


def test_more_records_than_one_block_holds(path, each_way_to_read):
    ds = tfr.Dataset(data.write(path, range(3000)))
    wanted = np.random.default_rng(0).integers(0, 3000, 70_000)
    data.check_columns(ds[wanted], wanted.tolist())


def test_what_a_read_returned_is_not_overwritten_by_the_next(ds):
    first, row = ds[:70], ds[3]
    ds[30:], ds[7]
    data.check_columns(first, range(70))
    data.check_row(row, 3)


def test_a_source_with_no_records(path):
    ds = tfr.Dataset(data.write(path, []), {"n": tfr.Fixed("float32")})
    assert (len(ds), list(ds), list(ds.batches(4, shuffle=True, epochs=3))) == (0, [], [])
    assert ds[:]["n"].shape == (0,)
    assert tfr.Dataset(path)[:] == {}
    with pytest.raises(IndexError):
        ds[0]


def test_a_schema_and_columns_choose_features(path):
    data.write(path, range(10))
    assert tfr.Dataset(path, {"name": tfr.Fixed("str")})[2] == {"name": "xx2"}
    assert tfr.Dataset(path, columns=["n"]).schema == {"n": tfr.Fixed("float32")}
    with pytest.raises(tfr.SchemaError, match="Did you mean 'name'"):
        tfr.Dataset(path, columns=["nmae"])


def test_a_misfit_names_its_own_file_record_and_offset(tmp_path):
    data.write(tmp_path / "a", range(5))
    data.write(tmp_path / "b", [1, 5, 2], "gzip")
    ds = tfr.Dataset(tmp_path, {"ids": tfr.Fixed("int64")})
    for index in [7, [1, 5, 7, 6]]:
        with pytest.raises(tfr.SchemaError) as caught:
            ds[index]
        error, offset = caught.value, len(data.payload(1) + data.payload(5)) + 32
        assert (error.path, error.record, error.offset, error.feature) == (
            str(tmp_path / "b"),
            2,
            offset,
            "ids",
        )


def test_a_large_source_is_sampled_all_over_and_a_key_outside_the_sample_is_an_error(path):
    rows = [{"blob": wire.strings(bytes(2**16))} for _ in range(1000)]
    rows[-1]["last"] = wire.ints(1)
    path.write_bytes(wire.framed(map(wire.example, rows)))
    assert list(tfr.Dataset(path).schema) == ["blob", "last"]

    for number, row in enumerate(rows):
        row[f"key{number}"] = wire.ints(1)
    path.write_bytes(wire.framed(map(wire.example, rows)))
    with pytest.raises(tfr.SchemaError, match="infer_schema"):
        tfr.Dataset(path)[:]


def test_an_open_file_is_a_source(path):
    ds = tfr.Dataset(io.BytesIO(data.write(path, range(20), "gzip").read_bytes()))
    clone = pickle.loads(pickle.dumps(ds))
    data.check_columns(clone[[19, 2]], [19, 2])
    del ds
    with pytest.raises(tfr.TFRecordError, match="Save it to a file"):
        clone[0]


def test_threads_share_a_dataset(tmp_path, each_way_to_read):
    data.write(tmp_path / "a", range(500))
    data.write(tmp_path / "b", range(500, 1000), "gzip")
    ds = pickle.loads(pickle.dumps(tfr.Dataset(tmp_path)))

    def read(seed):
        wanted = np.random.default_rng(seed).integers(0, 1000, 200).tolist()
        data.check_columns(ds[wanted], wanted)
        data.check_row(ds[wanted[0]], wanted[0])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(read, range(64)))


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda ds: pickle.loads(pickle.dumps(ds))])
def test_a_copy_outlives_its_original(path, compression, clone):
    ds = tfr.Dataset(data.write(path, range(100), compression))
    other = clone(ds)
    data.check_columns(other[:], range(100))
    del ds
    gc.collect()
    data.check_row(other[57], 57)
    data.check_columns(other[:], range(100))


def test_a_pickle_works_in_another_process_and_folder_with_the_same_repr(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data.write(tmp_path / "data.gz", range(100), "gzip")
    (tmp_path / "pickle").write_bytes(pickle.dumps(tfr.Dataset("data.gz")))
    expected = f"{tfr.Dataset('data.gz')!r} 57.0\n"
    monkeypatch.chdir(tmp_path.parent)

    code = "import pickle, sys; ds = pickle.load(open(sys.argv[1], 'rb')); print(ds, ds[57]['n'])"
    assert run(code, tmp_path / "pickle").stdout == expected


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_nothing_is_left_beside_the_data_or_in_the_temporary_folder(tmp_path, monkeypatch, platform):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(sys, "platform", platform)
    ds = tfr.Dataset(data.write(tmp_path / "data.gz", range(100), "gzip"))
    assert data.flat(ds.batches(7)) == list(range(100))
    del ds
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["data.gz", "scratch"]


@on_linux
def test_a_killed_process_leaves_no_inflated_copy(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    code = "import os, sys, tfrcodec; ds = tfrcodec.Dataset(sys.argv[1]); os.kill(os.getpid(), 9)"
    assert run(code, data.write(tmp_path / "data.gz", range(100), "gzip")).returncode == -signal.SIGKILL
    assert os.listdir(scratch) == []


@on_linux
def test_ten_thousand_shards_need_few_descriptors(tmp_path):
    for number in range(10_000):
        data.write(tmp_path / f"{number:05}", [number], "gzip" if number % 10 == 0 else None)
    code = """
import resource, sys, tfrcodec
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
ds = tfrcodec.Dataset(sys.argv[1])
seen = [n for batch in ds.batches(256, shuffle=True, epochs=2) for n in batch["n"].tolist()]
print(sorted(seen) == sorted([*range(10_000)] * 2), max(ds[n]["n"] for n in range(10_000)))
"""
    result = run(code, tmp_path)
    assert result.stdout == "True 9999.0\n", result.stderr


def test_a_system_with_only_seek_and_read(tmp_path):
    data.write(tmp_path / "a", range(100))
    data.write(tmp_path / "b", range(100, 200), "gzip")
    code = """
import os, sys, tfrcodec
for name in ("pread", "preadv", "posix_fadvise"):
    vars(os).pop(name, None)
Dataset = tfrcodec.Dataset
sys.platform = "darwin"
ds = Dataset(sys.argv[1])
print(ds[::-1]["n"].tolist() == [row["n"] for row in map(ds.__getitem__, range(200))][::-1], ds[150]["n"])
"""
    result = run(code, tmp_path)
    assert result.stdout == "True 150.0\n", result.stderr


def test_the_index_finds_records_past_4_gib():
    sizes = np.random.default_rng(0).integers(16, 2**31, 60)
    sizes[10:20] = 100
    bounds = np.cumsum([0, *sizes])
    index = RecordIndex()
    for _ in range(2):
        for first, end in [(0, 12), (12, 15), (15, 16), (16, 60)]:
            index.add(bounds[first : end + 1], np.zeros(end - first), int(bounds[first]))
        index.end_file(complete=True)

    expected = [(file, bounds[i], sizes[i]) for file in range(2) for i in range(60)]
    assert [index.extent(record) for record in range(120)] == expected
    assert list(zip(*index.extents(np.arange(120)))) == expected
