"""The dataset in Keras, `tf.function`, checkpoints, `tf.distribute` and on devices."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfrcodec as tfr
from tests.tf.helpers import ids, numbered
from tfrcodec.tf import dataset

TYPED = {
    "id": tfr.Fixed("int32"),
    "tokens": tfr.VarLen("int64"),
    "raw": tfr.Raw("uint8", (2,)),
    "tensor": tfr.Tensor("float64", (2,)),
    "image": tfr.Image((2, 2, 3)),
}


def write_typed(path, **options):
    pixels = np.zeros((2, 2, 3), "uint8")
    rows = [
        {"id": n, "tokens": [n] * (n % 3), "raw": [1, 2], "tensor": [1, 2], "image": pixels}
        for n in range(40)
    ]
    tfr.write(path, rows, TYPED, **options)


def test_keras_learns_from_one_line_and_knows_the_steps(path):
    points = np.random.default_rng(0).normal(size=(200, 2)).astype("float32")
    tfr.write(path, {"data": points, "label": points[:, 0] > points[:, 1]})
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy", metrics=["accuracy"])

    batches = dataset(path, batch_size=32, shuffle=True, label="label")
    history = model.fit(batches, epochs=10, shuffle=False, verbose=0)

    assert history.params["steps"] == 7
    assert history.history["accuracy"][-1] > 0.95


def test_label_and_columns_decide_what_an_element_is(path):
    tfr.write(path, {"a": [1], "b": [2], "y": [3], "z": [4]})

    def element(**options):
        return tf.nest.map_structure(
            lambda value: int(value[0]), next(iter(dataset(path, batch_size=1, **options)))
        )

    assert element(columns=["a"]) == {"a": 1}
    assert element(label="y") == ({"a": 1, "b": 2, "z": 4}, 3)
    assert element(label="y", columns=["a"]) == (1, 3)
    assert element(label=["y", "z"]) == ({"a": 1, "b": 2}, {"y": 3, "z": 4})
    assert element(label="y", columns=["b"], transform=lambda b, y: (b * 10, y)) == (20, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "ids"}, "Did you mean 'id'"),
        ({"label": "id"}, "no features beside"),
        ({"pad": {"tokens": 3}}, "pad names"),
        ({"pad": {"id": 3}}, "VarLen"),
        ({"resize": (2, 2)}, "Image"),
        ({"batch_size": 0}, "batch_size"),
        ({"epochs": -1}, "epochs"),
        ({"shard": (2, 2)}, "shard"),
        ({"device": "/gpu:99"}, "no device '/gpu:99'.*CPU:0"),
    ],
)
def test_a_wrong_option_is_refused_by_name(path, options, message):
    numbered(path, [1])
    with pytest.raises(ValueError, match=message):
        dataset(path, **{"batch_size": 2} | options)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_the_pipeline_is_a_graph_with_no_python_in_it(path, compression):
    write_typed(path, compression=compression)
    batches = dataset(path, TYPED, batch_size=8, shuffle=True)

    @tf.function
    def total():
        found = 0
        for batch in batches:
            found += tf.reduce_sum(batch["id"])
        return found

    assert total() == sum(range(40))
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=tf.data.experimental.to_variant(batches)).numpy()
    assert b"TFRecordDataset" in graph
    assert b"PyFunc" not in graph


def test_a_dataset_can_be_made_inside_a_tf_function(path):
    numbered(path, range(10), "gzip")
    assert (
        tf.function(lambda: dataset(path, batch_size=4).reduce(0, lambda n, b: n + tf.size(b["id"])))() == 10
    )


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("shuffle_bytes", [3000, 2**20])
def test_a_checkpoint_resumes_in_the_middle_of_an_epoch(tmp_path, compression, shuffle_bytes):
    write_typed(tmp_path / "data.tfrecord", shards=4, compression=compression)

    def start():
        options = {"shuffle": True, "seed": 3, "epochs": 3, "shuffle_bytes": shuffle_bytes}
        return iter(dataset(tmp_path / "data*", TYPED, batch_size=4, **options))

    running, resumed = start(), start()
    seen = ids(next(running) for _ in range(13))
    saved = tf.train.Checkpoint(batches=running).save(tmp_path / "checkpoint")
    tf.train.Checkpoint(batches=resumed).restore(saved).assert_consumed()

    rest = ids(resumed)
    assert rest == ids(running)
    assert sorted(seen + rest) == sorted(list(range(40)) * 3)


@pytest.mark.parametrize(("compression", "shuffle_bytes"), [(None, 1 << 20), (None, 1500), ("gzip", 1500)])
def test_a_checkpoint_from_any_step_gives_the_later_epochs_of_an_unbroken_run(
    tmp_path, compression, shuffle_bytes
):
    for number in range(11):
        numbered(tmp_path / f"{number}.tfrecord", [2 * number, 2 * number + 1], compression)

    def start():
        options = {"shuffle": True, "seed": 0, "epochs": 12, "shuffle_bytes": shuffle_bytes}
        return iter(dataset(tmp_path / "*.tfrecord", batch_size=8, **options))

    unbroken, running = ids(start()), start()
    seen = ids(next(running) for _ in range(4))
    for _ in range(6):  # each step of two epochs, whose last batch is short
        seen += ids([next(running)])
        saved = tf.train.Checkpoint(batches=running).save(tmp_path / "checkpoint")
        tf.train.Checkpoint(batches=(resumed := start())).restore(saved).assert_consumed()
        assert seen + ids(resumed) == unbroken


def test_logical_devices_and_mirrored_strategy(path):
    """Devices can be configured only before TensorFlow starts, so this takes a process of its own."""
    rows = [{"id": n, "tokens": [n] * (n % 3), "word": str(n), "words": ["a"] * (n % 2)} for n in range(10)]
    tfr.write(path, rows, compression="gzip")
    script = Path(__file__).with_name("two_devices.py")
    done = subprocess.run([sys.executable, "-P", script, path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.gpu
@pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="TensorFlow sees no GPU")
def test_batches_arrive_on_the_gpu(path):
    write_typed(path)
    batches = list(dataset(path, TYPED, batch_size=8, device="/gpu:0"))
    assert ids(batches) == list(range(40))
    # TensorFlow keeps int32 tensors in host memory, so "id" is left out.
    assert {batch[name].backing_device[-5:] for batch in batches for name in TYPED if name != "id"} == {
        "GPU:0"
    }
