import os
import subprocess
import sys

import grain
import pytest
from absl import flags

import tfrcodec as tfr
from tests.dataset import data


def test_grain_shuffles_batches_and_resumes(path):
    def pipeline():
        source = grain.MapDataset.source(tfr.Dataset(data.write_even(path, range(100))))
        return iter(source.shuffle(seed=0).batch(10).to_iter_dataset())

    batches = pipeline()
    first, state = next(batches), batches.get_state()
    rest = data.flat(batches)
    assert first["x"].shape == (10, 8)
    assert sorted(data.flat([first]) + rest) == list(range(100))
    resumed = pipeline()
    resumed.set_state(state)
    assert data.flat(resumed) == rest


def test_grains_worker_processes_read_a_compressed_file_and_accept_a_checkpoint(path):
    flags.FLAGS.mark_as_parsed()  # Grain's workers ask for flags
    data.write_even(path, range(20), compression="gzip")

    def rows():
        sampler = grain.samplers.IndexSampler(20, num_epochs=1, shard_options=grain.sharding.NoSharding())
        return iter(grain.DataLoader(data_source=tfr.Dataset(path), sampler=sampler, worker_count=1))

    first, resumed = rows(), rows()
    assert next(first)["n"] == 0
    resumed.set_state(first.get_state())
    assert [row["n"] for row in resumed] == [row["n"] for row in first] == list(range(1, 20))


FIT = """
import sys, keras, numpy as np, tfrcodec as tfr
x = np.random.default_rng(0).normal(size=(500, 2)).astype("float32")
tfr.write(sys.argv[1], {"x": x, "y": (x[:, 0] > x[:, 1]).astype(int)})
ds = tfr.Dataset(sys.argv[1])
keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy", metrics=["accuracy"])
batches = ds.batches(32, shuffle=True, seed=0, epochs=None, label="y")
model.fit(batches, steps_per_epoch=batches.steps_per_epoch, epochs=3, shuffle=False, verbose=0)
assert int(model.optimizer.iterations) == 48
assert model.evaluate(ds.batches(32, label="y"), verbose=0)[1] > 0.95
assert len(model.predict(ds.batches(32, label="y"), verbose=0)) == 500

model.fit(ds.batches(50, epochs=2, label="y"), steps_per_epoch=10, epochs=2, shuffle=False, verbose=0)
assert int(model.optimizer.iterations) == 68
try:
    model.fit(ds.batches(50, label="y"), epochs=2, shuffle=False, verbose=0)
    sys.exit("a second epoch ran on a used-up iterator")
except Exception as error:
    assert "cannot restart" in str(error)

if keras.backend.backend() == "torch":
    from tfrcodec.torch import Loader
    loader = Loader(ds, batch_size=50, shuffle=True, label="y")
    before = int(model.optimizer.iterations)
    in_order = Loader(ds, batch_size=50, label="y")
    model.fit(loader, validation_data=in_order, epochs=2, shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == before + 20
"""


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
def test_keras_fits_from_our_batches(path, backend):
    subprocess.run([sys.executable, "-c", FIT, path], check=True, env=os.environ | {"KERAS_BACKEND": backend})
