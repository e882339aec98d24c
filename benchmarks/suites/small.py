"""Small jobs, where the cost of a call counts: a file of 10 records, and one record with no file."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.columns import columns_of, digest, rows_of
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.suites.write import PEER, best_writer, write_columns
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import CORE

FILE_NOTE = """Times are for the whole file. `read` is beside the faster of two ways in TensorFlow: its raw
iterator with one eager `parse_example`, or with protobuf for each record. `write` includes an fsync, which
TensorFlow's writer does not do and which can be most of the time here."""
RECORD_NOTE = """`encode_example` beside filling a new `tf.train.Example`; `decode_example` beside
`Example.FromString` with an array made for each feature, which is faster than `parse_single_example`."""


def repeated(prepare: Callable[..., Job], calls: int, **settings: Any) -> Job:
    job = prepare(**settings)

    def run() -> None:
        for _ in range(calls):
            job.before()
            job.run()

    return Job(run, job.values)


def read_file(data: Data) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    read = partial(tfr.read, data.paths[0], ours.schema(data.features))
    return Job(read, lambda: digest([ours.neutral(read(), data.features)]))


def tf_read_file(data: Data, protobuf: bool) -> Job:
    from benchmarks.contenders import tensorflow

    def read() -> Any:
        payloads = list(next(tensorflow.raw_records(data)))
        if protobuf:
            return [tensorflow.decode_example(payload) for payload in payloads]
        return tensorflow.parse(payloads, data.features)

    neutral = columns_of if protobuf else tensorflow.neutral
    return Job(read, lambda: digest([neutral(read(), data.features)]))


def encode(data: Data, library: str) -> Job:
    row = rows_of(data.columns())[0]
    if library == OURS:
        import tfrcodec as tfr

        return Job(partial(tfr.encode_example, row), partial(tfr.encode_example, row))
    from benchmarks.contenders import tensorflow

    run = partial(tensorflow.encode_example, row, data.features)
    return Job(run, partial(run, deterministic=True))


def decode(data: Data, library: str) -> Job:
    if library == OURS:
        import tfrcodec as tfr

        run = partial(tfr.decode_example, next(iter(tfr.read_records(data.paths[0]))))
    else:
        from benchmarks.contenders import tensorflow

        run = partial(tensorflow.decode_example, next(next(tensorflow.raw_records(data))))
    return Job(run, lambda: digest([columns_of([run()], data.features)]))


def _pairs(data: Data, folder: Path) -> dict[str, list[Contender]]:
    def pair(job: Callable[..., Job]) -> list[Contender]:
        peer = Contender(PEER, partial(job, data, TENSORFLOW), TENSORFLOW)
        return [Contender(OURS, partial(job, data, OURS)), peer]

    ways = [{"protobuf": False}, {"protobuf": True}]
    return {
        "read": [
            Contender(OURS, partial(read_file, data)),
            Contender(PEER, partial(tf_read_file, data), TENSORFLOW, ways),
        ],
        "write": [
            Contender(OURS, partial(write_columns, data, folder / "ours")),
            best_writer(data, folder / "peer"),
        ],
        "encode": pair(encode),
        "decode": pair(decode),
    }


def tables(bench: Bench) -> Iterator[Table]:
    races = {"read": [], "write": [], "encode": [], "decode": []}
    for name in bench.names(CORE):
        for job, pair in _pairs(bench.data(name, 10), bench.scratch).items():
            calls = max(3, round((40 if job in ("read", "write") else 500) * bench.scale))
            contenders = [replace(c, prepare=partial(repeated, c.prepare, calls)) for c in pair]
            races[job].append(bench.race(f"{job} {name}", calls, contenders))
    table = partial(speed_table, ours=OURS, peer=PEER, worst=1)
    yield table("A file of 10 records", FILE_NOTE, races["read"] + races["write"])
    yield table("One record", RECORD_NOTE, races["encode"] + races["decode"])
