"""Races: each contender in its own process, checked against the others, then timed in turns."""

import gc
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import meter
from benchmarks.data import Data, cache_folder, generate, load_features, make_columns
from benchmarks.tables import Race, Runs, describe
from benchmarks.workloads import WORKLOADS

TENSORFLOW = "tensorflow"  # the name of the process that has TensorFlow imported
OURS = "tfrcodec"


@dataclass(frozen=True)
class Job:
    run: Callable[[], object]  # what is timed
    values: Callable[[], object]  # does the same work, and returns something equal for all contenders
    before: Callable[[], object] = lambda: None  # untimed, ahead of each timed run

    def measure(self) -> tuple[float, float, int | None]:
        self.before()
        return meter.measure(self.run)


@dataclass(frozen=True)
class Contender:
    name: str
    # A module-level function or a partial of one. It is called in the contender's process, untimed.
    prepare: Callable[..., Job]
    # Contenders that name one process share it for the whole run. None is a new process for each race.
    process: str | None = None
    # Keyword arguments for `prepare`. Each set is tried, and the fastest runs the race.
    settings: Sequence[Mapping[str, Any]] = field(default_factory=lambda: [{}])


class DisagreementError(Exception):
    """Contenders gave different values, so their times cannot be compared."""


_jobs: dict[str, Job] = {}  # in a contender's process: its jobs in the current race


def _enter(contender: Contender) -> Mapping[str, Any]:
    best = contender.settings[0]
    if len(contender.settings) > 1:
        best = min(contender.settings, key=lambda settings: _trial(contender.prepare(**settings)))
    _jobs[contender.name] = contender.prepare(**best)
    return best


def _trial(job: Job) -> float:
    seconds = job.measure()[0]
    # A short first run is mostly warming up.
    return min(seconds, job.measure()[0]) if seconds < 0.2 else seconds


def _values(name: str) -> object:
    return _jobs[name].values()


def _measure(name: str) -> tuple[float, float, int | None]:
    return _jobs[name].measure()


def _leave() -> None:
    _jobs.clear()
    gc.collect()


def _new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Bench(ExitStack):
    """What a suite is given: data, races, and a `scratch` folder that is removed after the run."""

    def __init__(
        self,
        cache: Path,
        *,
        scale: float = 1.0,
        repeats: int = 5,
        chosen: Sequence[str] = (),
        file: Path | None = None,
    ) -> None:
        super().__init__()
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        cache.mkdir(parents=True, exist_ok=True)
        self.cache, self.scale, self.repeats, self.chosen, self.file = cache, scale, repeats, chosen, file
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="scratch-", dir=cache)))
        self._processes: dict[str, ProcessPoolExecutor] = {}

    def call(self, process: str, function: Callable[..., Any], *args: Any) -> Any:
        """Call a module-level function in the named long-lived process."""
        return self._process(process).submit(function, *args).result()

    def workloads(self, names: Iterable[str], share: float = 1.0) -> Iterator[Data]:
        """Those of `names` that the user chose, or the user's own file, at `share` of their size."""
        if self.file:
            from benchmarks import own_file

            keep_gzip = any(WORKLOADS[name].gzip for name in names)
            yield own_file.describe(self.file, share * self.scale, keep_gzip, self.scratch)
        for name in self.names(names):
            yield self.data(name, max(10, round(WORKLOADS[name].records * self.scale * share)))

    def names(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that the user chose; none when the user brought a file."""
        return [] if self.file else [name for name in names if name in self.chosen or not self.chosen]

    def data(self, name: str, records: int) -> Data:
        """A workload with exactly this many records."""
        workload = WORKLOADS[name]
        folder = cache_folder(self.cache, workload, records)
        if not folder.exists():
            self.call(TENSORFLOW, generate, workload, records, folder)
        return Data(
            name,
            sorted(str(path) for path in folder.glob("*.tfrecord")),
            records,
            load_features(folder, workload.selected),
            partial(make_columns, workload, records),
            "gzip" if workload.gzip else None,
            workload.batch_size,
            workload.with_schema,
        )

    def race(
        self, label: str, count: int, contenders: Sequence[Contender], repeats: int | None = None
    ) -> Race:
        """Time contenders that each handle `count` records, or calls, in a run."""
        with ExitStack() as stack:
            pools = {
                c.name: self._process(c.process) if c.process else stack.enter_context(_new_process())
                for c in contenders
            }
            for pool in pools.values():
                stack.callback(lambda pool=pool: pool.submit(_leave).result())
            # One at a time, since trying settings is timed too.
            runs = {c.name: Runs(dict(pools[c.name].submit(_enter, c).result())) for c in contenders}
            _check(label, {name: pool.submit(_values, name) for name, pool in pools.items()})
            for pool in pools.values():
                pool.submit(meter.set_baseline).result()
            for _ in range(repeats or self.repeats):
                for name, pool in pools.items():
                    runs[name].add(*pool.submit(_measure, name).result())
        race = Race(label, count, runs)
        print(describe(race), file=sys.stderr, flush=True)
        return race

    def _process(self, name: str) -> ProcessPoolExecutor:
        if name not in self._processes:
            self._processes[name] = self.enter_context(_new_process())
        return self._processes[name]


def _check(label: str, pending: Mapping[str, Future[Any]]) -> None:
    (first, expected), *others = [(name, future.result()) for name, future in pending.items()]
    for name, found in others:
        if found != expected:
            where = ""
            if isinstance(found, dict) and isinstance(expected, dict):
                where = f" for {[key for key in expected | found if found.get(key) != expected.get(key)][:5]}"
            raise DisagreementError(f"{label}: {first} and {name} give different values{where}")
