"""Results, output bytes and errors do not depend on the number of workers."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import tfrcodec as tfr
from tests.core import wire
from tfrcodec import convert

WORKERS = [1, 2, 5, None]
COUNT = 6000


@pytest.fixture(scope="module")
def columns():
    """About 12 MB, so that there are several blocks."""
    random = np.random.default_rng(1)
    return {"n": np.arange(COUNT), "x": random.random((COUNT, 500), np.float32)}


@pytest.fixture(scope="module")
def payloads(columns):
    return [
        wire.example({"n": wire.ints(n), "x": wire.floats(*x)}) for n, x in enumerate(columns["x"].tolist())
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, payloads):
    folder = tmp_path_factory.mktemp("shards")
    for shard in range(3):
        (folder / str(shard)).write_bytes(
            wire.framed(payloads[2000 * shard :][:2000], [None, "gzip", None][shard])
        )
    return folder


def files_in(folder):
    return [path.read_bytes() for path in sorted(folder.iterdir())]


@pytest.mark.parametrize("workers", WORKERS)
def test_readers_give_every_record_in_order(folder, columns, workers):
    np.testing.assert_equal(tfr.read(folder, workers=workers), columns)
    batches = list(tfr.read_batches(folder, workers=workers))
    np.testing.assert_equal(
        {name: np.concatenate([batch[name] for batch in batches]) for name in columns}, columns
    )
    assert tfr.read_arrow(folder, workers=workers).read_all()["n"].to_pylist() == list(range(COUNT))
    assert tfr.count(folder, workers=workers) == tfr.verify(folder, workers=workers).records == COUNT
    assert tfr.infer_schema(folder, workers=workers) == {
        "n": tfr.Fixed("int64"),
        "x": tfr.Fixed("float32", (500,)),
    }


def test_statistics_agree_to_the_last_bit(folder):
    first, *others = [tfr.stats(folder, workers=workers) for workers in WORKERS]
    assert others == [first] * 3


@pytest.mark.parametrize("workers", WORKERS)
def test_the_first_damage_is_the_one_raised_and_all_of_it_is_listed_in_order(tmp_path, payloads, workers):
    whole = wire.framed(payloads[:2000])
    for name, data in {"a": whole, "b": whole[:-1], "c": whole[:20] + whole[21:]}.items():
        (tmp_path / name).write_bytes(data)
    for read in (tfr.read, tfr.count, tfr.stats):
        with pytest.raises(tfr.CorruptRecordError) as caught:
            read(tmp_path, workers=workers)
        assert (caught.value.path, caught.value.record) == (str(tmp_path / "b"), 1999)
    losses = tfr.verify(tmp_path, workers=workers).losses
    assert [(os.path.basename(loss.path), loss.record) for loss in losses] == [("b", 1999), ("c", 0)]


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("shards", [None, 3])
def test_written_bytes_are_those_of_the_format(tmp_path, columns, payloads, compression, shards):
    size = COUNT // (shards or 1)
    expected = [wire.framed(payloads[at : at + size], compression) for at in range(0, COUNT, size)]
    for workers in WORKERS:
        tfr.write(tmp_path / "a", columns, compression=compression, shards=shards, workers=workers)
        assert files_in(tmp_path) == expected


JOBS = {
    "fast deflate": lambda source, out, **options: convert.copy_records(
        source, out / "a@3.gz", fast_deflate=True, **options
    ),
    "by size": lambda source, out, **options: convert.copy_records(
        source, out / "a", shard_bytes=5_000_000, **options
    ),
    "one column": lambda source, out, **options: convert.copy_records(
        source, out / "a.gz", columns=["n"], shards=2, **options
    ),
    "csv": lambda source, out, **options: convert.to_csv(source, out / "a.csv", columns=["n"], **options),
    "parquet": lambda source, out, **options: convert.to_parquet(source, out / "a.parquet", **options),
    "shuffle": lambda source, out, **options: tfr.shuffle(source, out / "a@2", seed=1, **options),
}


@pytest.mark.parametrize("job", JOBS)
def test_converted_bytes_agree(tmp_path, folder, job):
    outputs = []
    for workers in WORKERS:
        (out := tmp_path / str(workers)).mkdir()
        JOBS[job](folder, out, workers=workers)
        outputs.append(files_in(out))
    assert outputs[0] and all(output == outputs[0] for output in outputs)


def test_a_csv_file_gives_the_same_records(tmp_path):
    numbers = range(10**15, 10**15 + 300_000)
    (tmp_path / "a.csv").write_text("n\n" + "".join(f"{n}\n" for n in numbers))
    for workers in WORKERS:
        convert.from_csv(tmp_path / "a.csv", tmp_path / "a", workers=workers)
        np.testing.assert_equal(tfr.read(tmp_path / "a"), {"n": np.array(numbers)})


@pytest.mark.parametrize("workers", [0, -1, 1.5, "2"])
@pytest.mark.parametrize("call", ["read", "count", "verify", "stats", "infer_schema", "write"])
def test_a_bad_number_of_workers_is_named(path, call, workers):
    wire.save(path, wire.numbered([1]))
    with pytest.raises(ValueError, match="workers"):
        getattr(tfr, call)(path, *[[{"n": 1}]] * (call == "write"), workers=workers)


def test_one_worker_or_a_small_job_starts_no_thread(tmp_path, folder, columns, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda thread: pytest.fail("a thread was started"))
    tfr.write(tmp_path / "small.gz", [{"n": 1}])
    assert tfr.read(tmp_path / "small.gz")["n"].tolist() == [1]
    tfr.write(tmp_path / "large", columns, workers=1)
    assert len(tfr.read(folder, workers=1)["n"]) == tfr.count(folder, workers=1) == COUNT


def test_a_script_needs_no_main_guard_and_may_write_as_it_exits(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import atexit, tfrcodec as tfr\n"
        "print('started')\n"
        "tfr.write('a@4.gz', {'blob': [bytes(10_000)] * 1000}, workers=4)\n"
        "print(tfr.count('a@4.gz', workers=4))\n"
        "writer = tfr.Writer('b')\n"
        "writer.write_record(bytes(1_000_000))\n"
        "atexit.register(writer.close)\n"
    )
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout.split(), result.stderr) == (["started", "1000"], "")
    assert (tmp_path / "b").read_bytes() == wire.framed([bytes(1_000_000)])
