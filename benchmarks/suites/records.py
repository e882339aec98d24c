"""`read_records` and `count` beside TensorFlow's raw record iterator."""

import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import CORE

PEER = "tf_record_iterator"
NOTE = "`read_records` beside `tf.compat.v1.io.tf_record_iterator`. Both verify checksums and yield `bytes`."
COUNT_NOTE = "`count` beside counting what the same iterator yields."


def _payloads(data: Data, library: str) -> Callable[[], Iterable[bytes]]:
    if library == OURS:
        import tfrcodec as tfr

        return partial(tfr.read_records, data.paths)
    from benchmarks.contenders import tensorflow

    return lambda: chain.from_iterable(tensorflow.raw_records(data))


def read_records(data: Data, library: str) -> Job:
    payloads = _payloads(data, library)
    return Job(lambda: deque(payloads(), 0), lambda: hash(tuple(map(zlib.crc32, payloads()))))


def count(data: Data) -> Job:
    import tfrcodec as tfr

    return Job(partial(tfr.count, data.paths), partial(tfr.count, data.paths))


def tf_count(data: Data) -> Job:
    payloads = _payloads(data, TENSORFLOW)

    def run() -> int:
        return sum(1 for _ in payloads())

    return Job(run, run)


def tables(bench: Bench) -> Iterator[Table]:
    reads, counts = [], []
    for data in bench.workloads([*CORE, "tabular-gzip", "small-files"]):
        ours = Contender(OURS, partial(read_records, data, OURS))
        peer = Contender(PEER, partial(read_records, data, TENSORFLOW), TENSORFLOW)
        reads.append(bench.race(data.name, data.records, [ours, peer]))
        ours, peer = (
            Contender(OURS, partial(count, data)),
            Contender(PEER, partial(tf_count, data), TENSORFLOW),
        )
        counts.append(bench.race(data.name, data.records, [ours, peer]))
    yield speed_table("Reading raw records", NOTE, reads, ours=OURS, peer=PEER, worst=2)
    yield speed_table("Counting records", COUNT_NOTE, counts, ours=OURS, peer=PEER, worst=2)
