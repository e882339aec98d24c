"""Placement, checked on a CPU split in two. test_training.py runs this on a file of ten records."""

import sys

import keras
import tensorflow as tf

from tfrcodec.tf import dataset

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
path = sys.argv[1]

placed = dataset(path, batch_size=4, device="/cpu:1")
assert len(placed) == 3
first, *others = placed
assert [n for batch in (first, *others) for n in batch["id"].numpy()] == list(range(10))
for batch in (first, *others):
    assert batch["id"].backing_device.endswith("CPU:1")
    assert batch["tokens"].backing_device.endswith("CPU:1")
assert first["tokens"].numpy().tolist() == [[0, 0], [1, 0], [2, 2], [0, 0]]
assert first["word"].numpy().tolist() == [b"0", b"1", b"2", b"3"]
assert first["words"].numpy().tolist() == [[b""], [b"a"], [b""], [b"a"]]

options = {"columns": ["tokens"], "label": "id", "batch_size": 4}
doubled = dataset(path, device="cpu:1", transform=lambda tokens, label: (tokens * 2, label), **options)
tokens, label = next(iter(doubled))
assert tokens.backing_device.endswith("CPU:1")
assert label.backing_device.endswith("CPU:1")
assert tokens.numpy().tolist() == [[0, 0], [2, 0], [4, 4], [0, 0]]

strategy = tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"])
batches = dataset(path, shuffle=True, seed=0, pad={"tokens": 2}, **options)
spread, epochs = strategy.experimental_distribute_dataset(batches), [[], []]
for seen in epochs:
    for _, labels in spread:
        parts = strategy.experimental_local_results(labels)
        assert [part.backing_device[-5:] for part in parts] == ["CPU:0", "CPU:1"]
        seen += [n for part in parts for n in part.numpy()]
    assert sorted(seen) == list(range(10))
assert epochs[0] != epochs[1]

with strategy.scope():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.005), "mse")
losses = model.fit(batches, epochs=5, shuffle=False, verbose=0).history["loss"]
assert losses[-1] < losses[0]
