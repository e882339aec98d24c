"""Peak memory while streaming, on some data and on ten times as much."""

import shutil
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import meter
from benchmarks.data import Data
from benchmarks.harness import Bench, Contender, Job
from benchmarks.tables import Table, megabytes

LIMIT = 200e6
SLACK = 20e6  # the allocator alone moves a peak by several MB
NOTE = """Peak resident memory of a new process, over what it holds with its imports and its input, on half
of each workload and on ten times that. Reading is `read_batches`, and includes the batch in hand. Writing
is `Writer.write_batch`, one batch at a time."""


def _checked(run: Callable[[], int], expected: int) -> Job:
    # A checking run would leave its scratch buffers in the baseline, so the measured run checks itself.
    def checked() -> None:
        if (found := run()) != expected:
            raise AssertionError(f"{found} records, not {expected}")

    return Job(checked, lambda: None)


def reading(data: Data, path: Path, times: int) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    # Plain files, and gzip members, can be joined end to end.
    with path.open("wb") as joined:
        for _ in range(times):
            with open(data.paths[0], "rb") as part:
                shutil.copyfileobj(part, joined)
    batches = partial(tfr.read_batches, path, ours.schema(data.features), batch_size=data.batch_size)
    return _checked(lambda: sum(len(next(iter(b.values()))) for b in batches()), data.records * times)


def writing(data: Data, path: Path, times: int) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    batches = list(tfr.read_batches(data.paths, ours.schema(data.features), batch_size=data.batch_size))

    def write() -> None:
        with tfr.Writer(path, ours.writing_schema(data)) as writer:
            deque(map(writer.write_batch, batches * times), 0)

    return Job(write, lambda: None)


def tables(bench: Bench) -> Iterator[Table]:
    if not meter.HAS_MEMORY:
        return
    races, path = [], bench.scratch / "stream"
    for data in bench.workloads(["tiny", "tabular", "tokens", "jpeg", "wide", "tokens-gzip"], share=0.5):
        for job in (reading,) if data.compression else (reading, writing):
            for times in (1, 10):
                contender = Contender(f"{times}x", partial(job, data, path, times))
                races.append(bench.race(f"{job.__name__} {data.name}", data.records * times, [contender], 1))
                path.unlink()
    if not races:
        return
    peaks = {
        one.label: (one.runs["1x"].peak, ten.runs["10x"].peak) for one, ten in zip(races[::2], races[1::2])
    }
    highest = max(max(one + ten) for one, ten in peaks.values())
    growth = max(median(ten) - median(one) for one, ten in peaks.values())
    result = f"at most {highest / 1e6:.0f} MB, and {max(0, growth) / 1e6:.0f} MB more on ten times the data"
    yield Table(
        "Memory while streaming",
        NOTE,
        ["job", "peak, MB", "peak on 10x the data, MB"],
        [[label, megabytes(one), megabytes(ten)] for label, (one, ten) in peaks.items()],
        f"at most {LIMIT / 1e6:.0f} MB, and the same (within {SLACK / 1e6:.0f} MB) on ten times the data",
        result,
        highest <= LIMIT and growth <= SLACK,
        races,
    )
