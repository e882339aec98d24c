"""`write` from columns beside TensorFlow's best writer: plain, gzip, and gzip with ISA-L."""

import gzip
import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.columns import rows_of
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import KINDS

PEER = "TensorFlow"
ISAL = "tfrcodec with ISA-L"
PACKED = "tfrcodec, bytes packed"
NOTE = """`write` from columns beside `tf.io.TFRecordWriter` fed by one message that is filled in place,
from arrays or from lists, whichever is faster. Both start from the same NumPy arrays and lists of bytes. The
extra column shows tfrcodec given a `BytesColumn`, as its readers and Arrow give, in place of each list. Our
time includes an fsync and an atomic rename; TensorFlow does neither, and is not made to sort its keys. On a
quarter of each workload."""
GZIP_NOTE = """The same, gzipped, on a tenth of each workload. By default our bytes equal TensorFlow's, so
both are bound by the same deflate."""
ISAL_NOTE = "The same with `fast_deflate=True`. The records are the same; the file is different, and larger."


def writing_job(
    path: Path, write: Callable[[], object], write_sorted: Callable[[], object] | None = None
) -> Job:
    """A job that writes a new file each time. Writers agree when their files do, once inflated."""

    def content() -> str:
        (write_sorted or write)()
        stored = path.read_bytes()
        return hashlib.sha256(gzip.decompress(stored) if path.suffix == ".gz" else stored).hexdigest()

    return Job(write, content, before=partial(path.unlink, missing_ok=True))


def write_columns(data: Data, path: Path, fast_deflate: bool = False, packed: bool = False) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    columns = data.columns()
    write = partial(tfr.write, path, schema=ours.writing_schema(data), fast_deflate=fast_deflate)
    if packed:
        return writing_job(path, partial(write, ours.native(columns, packed=True)))
    # A Ragged packs the list that it is given, so making one is part of the timed work.
    return writing_job(path, lambda: write(ours.native(columns)))


def tf_writer(data: Data, path: Path, from_rows: bool = False, via_lists: bool = True) -> Job:
    from benchmarks.contenders import tensorflow

    if from_rows:
        encode = partial(tensorflow.encode_rows, rows_of(data.columns()), data.features)
    else:
        encode = partial(tensorflow.encode_columns, data.columns())

    def write(deterministic: bool = False) -> None:
        tensorflow.write(path, encode(deterministic, via_lists), "gzip" if path.suffix == ".gz" else None)

    return writing_job(path, write, partial(write, deterministic=True))


def best_writer(data: Data, path: Path, from_rows: bool = False) -> Contender:
    has_arrays = any(not feature.is_scalar and feature.kind != "bytes" for feature in data.features.values())
    settings = [{"via_lists": True}, {"via_lists": False}] if has_arrays else [{}]
    return Contender(PEER, partial(tf_writer, data, path, from_rows), TENSORFLOW, settings)


def tables(bench: Bench) -> Iterator[Table]:
    folder, races = bench.scratch, []
    for data in bench.workloads(KINDS, share=0.25):
        contenders = [
            Contender(OURS, partial(write_columns, data, folder / "ours")),
            best_writer(data, folder / "peer"),
        ]
        if any(feature.kind == "bytes" for feature in data.features.values()):
            contenders.append(Contender(PACKED, partial(write_columns, data, folder / "packed", packed=True)))
        races.append(bench.race(data.name, data.records, contenders))
    yield speed_table(
        "Writing columns",
        NOTE,
        races,
        ours=OURS,
        peer=PEER,
        also=[PACKED],
        mean=8,
        worst=2,
        chart="TensorFlow's best writer",
    )

    races = []
    for data in bench.workloads(["tabular", "tokens"], share=0.1):
        contenders = [
            Contender(OURS, partial(write_columns, data, folder / "ours.gz")),
            Contender(ISAL, partial(write_columns, data, folder / "isal.gz", fast_deflate=True)),
            best_writer(data, folder / "peer.gz"),
        ]
        races.append(bench.race(f"{data.name}, gzip", data.records, contenders))
    yield speed_table("Writing gzip", GZIP_NOTE, races, ours=OURS, peer=PEER, worst=1)
    yield speed_table("Writing gzip with ISA-L", ISAL_NOTE, races, ours=ISAL, peer=PEER, mean=8, worst=2)
