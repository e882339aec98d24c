"""`read_examples` beside the row readers of tfrecord-lite and tfrecord."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from benchmarks.columns import columns_of, digest
from benchmarks.data import Data
from benchmarks.harness import OURS, Bench, Contender, Job
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import KINDS

LITE, TFRECORD = "tfrecord-lite", "tfrecord"
NOTE = """`read_examples` with no schema, one dict for each record, beside `tfrecord-lite` (C++) and
`tfrecord`. Neither peer verifies checksums, and `tfrecord-lite` reads no SequenceExample. On a tenth of
each workload."""


def rows_job(data: Data, rows: Callable[[], Iterable[Mapping[str, Any]]]) -> Job:
    return Job(lambda: deque(rows(), 0), lambda: digest([columns_of(rows(), data.features)]))


def read_examples(data: Data) -> Job:
    import tfrcodec as tfr

    return rows_job(data, partial(tfr.read_examples, data.paths))


def lite_rows(data: Data) -> Job:
    import tfrecord_lite

    return rows_job(data, partial(tfrecord_lite.tf_record_iterator, data.paths[0]))


def tfrecord_rows(data: Data) -> Job:
    import tfrecord

    return rows_job(data, partial(tfrecord.example_loader, data.paths[0], None))


def tables(bench: Bench) -> Iterator[Table]:
    races = []
    for data in bench.workloads([*KINDS, "shuffled-keys"], share=0.1):
        if data.is_sequence or data.compression:
            continue
        contenders = [
            Contender(OURS, partial(read_examples, data)),
            Contender(LITE, partial(lite_rows, data), LITE),
        ]
        # The tfrecord package searches a list for every key, which takes minutes on wide records.
        if len(data.features) < 500:
            contenders.append(Contender(TFRECORD, partial(tfrecord_rows, data), TFRECORD))
        races.append(bench.race(data.name, data.records, contenders))
    yield speed_table("Reading rows", NOTE, races, ours=OURS, peer=LITE, also=[TFRECORD], mean=2, worst=1)
