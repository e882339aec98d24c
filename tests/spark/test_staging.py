"""A folder changes all at once or not at all, on disk and behind a URL. No JVM."""

import pickle

import fsspec
import pytest

import tfrcodec as tfr
from tests import oracle
from tfrcodec.framing.block import frame_payloads
from tfrcodec.spark.options import Options
from tfrcodec.spark.staging import Output
from tfrcodec.storage.local import LocalStore


@pytest.fixture(params=["local", "remote"])
def folder(request, tmp_path):
    return str(tmp_path / "out") if request.param == "local" else f"memory://{tmp_path.name}/out"


def job(folder, overwrite=False, **options):
    output = Output.of(Options.parse({"path": folder, **options}))
    output.begin(overwrite)
    return output


def stage(output, *partitions):
    """Run each task on a copy of the job, as Spark does."""
    parts = (
        pickle.loads(pickle.dumps(output)).write_part(index, [frame_payloads(payloads)])
        for index, payloads in enumerate(partitions)
    )
    return list(filter(None, parts))


def write(folder, *partitions, overwrite=False, **options):
    output = job(folder, overwrite, **options)
    output.commit(stage(output, *partitions), overwrite)


def contents(folder):
    """All files, hidden ones too."""
    system, root = fsspec.url_to_fs(str(folder))
    return {path.removeprefix(root + "/"): system.cat_file(path) for path in system.find(root)}


def records(folder):
    return sorted(tfr.read_records(folder))


def test_nothing_shows_before_the_commit_and_only_parts_after_it(folder):
    write(folder, [b"old"])
    output = job(folder)
    parts = stage(output, [b"a", b"b"], [], [b"c"])
    assert records(folder) == [b"old"]

    output.commit(parts, overwrite=True)

    assert list(tfr.read_records(folder)) == [b"a", b"b", b"c"]
    assert [name[:10] for name in sorted(contents(folder))] == ["_SUCCESS", "part-00000", "part-00002"]


def test_append_keeps_the_old_records(folder):
    write(folder, [b"a"], [b"b"])
    write(folder, [b"c"])

    assert records(folder) == [b"a", b"b", b"c"]


def test_failed_and_speculative_attempts_leave_nothing(folder):
    def dying():
        yield frame_payloads([b"partial"])
        raise MemoryError

    output = job(folder)
    with pytest.raises(MemoryError):
        output.write_part(0, dying())
    stage(output, [b"too early"])
    chosen = stage(output, [b"chosen"])
    stage(output, [b"too late"])
    output.commit(chosen, overwrite=False)

    assert records(folder) == [b"chosen"]
    assert len(contents(folder)) == 2


def test_an_abort_keeps_the_old_data_and_the_files_of_other_jobs(folder):
    write(folder, [b"old"])
    other = job(folder)
    parts = stage(other, [b"other"])
    before = contents(folder)

    failed = job(folder)
    stage(failed, [b"new"])
    failed.abort()
    assert contents(folder) == before

    other.commit(parts, overwrite=False)
    assert records(folder) == [b"old", b"other"]


def test_a_task_that_outlives_its_job_fails_and_leaves_nothing(folder):
    output = job(folder)

    def slow():
        yield frame_payloads([b"early"])
        output.abort()
        yield frame_payloads([b"late"])

    with pytest.raises((tfr.TFRecordError, FileNotFoundError)):
        output.write_part(0, slow())
    with pytest.raises(tfr.TFRecordError, match="has ended"):
        stage(output, [b"later still"])
    assert contents(folder) == {}


def test_an_empty_overwrite_leaves_a_folder_that_reads_as_empty(folder):
    write(folder, [b"old"])
    write(folder, [], [], overwrite=True)

    assert records(folder) == []


def test_parts_that_the_driver_cannot_see_fail_the_commit(folder):
    write(folder, [b"old"])
    output = job(folder)
    parts = stage(output, [b"new"])
    output.abort()  # as if the executor had a disk of its own

    with pytest.raises(tfr.TFRecordError, match="must share this path"):
        output.commit(parts, overwrite=True)
    assert records(folder) == [b"old"]


def fail_at_move(monkeypatch, number, for_good):
    rename, moved = LocalStore.rename, []

    def failing(store, moves):
        for move in moves:
            moved.append(move)
            if len(moved) == number or (for_good and len(moved) > number):
                raise OSError("the disk is gone")
            rename(store, [move])

    monkeypatch.setattr(LocalStore, "rename", failing)


@pytest.mark.parametrize("move", range(1, 7))  # two parts and _SUCCESS, out and in
def test_an_overwrite_that_fails_in_its_commit_puts_the_old_files_back(tmp_path, monkeypatch, move):
    write(tmp_path, [b"old 1"], [b"old 2"])
    before, output = contents(tmp_path), job(tmp_path)
    parts = stage(output, [b"new 1"], [b"new 2"])
    fail_at_move(monkeypatch, move, for_good=False)

    with pytest.raises(OSError, match="disk is gone"):
        output.commit(parts, overwrite=True)
    output.abort()

    assert contents(tmp_path) == before


@pytest.mark.parametrize("move", range(2, 7))
def test_a_crash_in_the_commit_loses_no_old_file_and_is_never_read(tmp_path, monkeypatch, move):
    write(tmp_path, [b"old 1"], [b"old 2"])
    before, output = contents(tmp_path), job(tmp_path)
    parts = stage(output, [b"new 1"], [b"new 2"])
    with monkeypatch.context() as patch:
        fail_at_move(patch, move, for_good=True)
        with pytest.raises(OSError, match="disk is gone"):
            output.commit(parts, overwrite=True)
    output.abort()

    assert set(before.values()) <= set(contents(tmp_path).values())
    for attempt in (
        records,
        lambda folder: write(folder, [b"more"]),
        lambda _: output.has_records(),
    ):
        with pytest.raises(tfr.TFRecordError, match="crashed"):
            attempt(tmp_path)
    write(tmp_path, [b"again"], overwrite=True)
    assert records(tmp_path) == [b"again"]


def test_overwrite_removes_what_a_read_would_find_and_nothing_else(tmp_path):
    kept = ["README.md", "schema.json", "other/part-0.tfrecord"]
    for name in ["part-0.tfrecord", ".part-0.tfrecord.crc", "year=2024/day=1/part-0.tfrecord", *kept]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        oracle.write(tmp_path / name, [b"old"])

    write(tmp_path, [b"new"], overwrite=True)

    (part,) = set(contents(tmp_path)) - {*kept, "_SUCCESS"}
    assert oracle.read(tmp_path / part) == [b"new"]
    assert set(kept) < set(contents(tmp_path))
    assert not (tmp_path / "year=2024").exists()


def test_a_file_is_not_replaced_by_a_folder(path):
    oracle.write(path, [b"old"])

    with pytest.raises(NotADirectoryError, match="writes a folder"):
        job(path, overwrite=True)


@pytest.mark.parametrize(
    ("options", "compression", "suffix"),
    [
        ({}, None, ".tfrecord"),
        ({"compression": "GZIP"}, "gzip", ".tfrecord.gz"),
        ({"compression": "zlib"}, "zlib", ".tfrecord.zlib"),
        ({"codec": "org.apache.hadoop.io.compress.GzipCodec"}, "gzip", ".tfrecord.gz"),
    ],
)
def test_a_part_has_the_bytes_that_tensorflow_writes(tmp_path, path, options, compression, suffix):
    write(tmp_path / "out", [b"a", b"bc"], **options)

    (part,) = (tmp_path / "out").glob(f"part-*{suffix}")
    assert part.read_bytes() == oracle.write(path, [b"a", b"bc"], compression)
