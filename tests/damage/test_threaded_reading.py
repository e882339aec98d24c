"""Reading on threads ends, and gives what reading in order gives, whatever happens to file or process."""

import gzip
import os
import random
import subprocess
import sys
import threading
from itertools import accumulate

import pytest

import tfrcodec as tfr
from tests.core import wire
from tfrcodec.storage import resolve

SCHEMA = {"n": tfr.Fixed("int64")}
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork on this system")


def records(sizes, first=0):
    """Framed records that are numbered under "n", each with about that many bytes."""
    return [
        wire.framed([wire.example({"n": wire.ints(2**30 + n), "b": wire.strings(bytes(size))})])
        for n, size in enumerate(sizes, first)
    ]


def read_until_error(source, **options):
    numbers, sizes = [], []
    try:
        for batch in tfr.read_batches(source, SCHEMA, **options):
            numbers += (batch["n"] - 2**30).tolist()
            sizes.append(len(batch["n"]))
    except tfr.TFRecordError as error:
        return numbers, sizes, error
    return numbers, sizes, None


def run(script, folder):
    result = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def join_our_threads():
    for thread in threading.enumerate():
        if thread.name.startswith("tfrcodec"):
            thread.join(60)
            assert not thread.is_alive()


@pytest.fixture(scope="module")
def large():
    return records([2000] * 16_000)


def test_a_long_record_inside_a_batch_is_read(path):
    path.write_bytes(b"".join(records([200] * 500 + [5_000_000] + [200] * 999)))
    assert read_until_error(path, workers=2) == (list(range(1500)), [1024, 476], None)


def test_a_false_length_inside_a_batch_is_refused(path, large):
    content = bytearray(b"".join(large[:3000]))
    content[500 * len(large[0]) + 4] ^= 1
    path.write_bytes(content)
    numbers, _, error = read_until_error(path, workers=2)
    assert (numbers, error.record, error.offset) == (list(range(500)), 500, 500 * len(large[0]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TFRCODEC_MIXES", 12))))
def test_any_mix_of_files_sizes_and_damage_gives_the_records_before_the_damage(tmp_path, seed):
    rng, files, count = random.Random(seed), [], 0
    for _ in range(rng.randint(1, 5)):
        sizes = []
        for _ in range(rng.randint(1, 4)):
            size, most = rng.choice([(10, 3000), (700, 3000), (70_000, 40), (3_000_000, 2), (9_000_000, 1)])
            sizes += [size + rng.randrange(seed % 2 * size // 2 + 1) for _ in range(rng.randint(0, most))]
        files.append(records(sizes, count))
        count += len(sizes)
    harmed, place = rng.randrange(2 * len(files)), None
    for number, framed in enumerate(files):
        content = bytearray(b"".join(framed))
        if number == harmed and framed:
            index = rng.randrange(len(framed))
            start = [0, *accumulate(map(len, framed))][index]
            content[start + rng.randrange(rng.choice([12, len(framed[index])]))] ^= 1 << rng.randrange(8)
            count, place = sum(map(len, files[:number])) + index, (str(tmp_path / str(number)), index, start)
        (tmp_path / str(number)).write_bytes(gzip.compress(content, 1) if rng.random() < 0.25 else content)
    batch_size = rng.choice([1, 7, 333, 1024, 5001])
    for workers in (1, 2):
        numbers, sizes, error = read_until_error(tmp_path, batch_size=batch_size, workers=workers)
        assert numbers == list(range(count))
        assert set(sizes[:-1]) <= {batch_size}
        assert (error and (error.path, error.record, error.offset)) == place


@pytest.mark.parametrize("workers", [1, 2])
def test_a_file_that_is_cut_behind_the_reader_is_no_normal_end(path, large, workers):
    path.write_bytes(b"".join(large))
    batches = tfr.read_batches(path, SCHEMA, batch_size=1, workers=workers)
    next(batches)
    os.truncate(path, 0)
    with pytest.raises(tfr.TFRecordError, match=r"the file (changed|is cut)"):
        list(batches)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_file_that_grows_is_read_to_its_new_end(path, large, workers):
    path.write_bytes(b"".join(large[:-1000]))
    batches = tfr.read_batches(path, SCHEMA, workers=workers)
    first = next(batches)
    with path.open("ab") as file:
        file.writelines(large[-1000:])
    assert [n - 2**30 for batch in [first, *batches] for n in batch["n"]] == list(range(len(large)))


def test_an_abandoned_iterator_leaves_no_thread_and_no_open_file(path, large, monkeypatch):
    path.write_bytes(b"".join(large))
    (file,) = resolve(path)
    opened, open_file = [], file._open
    monkeypatch.setattr(file, "_open", lambda: opened.append(open_file()) or opened[-1])
    for read in (tfr.read_batches, tfr.read_examples):
        next(read(file, SCHEMA, workers=2))
    join_our_threads()
    assert [raw.closed for raw in opened] == [True, True]


def test_after_an_error_the_other_files_are_not_read_to_their_end(tmp_path, large):
    (tmp_path / "a").write_bytes(b"no record" * 40_000)
    (tmp_path / "b").write_bytes(b"".join(large))
    bad, good = resolve(tmp_path)
    has_failed, reads = threading.Event(), []
    with pytest.raises(tfr.CorruptRecordError):
        tfr.count([bad, good.watched(lambda size: has_failed.wait(60) and reads.append(size))], workers=2)
    has_failed.set()
    join_our_threads()
    assert sum(reads) < good.size / 4


@pytest.mark.parametrize("workers", [0, 1.5, "2"])
def test_a_bad_number_of_workers_is_named_for_a_large_file_too(path, large, workers):
    path.write_bytes(b"".join(large))
    with pytest.raises(ValueError, match="workers"):
        tfr.verify(path, workers=workers)


@pytest.mark.parametrize("warm_up", ["", "job()"])
@pytest.mark.parametrize(
    "start",
    [
        "atexit.register(job)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), job())).start()",
    ],
)
def test_work_goes_on_after_the_main_thread_has_ended(tmp_path, large, warm_up, start):
    (tmp_path / "a").write_bytes(b"".join(large[:5000]))
    script = f"""if True:
        import atexit, threading, tfrcodec as tfr
        def job():
            tfr.write("b@2", tfr.read("a", workers=2), workers=2)
            print(tfr.count("a", workers=2), tfr.count("b@2", workers=2))
        {warm_up}
        {start}
    """
    assert run(script, tmp_path) == ["5000 5000"] * (2 if warm_up else 1)


@needs_fork
def test_a_fork_is_refused_a_started_iterator_and_the_parent_reads_on(tmp_path, large):
    (tmp_path / "a").write_bytes(b"".join(large))
    script = """if True:
        import os, sys, tfrcodec as tfr
        batches = tfr.read_batches("a", {"n": tfr.Fixed("int64")}, batch_size=1000, workers=2)
        next(batches)
        if not os.fork():
            try:
                list(batches)
            except RuntimeError as error:
                print("fork" in str(error), len(tfr.read("a", workers=2)["n"]))
            sys.exit()
        os.wait()
        print(len(list(batches)))
    """
    assert run(script, tmp_path) == ["True 16000", "15"]


@needs_fork
@pytest.mark.parametrize("name", ["a", "a.gz"])
@pytest.mark.parametrize("child", ["pass", "writer.write_record(b'x'); writer.close()"])
def test_a_fork_leaves_its_parents_writer_alone(tmp_path, name, child):
    script = f"""if True:
        import contextlib, os, sys, tfrcodec as tfr
        writer = tfr.Writer("{name}")
        writer.write_record(b"1")
        writer.flush()
        writer.write({{}})
        writer.write_record(b"3")
        if not os.fork():
            with contextlib.suppress(RuntimeError):
                {child}
            sys.exit()
        os.wait()
        writer.close()
    """
    run(script, tmp_path)
    assert os.listdir(tmp_path) == [name]
    assert list(tfr.read_records(tmp_path)) == [b"1", wire.example({}), b"3"]
