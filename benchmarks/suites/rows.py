"""`Writer.write(row)` and `write` from rows beside TensorFlow's best writer."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.columns import rows_of
from benchmarks.data import Data
from benchmarks.harness import Bench, Contender, Job
from benchmarks.suites.write import PEER, best_writer, writing_job
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import KINDS

ONE_BY_ONE, AT_ONCE = "Writer.write", "write"
NOTE = """Both sides are given the same dicts of Python scalars, bytes and NumPy arrays, and TensorFlow
fills one message in place. Our time includes an fsync. On a tenth of each workload."""


def write_rows(data: Data, path: Path, one_by_one: bool) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    rows, schema = rows_of(data.columns()), ours.writing_schema(data)

    def write_each() -> None:
        with tfr.Writer(path, schema) as writer:
            for row in rows:
                writer.write(row)

    return writing_job(path, write_each if one_by_one else lambda: tfr.write(path, iter(rows), schema))


def tables(bench: Bench) -> Iterator[Table]:
    races = []
    for data in bench.workloads(KINDS, share=0.1):
        contenders = [
            Contender(ONE_BY_ONE, partial(write_rows, data, bench.scratch / "each", True)),
            Contender(AT_ONCE, partial(write_rows, data, bench.scratch / "ours", False)),
            best_writer(data, bench.scratch / "peer", from_rows=True),
        ]
        races.append(bench.race(data.name, data.records, contenders))
    table = partial(speed_table, races=races, peer=PEER, mean=2, worst=1)
    yield table("Writing row by row", NOTE, ours=ONE_BY_ONE)
    yield table(
        "Writing an iterable of rows", "The same rows, handed to `write` as an iterator.", ours=AT_ONCE
    )
