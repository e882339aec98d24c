"""`Dataset`: an exact shuffle beside tf.data's buffer, from a warm and a cold cache, and single rows."""

import os
import pickle
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.columns import Columns, columns_of, digest
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.suites.read import TUNED, tuned_settings
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import CORE

BATCH, BUFFER, ROWS = 256, 10_000, 2_000
AUTOTUNE = -1  # tf.data's own constant, which would need its import here
GRAIN, IN_ORDER = "Grain", "tfrcodec in file order"
SHUFFLE_NOTE = f"""One epoch of `Dataset.batches({BATCH}, shuffle=True)`, in which any record can come at any
place, beside the tuned tf.data pipeline with a shuffle buffer of {BUFFER:,} records. The Dataset is opened,
and tf.data's iterator built, before the clock starts."""
COLD_NOTE = """The same, with the files dropped from the page cache before each run, and with `read_batches`
to show what the disk gives in order. Data of this size is fetched from the disk only once in an epoch.
For data larger than memory, see [slow storage](training.md#slow-storage)."""
ROW_NOTE = """`ds[i]` at random places, beside Grain's `ArrayRecordDataSource` with protobuf making an array
of each feature. The ArrayRecord file is uncompressed, with one record in a group: its fastest form here."""


def unordered_digest(batches: Iterable[Columns]) -> dict[str, int]:
    """Sums over each feature's values, the same in whatever order the records come."""
    sums: Counter[str] = Counter()
    for batch in batches:
        for name, column in batch.items():
            if column.feature.kind == "bytes":
                sums[name] += sum(map(zlib.crc32, column.values))
            else:
                words = np.ascontiguousarray(column.values, column.feature.kind).view(np.uint32)
                sums[name] += int(words.sum(dtype=np.uint64))
            sums[f"{name} count"] += len(column.values)
    return dict(sums)


def open_dataset(data: Data) -> Any:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    return tfr.Dataset(data.paths, ours.schema(data.features))


def evict(data: Data) -> None:
    for path in data.paths:
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def shuffling(data: Data, cold: bool) -> Job:
    from benchmarks.contenders import ours

    saved = pickle.dumps(open_dataset(data))
    opened = pickle.loads(saved)

    def batches() -> Any:
        # Cached pages cannot be dropped while a Dataset has them mapped, so a cold run gets its own.
        return (pickle.loads(saved) if cold else opened).batches(BATCH, shuffle=True)

    return Job(
        lambda: deque(batches(), 0),
        lambda: unordered_digest(ours.neutral(batch, data.features) for batch in batches()),
        partial(evict, data) if cold else lambda: None,
    )


def in_order(data: Data) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    batches = partial(tfr.read_batches, data.paths, ours.schema(data.features), batch_size=BATCH)
    return Job(
        lambda: deque(batches(), 0),
        lambda: unordered_digest(ours.neutral(batch, data.features) for batch in batches()),
        partial(evict, data),
    )


def tf_shuffling(
    data: Data, cold: bool, parallel_calls: int = AUTOTUNE, sparse: bool = False, **reading: int
) -> Job:
    from benchmarks.contenders import tensorflow

    payloads = tensorflow.records(data, **reading).shuffle(BUFFER).batch(BATCH)
    parsed = payloads.map(lambda batch: tensorflow.parse(batch, data.features, sparse), parallel_calls)
    dataset, ready = parsed.prefetch(AUTOTUNE), deque(maxlen=1)

    def before() -> None:
        ready.append(iter(dataset))
        if cold:
            evict(data)

    return Job(
        lambda: deque(ready[0], 0),
        lambda: unordered_digest(tensorflow.neutral(batch, data.features) for batch in dataset),
        before,
    )


def row_job(data: Data, row: Any, neutral: Any = dict) -> Job:
    places = np.random.default_rng(0).integers(0, data.records, ROWS).tolist()
    return Job(
        lambda: deque(map(row, places), 0),
        lambda: digest([columns_of((neutral(row(place)) for place in places), data.features)]),
    )


def our_rows(data: Data) -> Job:
    def as_lists(row: dict[str, Any]) -> dict[str, Any]:
        return {name: [cell] if isinstance(cell, np.generic) else cell for name, cell in row.items()}

    return row_job(data, open_dataset(data).__getitem__, as_lists)


def grain_rows(data: Data, path: Path) -> Job:
    import grain
    from array_record.python.array_record_module import ArrayRecordWriter

    from benchmarks.contenders import tensorflow

    writer = ArrayRecordWriter(str(path), "group_size:1,uncompressed")
    for records in tensorflow.raw_records(data):
        deque(map(writer.write, records), 0)
    writer.close()
    source = grain.sources.ArrayRecordDataSource(str(path))
    return row_job(data, lambda place: tensorflow.decode_example(source[place]))


def tables(bench: Bench) -> Iterator[Table]:
    warm, cold, rows = [], [], []
    for data in bench.workloads(CORE):
        peer = Contender(TUNED, partial(tf_shuffling, data, False), TENSORFLOW, tuned_settings(data))
        warm.append(
            bench.race(data.name, data.records, [Contender(OURS, partial(shuffling, data, False)), peer])
        )
        if hasattr(os, "posix_fadvise"):
            best = [warm[-1].runs[TUNED].settings]
            contenders = [
                Contender(OURS, partial(shuffling, data, True)),
                replace(peer, prepare=partial(tf_shuffling, data, True), settings=best),
                Contender(IN_ORDER, partial(in_order, data)),
            ]
            cold.append(bench.race(data.name, data.records, contenders, min(3, bench.repeats)))
    yield speed_table("Shuffled batches", SHUFFLE_NOTE, warm, ours=OURS, peer=TUNED, mean=2)
    yield speed_table("Shuffled batches, cold cache", COLD_NOTE, cold, ours=OURS, peer=TUNED, also=[IN_ORDER])

    for data in bench.workloads(CORE, share=0.1):
        if not data.is_sequence:
            peer = Contender(
                GRAIN, partial(grain_rows, data, bench.scratch / "rows.array_record"), TENSORFLOW
            )
            rows.append(bench.race(data.name, ROWS, [Contender(OURS, partial(our_rows, data)), peer]))
    yield speed_table("One row by its number", ROW_NOTE, rows, ours=OURS, peer=GRAIN, worst=1)
