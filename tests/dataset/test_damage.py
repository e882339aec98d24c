"""Damage before a Dataset is opened, and changes under an open one."""

import ctypes
import os
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import tfrcodec as tfr
from tests.dataset import data
from tfrcodec.dataset import mapped
from tfrcodec.dataset.index import Extents
from tfrcodec.dataset.mapped import MappedFiles

READS = [
    lambda ds: ds[:],
    lambda ds: [ds[index] for index in range(len(ds))],
    lambda ds: list(ds.batches(8, shuffle=True, seed=0)),
]


def offsets(numbers):
    return np.cumsum([0, *(len(data.payload(number)) + 16 for number in numbers)]).tolist()


def flipped(content, bit):
    damaged = bytearray(content)
    damaged[bit // 8] ^= 1 << bit % 8
    return damaged


def overwrite(path, content):
    """Change a file in place, and put its times back."""
    status = path.stat()
    with path.open("r+b") as file:
        file.write(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_every_flipped_bit_is_refused_on_opening(path):
    whole = data.write(path, range(3)).read_bytes()
    for bit in range(8 * len(whole)):
        overwrite(path, flipped(whole, bit))
        with pytest.raises(tfr.CorruptRecordError, match=path.name):
            tfr.Dataset(path)


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_every_cut_is_refused_on_opening(path, compression):
    whole = data.write(path, range(3), compression).read_bytes()
    for size in set(range(1, len(whole))) - set([] if compression else offsets(range(3))):
        path.write_bytes(whole[:size])
        with pytest.raises(tfr.CorruptRecordError, match=path.name):
            tfr.Dataset(path)


def test_every_bit_flipped_after_opening_is_refused_with_its_place(path, each_way_to_read):
    whole = data.write(path, range(70)).read_bytes()
    ds, (start, end) = tfr.Dataset(path), offsets(range(70))[2:4]
    for bit in range(8 * start, 8 * end):
        overwrite(path, flipped(whole, bit))
        for index in [2, slice(None)]:
            with pytest.raises(tfr.CorruptRecordError) as caught:
                ds[index]
            assert (caught.value.path, caught.value.record, caught.value.offset) == (str(path), 2, start)
    data.check_columns(ds[3:], range(3, 70))


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("change", ["cut", "emptied", "grown", "rewritten in place", "replaced", "removed"])
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_file_that_changes_under_an_open_dataset_is_an_error(
    path, tmp_path, read, change, compression, each_way_to_read
):
    ds = tfr.Dataset(data.write_even(path, range(300), compression=compression))
    read(ds)
    clone = pickle.dumps(ds)
    other = data.write_even(tmp_path / "other", range(300)[::-1], compression=compression)
    {
        "cut": lambda: os.truncate(path, path.stat().st_size // 4),
        "emptied": lambda: os.truncate(path, 0),
        "grown": lambda: path.write_bytes(path.read_bytes() * 2),
        "rewritten in place": lambda: overwrite(path, other.read_bytes()),
        "replaced": lambda: other.replace(path),
        "removed": path.unlink,
    }[change]()
    for opened in (ds, pickle.loads(clone)):
        with pytest.raises(tfr.TFRecordError, match=f"{path.name}.*(changed|removed) since"):
            read(opened)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_file_that_is_only_touched_or_copied_back_stays_readable(path, tmp_path, compression):
    ds = tfr.Dataset(data.write(path, range(100), compression))
    ds[:]
    os.utime(path, (0, 0))
    data.check_columns(ds[:], range(100))
    data.write(tmp_path / "copy", range(100), compression).replace(path)
    data.check_columns(ds[:], range(100))


def test_a_copy_refuses_a_compressed_file_that_has_changed(path):
    clone = pickle.dumps(tfr.Dataset(data.write_even(path, range(9), compression="gzip")))
    data.write_even(path, range(1, 10), compression="gzip")
    with pytest.raises(tfr.CorruptRecordError, match="changed since"):
        pickle.loads(clone)[3]


def test_a_file_that_shrinks_in_the_middle_of_reads_never_kills_the_process(path):
    code = """
import os, sys, threading, numpy as np, tfrcodec
path = sys.argv[1]
whole = open(path, "rb").read()
for attempt in range(20):
    open(path, "wb").write(whole)
    batches = tfrcodec.Dataset(path).batches(512, shuffle=True, epochs=None)
    cut = threading.Timer(attempt / 1000, os.truncate, [path, 100])
    cut.start()
    try:
        for batch in batches:
            assert np.array_equal(batch["x"][:, 0] * 2, batch["n"])
    except tfrcodec.CorruptRecordError:
        cut.join()
"""
    subprocess.run([sys.executable, "-c", code, data.write_even(path, range(5000), 100)], check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux maps files")
def test_copying_from_a_map_gives_the_bytes_or_an_error_once_they_are_gone(path):
    content = np.random.default_rng(0).integers(0, 256, (3000, 50), np.uint8)
    content.tofile(path)
    mapped, rows = MappedFiles([str(path)], [content.size]), np.arange(3000)[::-1]
    extents, target = Extents(rows * 0, rows * 50, np.full(3000, 50)), np.zeros_like(content)
    mapped.copy(extents, target, np.arange(3001) * 50)
    assert np.array_equal(target, content[::-1])

    os.truncate(path, 0)
    with pytest.raises(OSError, match="cannot be copied"):
        mapped.copy(extents, target, np.arange(3001) * 50)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux maps files")
@pytest.mark.parametrize("call", [{}, {"process_vm_writev": lambda *_: -1}], ids=["absent", "forbidden"])
def test_records_are_read_plainly_where_the_kernel_may_not_copy_them(ds, monkeypatch, request, call):
    real = ctypes.CDLL(None)
    library = SimpleNamespace(mmap=real.mmap, munmap=real.munmap, **call)
    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: library)
    mapped._libc.cache_clear()
    request.addfinalizer(mapped._libc.cache_clear)
    for _ in range(3):
        data.check_columns(ds[:], range(100))


@pytest.mark.parametrize("damaged", [0, 2, 99])
@pytest.mark.parametrize("byte", [0, 20], ids=["length", "payload"])
def test_skipping_keeps_every_intact_record_and_reports_the_loss(tmp_path, damaged, byte, each_way_to_read):
    first, start = data.write(tmp_path / "a", range(100)), offsets(range(100))[damaged]
    first.write_bytes(flipped(first.read_bytes(), 8 * (start + byte)))
    data.write(tmp_path / "b", range(100, 105))
    intact = [number for number in range(105) if number != damaged]

    with pytest.warns(tfr.DataLossWarning, match=f"byte {start}"):
        tfr.Dataset(tmp_path, on_corrupt="skip")
    losses = []
    ds = pickle.loads(pickle.dumps(tfr.Dataset(tmp_path, on_corrupt=lambda loss: losses.append(loss))))

    assert [(loss.path, loss.offset) for loss in losses] == [(str(first), start)]
    data.check_columns(ds[:], intact)
    data.check_row(ds[damaged], intact[damaged])
    assert sorted(data.flat(ds.batches(8, shuffle=True))) == intact


def test_skipping_keeps_what_a_cut_compressed_file_still_holds(path):
    path.write_bytes(data.write(path, range(100), "gzip").read_bytes()[:-4])
    with pytest.warns(tfr.DataLossWarning, match="cut"):
        ds = tfr.Dataset(path, on_corrupt="skip")
    data.check_columns(ds[:], range(100))


def test_an_unknown_way_to_treat_damage_is_refused(path):
    with pytest.raises(ValueError, match="on_corrupt"):
        tfr.Dataset(data.write(path, range(3)), on_corrupt="ignore")
