"""`read_batches` beside a tuned tf.data pipeline."""

import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.columns import digest
from benchmarks.data import Data
from benchmarks.harness import OURS, TENSORFLOW, Bench, Contender, Job
from benchmarks.tables import Table, speed_table
from benchmarks.workloads import WORKLOADS

TUNED, IN_GRAPH = "tuned tf.data", "tf.data in a graph"
NOTE = """`read_batches` beside `TFRecordDataset`, batched before `parse_example`, with a parallel map and
prefetch on all cores. Both verify checksums. For each workload tf.data gets the fastest of several
settings: buffer size, automatic or fixed parallelism, ragged or sparse output, and files read in parallel.
Its pipeline and iterator are built before the clock starts, and its tensors are not converted to NumPy.
Long bytes values, such as images, stay in tfrcodec's read buffer until they are asked for; tf.data copies
each into a tensor.
Both hand each batch to a Python loop. That costs tf.data much on small batches, so those workloads also
show it consumed inside a `tf.function`."""


def read_batches(data: Data) -> Job:
    import tfrcodec as tfr
    from benchmarks.contenders import ours

    schema = ours.schema(data.features) if data.with_schema else None
    batches = partial(tfr.read_batches, data.paths, schema, batch_size=data.batch_size)
    return Job(
        lambda: deque(batches(), 0),
        lambda: digest(ours.neutral(batch, data.features) for batch in batches()),
    )


def tf_data(data: Data, in_graph: bool = False, **settings: Any) -> Job:
    from benchmarks.contenders import tensorflow

    dataset = tensorflow.tuned(data, **settings)
    # Making an iterator optimises the graph: a fixed cost that long runs do not feel, so it is not timed.
    ready = deque(maxlen=1)
    consume = partial(deque, maxlen=0)
    if in_graph:
        consume = tensorflow.graph_loop(iter(dataset))
    return Job(
        lambda: consume(ready[0]),
        lambda: digest(tensorflow.neutral(batch, data.features) for batch in dataset),
        before=lambda: ready.append(iter(dataset)),
    )


def tuned_settings(data: Data) -> list[dict[str, Any]]:
    """The settings worth trying for `contenders.tensorflow.tuned`."""
    small, cores = {"buffer_size": 256 << 10}, {"parallel_calls": os.cpu_count()}
    settings = [{}, cores, small | cores]
    if any(feature.size is None for feature in data.features.values()):
        settings.append(cores | {"sparse": True})
    if len(data.paths) > 1:
        settings.append(small | cores | {"parallel_files": 4})
    return settings


def tables(bench: Bench) -> Iterator[Table]:
    races = []
    for data in bench.workloads(WORKLOADS):
        contenders = [
            Contender(OURS, partial(read_batches, data)),
            Contender(TUNED, partial(tf_data, data), TENSORFLOW, tuned_settings(data)),
        ]
        if data.batch_size <= 32:
            contenders.append(
                Contender(IN_GRAPH, partial(tf_data, data, True), TENSORFLOW, tuned_settings(data))
            )
        races.append(bench.race(data.name, data.records, contenders))
    yield speed_table(
        "Reading batches", NOTE, races, ours=OURS, peer=TUNED, also=[IN_GRAPH], mean=3, worst=2, chart=TUNED
    )
