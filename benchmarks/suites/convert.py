"""CSV and Parquet in, a DataFrame out, and the peak memory of each converter."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks import meter
from benchmarks.columns import Column, Columns, Features, digest
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.suites.memory import SLACK
from benchmarks.suites.read import tuned_settings
from benchmarks.suites.write import writing_job
from benchmarks.tables import Table, megabytes, speed_table

WRITER, TUTORIAL, READER = "pandas and best writer", "pandas and tutorial writer", "tf.data and pandas"
IN_NOTE = """`from_csv` and `from_parquet` beside pandas followed by TensorFlow's best writer, which fills one
message in place. pandas gets the faster of its CSV engines. Neither side is told the types, and both write
the same file. The tutorial writer, which builds a new `Example` for each row as TensorFlow's guide does, is
shown for scale and is not the peer. "narrow" is the first five columns of `tabular`."""
OUT_NOTE = """`read_arrow(...).read_pandas()` beside tuned tf.data, whose batches are joined with NumPy and
given to `pandas.DataFrame`. Both have a schema, and give the same frame: a list is an array in its cell."""
MEMORY_NOTE = """Peak resident memory of a new process over what it holds with its imports, on `tabular` and
on ten times as much."""
MEMORY_SHARES = {"csv": 0.5, "jsonl": 0.1, "parquet": 0.5, "npz": 0.25}  # enough to fill each one's buffers


def frame_columns(frame: Any, features: Features, encode: bool = False) -> Columns:
    columns = {}
    for name, feature in features.items():
        cells, lengths = frame[name].to_numpy(), np.ones(len(frame), np.int64)
        if not feature.is_scalar:
            cells, lengths = np.concatenate(cells), np.fromiter(map(len, cells), np.int64)
        if feature.kind == "bytes":
            cells = list(map(str.encode, cells)) if encode else cells.tolist()
        columns[name] = Column(feature, cells, lengths)
    return columns


def save_table(data: Data, features: Features, path: Path) -> None:
    """Write a workload as pandas would."""
    import pandas as pd

    cells = {name: column.cells() for name, column in data.columns().items() if name in features}
    frame = pd.DataFrame(cells)
    for name, feature in features.items():
        if feature.is_scalar and feature.kind != "int64":
            frame[name] = (
                frame[name].astype("float32")
                if feature.kind == "float32"
                else frame[name].str.decode("ascii")
            )
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path, index=False)


def convert_table(source: Path, path: Path) -> Job:
    from tfrcodec import convert

    return writing_job(path, partial(getattr(convert, f"from_{source.suffix[1:]}"), source, path))


def pandas_and_writer(
    source: Path, path: Path, features: Features, via_lists: bool = True, **options: Any
) -> Job:
    import pandas as pd

    from benchmarks.contenders import tensorflow

    def write(deterministic: bool = False) -> None:
        is_csv = source.suffix == ".csv"
        frame = pd.read_csv(source, keep_default_na=False, **options) if is_csv else pd.read_parquet(source)
        columns = frame_columns(frame, features, encode=True)
        tensorflow.write(path, tensorflow.encode_columns(columns, deterministic, via_lists))

    return writing_job(path, write, partial(write, deterministic=True))


def pandas_and_tutorial(source: Path, path: Path, features: Features) -> Job:
    import pandas as pd
    from tensorflow import train

    from benchmarks.contenders import tensorflow

    makers = {
        "int64": lambda values: train.Feature(int64_list=train.Int64List(value=values)),
        "float32": lambda values: train.Feature(float_list=train.FloatList(value=values)),
        "bytes": lambda values: train.Feature(bytes_list=train.BytesList(value=map(str.encode, values))),
    }
    fields = [(name, makers[feature.kind], feature.is_scalar) for name, feature in features.items()]

    def payload(row: tuple[Any, ...], deterministic: bool) -> bytes:
        stored = {
            name: make([cell] if is_scalar else cell) for (name, make, is_scalar), cell in zip(fields, row)
        }
        return train.Example(features=train.Features(feature=stored)).SerializeToString(
            deterministic=deterministic
        )

    def write(deterministic: bool = False) -> None:
        frame = pd.read_csv(source, keep_default_na=False)
        tensorflow.write(path, (payload(row, deterministic) for row in frame.itertuples(False, None)))

    return writing_job(path, write, partial(write, deterministic=True))


def frame_job(read: Any, features: Features) -> Job:
    return Job(read, lambda: digest([frame_columns(read(), features)]))


def read_frame(data: Data) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    schema = ours.schema(data.features)
    return frame_job(lambda: tfr.read_arrow(data.paths, schema).read_pandas(), data.features)


def tf_frame(data: Data, **settings: Any) -> Job:
    import pandas as pd

    from benchmarks.contenders import tensorflow

    dataset = tensorflow.tuned(data, **settings)

    def read() -> Any:
        batches, cells = list(dataset), {}
        for name, feature in data.features.items():
            parts = [batch[name].numpy() for batch in batches]
            cells[name] = (
                np.concatenate(parts) if feature.is_scalar else [row for part in parts for row in part]
            )
        return pd.DataFrame(cells, copy=False)

    return frame_job(read, data.features)


def converting(name: str, source: Any, path: Path) -> Job:
    import pandas  # noqa: F401  (pyarrow imports it on first use, which is no part of the job)

    from tfrcodec import convert

    return Job(partial(getattr(convert, name), source, path), lambda: None)


def table_in(bench: Bench) -> Table:
    races, folder = [], bench.scratch
    cases = [("csv", "tabular", 0.25, None), ("csv", "tabular", 1, 5), ("parquet", "tabular", 0.25, None)]
    cases += [
        ("parquet", "tabular", 1, 5),
        ("parquet", "tokens", 0.25, None),
        ("parquet", "embed", 0.25, None),
    ]
    for suffix, workload, share, width in cases:
        for data in bench.workloads([workload], share) if not bench.file else ():
            features, source = dict(list(data.features.items())[:width]), folder / f"table.{suffix}"
            bench.call(TENSORFLOW, save_table, data, features, source)
            settings: list[dict[str, Any]] = (
                [{"engine": "c"}, {"engine": "pyarrow"}] if suffix == "csv" else [{}]
            )
            if workload != "tabular":
                settings.append({"via_lists": False})
            contenders = [
                Contender(OURS, partial(convert_table, source, folder / "ours")),
                Contender(
                    WRITER,
                    partial(pandas_and_writer, source, folder / "peer", features),
                    TENSORFLOW,
                    settings,
                ),
            ]
            if suffix == "csv":
                tutorial = partial(pandas_and_tutorial, source, folder / "tutorial", features)
                contenders.append(Contender(TUTORIAL, tutorial, TENSORFLOW))
            label = f"{'narrow' if width else workload}, {suffix}"
            races.append(bench.race(label, data.records, contenders, min(3, bench.repeats)))
    return speed_table(
        "Converting CSV and Parquet", IN_NOTE, races, ours=OURS, peer=WRITER, also=[TUTORIAL], mean=8
    )


def frame_out(bench: Bench) -> Table:
    races = []
    for data in bench.workloads(["tiny", "tabular", "tokens", "embed"], 0.5) if not bench.file else ():
        settings = [choice for choice in tuned_settings(data) if "sparse" not in choice]
        peer = Contender(READER, partial(tf_frame, data), TENSORFLOW, settings)
        races.append(bench.race(data.name, data.records, [Contender(OURS, partial(read_frame, data)), peer]))
    return speed_table("Reading a DataFrame", OUT_NOTE, races, ours=OURS, peer=READER, worst=2)


def memory(bench: Bench) -> Table:
    races, peaks = [], {}
    for suffix, share in MEMORY_SHARES.items():
        [data] = bench.workloads(["tabular"], share)
        for times in (1, 10):
            table = bench.scratch / f"memory.{suffix}"
            jobs = {
                f"to_{suffix}": (data.paths * times, table),
                f"from_{suffix}": (table, bench.scratch / "memory"),
            }
            for name, paths in jobs.items():
                contender = Contender(OURS, partial(converting, name, *paths))
                races.append(bench.race(f"{name}, {times}x", data.records * times, [contender], 1))
                peaks.setdefault(name, []).append(races[-1].runs[OURS].peak)
    growth = max(median(ten) - median(one) for one, ten in peaks.values())
    return Table(
        "Memory while converting",
        MEMORY_NOTE,
        ["converter", "peak, MB", "peak on 10x the data, MB"],
        [[f"`{name}`", *map(megabytes, both)] for name, both in peaks.items()],
        f"the same (within {SLACK / 1e6:.0f} MB) on ten times the data",
        f"at most {max(0, growth) / 1e6:.0f} MB more on ten times the data",
        growth <= SLACK,
        races,
    )


def tables(bench: Bench) -> Iterator[Table]:
    yield table_in(bench)
    yield frame_out(bench)
    if meter.HAS_MEMORY and bench.names(["tabular"]):
        yield memory(bench)
