"""`tfrcodec.tf.dataset` beside tf.data by hand, and both of our ways to feed Keras."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.columns import digest
from benchmarks.data import Data
from benchmarks.harness import TENSORFLOW, Bench, Contender, Job
from benchmarks.suites.read import TUNED, tf_data, tuned_settings
from benchmarks.tables import Race, Table, speed_table
from benchmarks.workloads import CORE, WORKLOADS

BRIDGE, TUTORIAL, NUMPY = "tfrcodec.tf.dataset", "tutorial tf.data", "Dataset.batches"
TUNED_NOTE = """`tfrcodec.tf.dataset` with its defaults, beside the tuned pipeline of "Reading batches" at its
best settings. Both are built before the clock starts, so the bridge's first look at the files is untimed."""
TUTORIAL_NOTE = "The bridge beside `TFRecordDataset`, `parse_single_example` and then `batch`."
KERAS_NOTE = """One shuffled epoch of `model.fit` on one dense layer, so that feeding is most of the work:
our NumPy batches beside the bridge. A speed-up under 1x means that the bridge is the faster."""
# The feature that the model takes, with its spec where it is raw, and the batch size.
KERAS_WORKLOADS = {"tiny": ("data", 256), "cifar": ("image", 128), "embed": ("embedding", 256)}
SLOW_RECORDS = 32_000  # at most, where a contender takes long over each


def iterating(dataset: Any, data: Data) -> Job:
    from benchmarks.contenders import tensorflow

    ready = deque(maxlen=1)
    return Job(
        lambda: deque(ready[0], 0),
        lambda: digest(tensorflow.neutral(batch, data.features) for batch in dataset),
        before=lambda: ready.append(iter(dataset)),
    )


def bridge(data: Data) -> Job:
    import tfrcodec.tf
    from benchmarks.contenders import ours

    return iterating(
        tfrcodec.tf.dataset(data.paths, ours.schema(data.features), batch_size=data.batch_size), data
    )


def tutorial(data: Data) -> Job:
    import tensorflow as tf

    from benchmarks.contenders import tensorflow

    spec = {name: tensorflow._spec(feature, sparse=True) for name, feature in data.features.items()}
    records = tf.data.TFRecordDataset(data.paths, tensorflow.compression_type(data.compression))
    parsed = records.map(lambda record: tf.io.parse_single_example(record, spec))
    return iterating(parsed.batch(data.batch_size), data)


def fitting(data: Data, through_bridge: bool) -> Job:
    import keras

    import tfrcodec as tfr
    import tfrcodec.tf
    from benchmarks.contenders import ours

    (name, batch_size), label = KERAS_WORKLOADS[data.name], "id" if data.name == "embed" else "label"
    schema = ours.schema(data.features) | ({name: tfr.Raw("uint8", (3072,))} if name == "image" else {})
    options = {"batch_size": batch_size, "shuffle": True, "seed": 0, "label": label}
    if through_bridge:
        dataset = tfrcodec.tf.dataset(data.paths, schema, **options)

        def batches() -> Any:
            return dataset
    else:
        batches = partial(tfr.Dataset(data.paths, schema).batches, **options)

    def totals() -> list[int]:
        """The two shuffle differently, so they are compared by sums that no order changes."""
        sums = [[np.asarray(part).view("uint8").sum(dtype="int64") for part in batch] for batch in batches()]
        return np.sum(sums, axis=0).tolist()

    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.0), "mae")
    steps = -(-data.records // batch_size)

    def fit() -> None:
        model.fit(batches(), steps_per_epoch=steps, shuffle=False, verbose=0)

    fit()  # builds and traces the model
    return Job(fit, totals)


def shortened(bench: Bench, names: Iterable[str]) -> Iterator[Data]:
    for name in bench.names(names):
        yield bench.data(name, max(10, round(min(WORKLOADS[name].records, SLOW_RECORDS) * bench.scale)))


def tables(bench: Bench) -> Iterator[Table]:
    def race(data: Data, peer: Contender, repeats: int | None = None) -> Race:
        ours = Contender(BRIDGE, partial(bridge, data), TENSORFLOW)
        return bench.race(data.name, data.records, [ours, peer], repeats)

    races = [
        race(data, Contender(TUNED, partial(tf_data, data), TENSORFLOW, tuned_settings(data)))
        for data in bench.workloads([*CORE, "tabular-gzip"], share=0.5)
    ]
    yield speed_table("The TensorFlow bridge", TUNED_NOTE, races, ours=BRIDGE, peer=TUNED, mean=0.95)

    races = [
        race(data, Contender(TUTORIAL, partial(tutorial, data), TENSORFLOW), min(3, bench.repeats))
        for data in shortened(bench, CORE)
    ]
    yield speed_table(
        "The bridge beside the tutorial", TUTORIAL_NOTE, races, ours=BRIDGE, peer=TUTORIAL, mean=8
    )

    races = []
    for data in shortened(bench, KERAS_WORKLOADS):
        ways = [Contender(way, partial(fitting, data, way == BRIDGE), TENSORFLOW) for way in (NUMPY, BRIDGE)]
        races.append(bench.race(data.name, data.records, ways))
    yield speed_table("Feeding Keras", KERAS_NOTE, races, ours=NUMPY, peer=BRIDGE)
