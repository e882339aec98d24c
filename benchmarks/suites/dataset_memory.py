"""What a `Dataset` holds for each record, at ten million records."""

import shutil
import time
import tracemalloc
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.data import Data
from benchmarks.harness import Bench
from benchmarks.suites.dataset import BATCH, open_dataset
from benchmarks.tables import Table, number
from benchmarks.workloads import WORKLOADS

COPIES, LIMIT = 10, 16
NOTE = """Everything that Python and NumPy allocate (`tracemalloc`) while a file of `tiny` records is opened
and read through one shuffled epoch, the blocks being read ahead included. The page cache is not counted."""


def measure(data: Data) -> tuple[int, int, float, float]:
    """Bytes held once open, peak bytes, and the seconds to open and for an epoch."""
    start = time.perf_counter()
    dataset = open_dataset(data)
    opened = time.perf_counter()
    deque(dataset.batches(BATCH, shuffle=True), 0)
    seconds = opened - start, time.perf_counter() - opened

    tracemalloc.start()
    dataset = open_dataset(data)
    held = tracemalloc.get_traced_memory()[0]
    batches = dataset.batches(BATCH, shuffle=True)
    deque(batches, 0)
    batches.state_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return held, peak, *seconds


def tables(bench: Bench) -> Iterator[Table]:
    for name in bench.names(["tiny"]):
        data, path = (
            bench.data(name, max(10, round(WORKLOADS[name].records * bench.scale))),
            bench.scratch / "many",
        )
        with path.open("wb") as joined:
            for _ in range(COPIES):
                with open(data.paths[0], "rb") as part:
                    shutil.copyfileobj(part, joined)
        records = COPIES * data.records
        held, peak, *seconds = bench.call("dataset memory", measure, replace(data, paths=[str(path)]))
        path.unlink()
        yield Table(
            "Index and shuffle memory",
            NOTE,
            ["records", "index, bytes a record", "peak, bytes a record", "opening, s", "shuffled epoch, s"],
            [[f"{records:,}", *map(number, [held / records, peak / records, *seconds])]],
            f"at most {LIMIT} bytes a record, at 10 million records",
            f"{number(peak / records)} bytes a record at the peak",
            peak / records <= LIMIT if bench.scale >= 1 else None,
        )
