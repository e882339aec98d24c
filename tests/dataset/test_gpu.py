"""Batches on their way to a real GPU."""

import numpy as np
import pytest

import tfrcodec as tfr

pytestmark = pytest.mark.gpu
SHUFFLED = {"batch_size": 64, "shuffle": True, "seed": 0}
SCHEMA = {"x": tfr.Fixed("float32", (16, 16)), "n": tfr.Fixed("int32"), "ids": tfr.VarLen("int32")}


@pytest.fixture
def x():
    return np.random.default_rng(0).random((1000, 16, 16), np.float32)


@pytest.fixture
def ds(tmp_path, x):
    rows = ({"x": x[n], "n": n, "ids": [n] * (n % 4)} for n in range(len(x)))
    tfr.write(tmp_path / "data.tfrecord", rows, SCHEMA)
    return tfr.Dataset(tmp_path / "data.tfrecord", SCHEMA)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    return torch


@pytest.mark.parametrize(("workers", "method"), [(0, None), (2, "fork"), (2, "spawn")])
def test_a_loader_pins_its_batches_and_they_reach_the_gpu_unchanged(torch, ds, x, workers, method):
    from tfrcodec.torch import Loader

    options = {"num_workers": workers, "multiprocessing_context": method, "pin_memory": True}
    copies = []
    for features, n in Loader(ds, **SHUFFLED, label="n", **options):
        ids = features["ids"]
        assert all(tensor.is_pinned() for tensor in (features["x"], n, ids.values, ids.offsets, ids.missing))
        copies.append([part.to("cuda", non_blocking=True) for part in (features["x"], n, ids)])
    torch.cuda.synchronize()

    order = torch.cat([n for _, n, _ in copies]).tolist()
    assert sorted(order) == list(range(1000))
    assert torch.equal(torch.cat([pixels for pixels, _, _ in copies]), torch.from_numpy(x[order]).cuda())
    padded = torch.cat([ids.to_padded(-1, length=3) for _, _, ids in copies])
    assert padded.is_cuda
    assert padded.tolist() == [[n] * (n % 4) + [-1] * (3 - n % 4) for n in order]


def test_a_plain_dataloader_pins_rows_too(torch, ds, tmp_path, x):
    rows = tfr.Dataset(tmp_path / "data.tfrecord", SCHEMA, columns=["x"])
    batches = list(torch.utils.data.DataLoader(rows, 100, num_workers=2, pin_memory=True))
    assert all(batch["x"].is_pinned() for batch in batches)
    assert np.array_equal(torch.cat([batch["x"].cuda() for batch in batches]).cpu().numpy(), x)


def test_batches_feed_a_compiled_jax_step_on_the_gpu(ds, x, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX sees no GPU")

    @jax.jit
    def store(table, counts, batch):
        present = (batch["ids"] >= 0).sum(axis=1)
        return table.at[batch["n"]].add(batch["x"]), counts.at[batch["n"]].add(present)

    table, counts = jax.numpy.zeros(x.shape), jax.numpy.zeros(len(x), "int32")
    for batch in ds.batches(**SHUFFLED):
        on_device = jax.device_put(batch | {"ids": batch["ids"].to_padded(-1, length=3)})
        assert {device.platform for device in on_device["x"].devices()} == {"gpu"}
        table, counts = store(table, counts, on_device)

    assert np.array_equal(table, x)
    assert np.array_equal(counts, np.arange(1000) % 4)
