"""Two workers beside one, on work that is bound by the CPU."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.columns import digest
from benchmarks.data import Data
from benchmarks.harness import Bench, Contender, Job
from benchmarks.tables import Table, speed_table

TWO, ONE = "2 workers", "1 worker"
NOTE = """The same call with `workers=2` and `workers=1`, on four shards. Both must give the same result or
the same bytes. Workers are threads, so they share only the work that releases the GIL: inflate, deflate,
checksums and NumPy's loops."""

# The call, and the suffix of the shards that it reads or writes.
CASES = [
    ("count", ".gz"),
    ("verify", ".gz"),
    ("read", ""),
    ("read", ".gz"),
    ("stats", ""),
    ("write", ".gz"),
    ("convert", ".gz"),
]


def reshard(data: Data, folder: Path) -> None:
    from tfrcodec import convert

    for suffix in ("", ".gz"):
        convert.copy_records(data.paths, folder / f"in@4{suffix}", fast_deflate=True)


def job(data: Data, folder: Path, call: str, suffix: str, workers: int) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours
    from tfrcodec import convert

    source, schema = folder / f"in@4{suffix}", ours.schema(data.features)
    if call == "read":
        run = partial(tfr.read, source, schema, workers=workers)
        return Job(run, lambda: digest([ours.neutral(run(), data.features)]))
    if call not in ("write", "convert"):
        run = partial(getattr(tfr, call), source, workers=workers)
        return Job(run, run)
    out = folder / f"{call}-{workers}"
    if call == "write":
        run = partial(tfr.write, out / f"out@4{suffix}", tfr.read(source, schema), schema, workers=workers)
    else:
        run = partial(convert.copy_records, folder / "in@4", out / f"out@4{suffix}", workers=workers)

    def written() -> list[str]:
        run()
        return [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(out.iterdir())]

    return Job(run, written)


def tables(bench: Bench) -> Iterator[Table]:
    races = []
    for call, suffix in CASES:
        # Deflate is about twenty times slower than the rest.
        for data in bench.workloads(["tabular", "tokens"], 0.1 if call in ("write", "convert") else 1):
            folder = bench.scratch / f"workers-{data.name}-{data.records}"
            if not folder.exists():
                bench.call("tfrcodec", reshard, data, folder)
            pair = [
                Contender(name, partial(job, data, folder, call, suffix, n))
                for name, n in ((TWO, 2), (ONE, 1))
            ]
            races.append(bench.race(f"{call} {data.name}{', gzip' * bool(suffix)}", data.records, pair))
    yield speed_table("Two workers", NOTE, races, ours=TWO, peer=ONE, mean=1.6)
