"""A writer that is killed, runs out of room or meets another leaves a whole file or a whole set."""

import errno
import os
import stat
import subprocess
import sys

import pytest

import tfrcodec as tfr
from tests.core import wire

OLD = [1, 2, 3]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
every_output = pytest.mark.parametrize(
    ("name", "shards"), [("data.tfrecord", None), ("data.gz", None), ("data.tfrecord", 3), ("data.gz", 3)]
)

# Writes 12 MB of rows that hold `mark`. Halfway it says so, and waits for a line.
WRITER = """
import os, sys, tfrcodec
path, shards, mark = sys.argv[1], int(sys.argv[2]) or None, int(sys.argv[3])
def batches():
    for number in range(4):
        yield {"n": [mark] * 300, "blob": [os.urandom(10_000) for _ in range(300)]}
        if number == 2:
            print("halfway", flush=True)
            input()
tfrcodec.write_batches(path, batches(), shards=shards, count=1200, fast_deflate=path.endswith(".gz"))
"""


def start_writer(path, shards, mark, prelude=""):
    command = [sys.executable, "-c", prelude + WRITER, path, str(shards or 0), str(mark)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes)


def contents(folder):
    return {child.name: child.read_bytes() for child in folder.iterdir()}


def assert_reads_as(path, numbers):
    for source in (path, path.parent, path.parent / "*", path.parent / "data*"):
        assert tfr.read(source)["n"].tolist() == numbers
        assert tfr.verify(source).ok


@every_output
def test_a_killed_writer_leaves_the_old_data_and_no_leftover_that_is_read(tmp_path, name, shards):
    tfr.write(path := tmp_path / name, {"n": OLD}, shards=shards)
    before = contents(tmp_path)
    with start_writer(path, shards, 7) as writer:
        assert writer.stdout.readline() == "halfway\n", writer.stderr.read()
        writer.kill()
    after = contents(tmp_path)
    assert before.items() < after.items()
    assert all(name.startswith(".") for name in after.keys() - before.keys())
    assert_reads_as(path, OLD)
    tfr.write(path, {"n": [4, 5, 6]}, shards=shards)
    assert_reads_as(path, [4, 5, 6])


def test_a_killed_first_writer_leaves_nothing_to_read(path):
    with start_writer(path, None, 7) as writer:
        assert writer.stdout.readline() == "halfway\n", writer.stderr.read()
        writer.kill()
    for source in (path, path.parent, path.parent / "*"):
        with pytest.raises(FileNotFoundError):
            tfr.count(source)


@posix
@every_output
def test_a_writer_that_runs_out_of_room_leaves_the_folder_as_it_was(tmp_path, name, shards):
    tfr.write(path := tmp_path / name, {"n": OLD}, shards=shards)
    before = contents(tmp_path)
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3_500_000, 3_500_000))"
    with start_writer(path, shards, 7, prelude) as writer:
        assert "File too large" in writer.communicate("\n")[1]
    assert contents(tmp_path) == before


@every_output
def test_a_disk_that_says_it_is_full_only_at_the_sync_leaves_the_old_data(
    tmp_path, monkeypatch, name, shards
):
    tfr.write(path := tmp_path / name, {"n": OLD}, shards=shards)
    before = contents(tmp_path)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        tfr.write(path, {"n": [4, 5, 6]}, shards=shards)
    assert contents(tmp_path) == before


@every_output
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_writer_that_raises_midway_leaves_the_folder_as_it_was(tmp_path, name, shards, error):
    tfr.write(path := tmp_path / name, {"n": OLD}, shards=shards)
    before = contents(tmp_path)

    def rows():
        yield from [{"blob": bytes(100_000)}] * 100
        raise error

    with pytest.raises(error):
        tfr.write(path, rows(), shards=shards)
    assert contents(tmp_path) == before


@every_output
def test_two_writers_of_one_path_never_mix(tmp_path, name, shards):
    path = tmp_path / name
    with start_writer(path, shards, 7) as first, start_writer(path, shards, 8) as second:
        for writer in (first, second):
            assert writer.stdout.readline() == "halfway\n", writer.stderr.read()
        for writer in (first, second):
            print(file=writer.stdin, flush=True)
    assert (first.returncode, second.returncode) == (0, 0)
    winner = tfr.read(path)["n"][0]
    assert_reads_as(path, [winner] * 1200)
    assert len(contents(tmp_path)) == (shards or 1)


@every_output
@pytest.mark.parametrize("how", ["write", "repair"])
def test_a_finished_file_is_synced_whole_before_it_is_renamed(tmp_path, monkeypatch, name, shards, how):
    source = wire.save(tmp_path / "source", wire.numbered(OLD))
    synced, renamed, fsync, replace = set(), {}, os.fsync, os.replace

    def watch_fsync(descriptor):
        fsync(descriptor)
        if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            synced.add((status.st_ino, status.st_size))

    def watch_replace(old, new):
        status = os.stat(old)
        renamed[os.path.basename(new)] = (status.st_ino, status.st_size) in synced
        replace(old, new)

    monkeypatch.setattr(os, "fsync", watch_fsync)
    monkeypatch.setattr(os, "replace", watch_replace)
    if how == "write":
        tfr.write(tmp_path / "out" / name, {"n": OLD}, shards=shards)
    else:
        tfr.repair(source, tmp_path / "out" / name, shards=shards)
    assert [renamed.get(name) for name in contents(tmp_path / "out")] == [True] * (shards or 1)
