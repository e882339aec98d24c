"""The command line: `head` on a huge file, each command's memory, and `shuffle` beside TensorFlow."""

import contextlib
import hashlib
import io
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import meter
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.suites.memory import SLACK
from benchmarks.tables import Table, megabytes, number, speed_table, spread

HUGE = 10**10
NOISE = 1.1  # starting a process varies by this much
COMMANDS = {
    "count": "count IN",
    "schema": "schema IN",
    "stats": "stats IN",
    "report": "report IN -o OUT/page.html",
    "verify": "verify IN",
    "repair": "repair IN OUT/repaired",
    "convert": "convert IN OUT/copy.tfrecord --shard-size 100MB",
    "diff": "diff IN IN",
    "shuffle": "shuffle IN OUT/shuffled",
    "split": "split IN OUT/train OUT/test --fractions 85/15",
}
HEAD_NOTE = """`tfrcodec head`, as a whole process. The large file has 5 MB of records,
and then a hole up to 10 GB."""
MEMORY_NOTE = """Peak resident memory of a new process over what it holds with its imports, on about 40 MB
of each workload and on ten times that. `diff` compares a file with itself, and `convert` reshards it.
The speed is that of one run on the larger file, writing included."""
SHUFFLE_NOTE = """An exact shuffle from one file to another. TensorFlow holds every record in its shuffle
buffer; tfrcodec keeps to 64 MiB, and syncs its output to the disk."""


def _head(path: str) -> Job:
    run = partial(subprocess.check_output, [sys.executable, "-m", "tfrcodec", "head", path, "--json"])
    return Job(run, run)


def _head_table(bench: Bench) -> Iterator[Table]:
    import tfrcodec as tfr

    races, small, huge = [], bench.scratch / "small", bench.scratch / "huge"
    for data in bench.workloads(["tabular", "jpeg"], share=0.05):
        with tfr.Writer(small) as writer:
            for _, payload in zip(range(5), tfr.read_records(data.paths)):
                writer.write_record(payload)
        _repeat(data, huge, 1)
        os.truncate(huge, HUGE)
        files = {"5 records": small, "10 GB": huge}
        contenders = [Contender(name, partial(_head, str(path))) for name, path in files.items()]
        races.append(bench.race(data.name, 1, contenders, 2 * bench.repeats))
        huge.unlink()
    worst = max((race.speedup("5 records", "10 GB") for race in races), default=1)
    yield Table(
        "`head` on a huge file",
        HEAD_NOTE,
        ["workload", "5 records, ms", "10 GB, ms"],
        [[race.label, *(spread(runs.wall, 1e3) for runs in race.runs.values())] for race in races],
        f"no slower on 10 GB than on a small file (within {NOISE - 1:.0%})",
        f"at most {number(worst)} times the time",
        worst <= NOISE,
        races,
    )


def _repeat(data: Data, path: Path, times: int) -> None:
    with path.open("wb") as joined:
        for name in data.paths * times:
            with open(name, "rb") as part:
                shutil.copyfileobj(part, joined)


def _command(line: str, source: Path, output: Path) -> Job:
    import PIL.Image

    from tfrcodec.cli import main

    arguments = [str(source) if word == "IN" else word.replace("OUT", str(output)) for word in line.split()]

    def run(arguments: list[str]) -> None:
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                main(arguments)
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"`tfrcodec {line}` ended with {stop.code}") from None

    PIL.Image.init()
    run([arguments[0], "--help"])  # the imports
    return Job(partial(run, arguments), lambda: None)


def _memory_table(bench: Bench) -> Iterator[Table]:
    races, rows, growth = [], [], 0.0
    source, output = bench.scratch / "source", bench.scratch / "output"
    for data in bench.workloads(["tabular", "jpeg"], share=0.4) if meter.HAS_MEMORY else ():
        found = {name: [] for name in COMMANDS}
        for times in (1, 10):
            _repeat(data, source, times)
            for name, line in COMMANDS.items():
                contender = Contender(OURS, partial(_command, line, source, output))
                races.append(bench.race(f"{name} {data.name} {times}x", data.records * times, [contender], 1))
                found[name].append(races[-1].runs[OURS])
                shutil.rmtree(output, ignore_errors=True)
        for name, (one, ten) in found.items():
            speed = number(source.stat().st_size / 1e6 / median(ten.wall))
            rows.append([f"`{name}`", data.name, megabytes(one.peak), megabytes(ten.peak), speed])
            growth = max(growth, median(ten.peak) - median(one.peak))
        source.unlink()
    yield Table(
        "Memory of the commands",
        MEMORY_NOTE,
        ["command", "workload", "peak, MB", "peak on 10x the data, MB", "speed, MB/s"],
        rows,
        f"the same (within {SLACK / 1e6:.0f} MB) on ten times the data",
        f"at most {growth / 1e6:.0f} MB more",
        growth <= SLACK,
        races,
    )


def _shuffling(shuffle: partial, path: Path) -> Job:
    def sorted_digest() -> str:
        import tfrcodec as tfr

        shuffle()
        return hashlib.sha256(b"".join(sorted(tfr.read_records(path)))).hexdigest()

    return Job(shuffle, sorted_digest, partial(path.unlink, missing_ok=True))


def _our_shuffle(data: Data, path: Path) -> Job:
    import tfrcodec as tfr

    return _shuffling(partial(tfr.shuffle, data.paths, path), path)


def _tensorflow_shuffle(data: Data, path: Path) -> Job:
    import tensorflow as tf

    from benchmarks.contenders import tensorflow

    # This writer runs inside TensorFlow, with no Python step for each record.
    writer = tf.data.experimental.TFRecordWriter(str(path))
    return _shuffling(partial(writer.write, tensorflow.records(data).shuffle(data.records, seed=0)), path)


def _shuffle_table(bench: Bench) -> Table:
    races = []
    for data in bench.workloads(["tiny", "tabular", "jpeg"], share=0.5):
        ours = Contender(OURS, partial(_our_shuffle, data, bench.scratch / "ours"))
        peer = Contender("TensorFlow", partial(_tensorflow_shuffle, data, bench.scratch / "peer"), TENSORFLOW)
        races.append(bench.race(data.name, data.records, [ours, peer]))
    return speed_table("Shuffling a file", SHUFFLE_NOTE, races, ours=OURS, peer="TensorFlow")


def tables(bench: Bench) -> Iterator[Table]:
    yield from _head_table(bench)
    yield from _memory_table(bench)
    yield _shuffle_table(bench)
