"""PyTorch's own loaders, and ours."""

import copy
import json
import multiprocessing
import pickle
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import tfrcodec as tfr
from tests.dataset import data
from tfrcodec.dataset import handover
from tfrcodec.torch import BatchDataset, Loader, RaggedTensor, to_tensors

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "error:.*not writable")
SHUFFLED = {"batch_size": 16, "shuffle": True, "seed": 5}


def epochs(ds, count, **options):
    return [data.numbers(ds.batches(**SHUFFLED, start_epoch=epoch, **options)) for epoch in range(count)]


@pytest.mark.parametrize(
    ("workers", "method"), [(0, None), (1, None), (2, None), (3, None), (2, "spawn")], ids=str
)
def test_a_dataloader_over_two_gzip_files_gives_every_record_once(tmp_path, workers, method):
    data.write_even(tmp_path / "a.gz", range(10), compression="gzip")
    data.write_even(tmp_path / "b.gz", range(10, 20), compression="gzip")
    ds = tfr.Dataset(tmp_path)
    batches = list(DataLoader(ds, 9, shuffle=True, num_workers=workers, multiprocessing_context=method))
    assert sorted(data.flat(batches)) == list(range(20))
    assert all(torch.equal(batch["x"], batch["n"][:, None].expand(-1, 8) / 2) for batch in batches)
    assert data.flat(DataLoader(ds)) == list(range(20))


@pytest.mark.parametrize(("workers", "method"), [(0, None), (1, None), (3, None), (2, "spawn")], ids=str)
def test_the_batches_do_not_depend_on_the_workers_and_each_pass_is_a_new_epoch(ds, workers, method):
    options = {"num_workers": workers, "multiprocessing_context": method, "persistent_workers": workers > 1}
    loader = Loader(ds, **SHUFFLED, **options)
    assert len(loader) == 7
    assert [data.numbers(loader) for _ in range(3)] == epochs(ds, 3)
    loader.set_epoch(1)
    assert data.numbers(loader) == epochs(ds, 2)[1]


def test_set_epoch_reaches_persistent_workers(ds):
    dataset = BatchDataset(ds, **SHUFFLED)
    loader = DataLoader(dataset, batch_size=None, num_workers=2, persistent_workers=True)
    for epoch, expected in enumerate(epochs(ds, 3)):
        dataset.set_epoch(epoch)
        assert data.numbers(loader) == expected


@pytest.mark.parametrize("workers", [0, 2])
def test_columns_arrive_as_tensors_and_stay_as_they_were(path, workers):
    x = np.random.default_rng(0).random((300, 2000), np.float32)  # large enough to bypass the pipe
    tfr.write(path, [{"x": x[n], "ids": list(range(n % 4)), "name": f"{n}", "y": n} for n in range(300)])
    batches = list(Loader(path, batch_size=10, label="y", num_workers=workers))

    assert torch.equal(torch.cat([features["x"] for features, _ in batches]), torch.from_numpy(x))
    features, label = batches[1]
    assert (type(features), label.dtype, label.tolist()) == (dict, torch.int64, list(range(10, 20)))
    assert features["name"].tolist() == [b"%d" % n for n in range(10, 20)]
    assert isinstance(features["ids"], RaggedTensor)
    assert features["ids"].lengths.tolist() == [n % 4 for n in range(10, 20)]
    assert features["ids"].to("cpu").to_padded(-1)[:3].tolist() == [[0, 1, -1], [0, 1, 2], [-1, -1, -1]]
    features["x"] += 1


def test_ragged_columns_of_every_form_become_tensors():
    steps = tfr.Ragged(tfr.Ragged(np.arange(3), [0, 1, 3]), [0, 2, 2], [False, True], is_sequence=True)
    assert to_tensors(steps).to_padded(9).tolist() == [[[0, 9], [1, 2]], [[9, 9], [9, 9]]]
    assert to_tensors(steps).missing.tolist() == [False, True]
    shaped = tfr.Ragged(np.arange(4), [0, 2, 4], shapes=[[1, 2], [2, 1]])
    assert to_tensors(shaped).to_padded(9).tolist() == [[[0, 1], [9, 9]], [[2, 9], [3, 9]]]
    words = tfr.Ragged([b"a"], [0, 1])
    assert to_tensors({"words": words})["words"] is words


def in_worker(batch):
    batch["half"] = batch["x"].to(torch.bfloat16)
    batch["turned"] = batch["x"].T
    batch["learnt"] = batch["x"].clone().requires_grad_()
    return batch


def test_a_collate_function_runs_in_the_worker_and_may_add_any_tensor(path):
    (batch,) = Loader(data.write_even(path, range(4)), batch_size=4, num_workers=1, collate_fn=in_worker)
    assert (batch["half"].dtype, batch["half"].tolist()) == (torch.bfloat16, batch["x"].tolist())
    assert torch.equal(batch["turned"], batch["x"].T)
    assert batch["learnt"].requires_grad


def test_bfloat16_keeps_its_values(path):
    schema = {"x": tfr.Raw("bfloat16", (2,))}
    tfr.write(path, [{"x": [1.5, -2.0]}], schema)
    (batch,) = Loader(path, schema, batch_size=1)
    assert (batch["x"].dtype, batch["x"].tolist()) == (torch.bfloat16, [[1.5, -2.0]])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every batch goes through the pipe")
def test_a_handover_reuses_memory_only_once_its_batch_is_taken():
    arrays = [np.full(10_000, number) for number in range(3)]
    first, second = handover.pack(arrays[0], {}), handover.pack(arrays[1], {})
    taken = first[0](*first[1])
    with pytest.raises(pickle.UnpicklingError, match="taken"):
        first[0](*first[1])
    third = handover.pack(arrays[2], {})

    assert first[1][1] == third[1][1] != second[1][1]
    assert np.array_equal([taken, second[0](*second[1]), third[0](*third[1])], arrays)


def test_an_error_in_a_worker_reaches_the_caller(path):
    loader = Loader(data.write_even(path, range(50)), batch_size=10, num_workers=1)
    data.write_even(path, range(5))
    with pytest.raises(tfr.CorruptRecordError, match="changed since"):
        list(loader)


@pytest.mark.parametrize("seed", [5, None])
def test_a_loader_resumes_at_every_step_with_any_number_of_workers(ds, seed):
    options = SHUFFLED | {"seed": seed}
    loader, batches = Loader(ds, **options, num_workers=2), []
    states = [loader.state_dict()]
    for _ in range(2):
        for batch in loader:
            batches += data.numbers([batch])
            states.append(json.loads(json.dumps(loader.state_dict())))

    for step, state in enumerate(states):
        resumed = Loader(ds, **options, num_workers=step % 4)
        resumed.load_state_dict(state)
        assert resumed.state_dict() == state
        assert [batch for _ in range(resumed.epoch, 2) for batch in data.numbers(resumed)] == batches[step:]

        resumed, rest = Loader(ds, **options), []
        resumed.load_state_dict(state)
        for epoch in range(state["epoch"], 2):
            resumed.set_epoch(epoch)
            rest += data.numbers(resumed)
        assert rest == batches[step:]


def test_a_look_at_one_batch_loses_no_record_and_leaves_pytorchs_generator_alone(ds):
    loader, before = Loader(ds, **SHUFFLED), torch.get_rng_state()
    next(iter(loader))
    assert sorted(data.flat(loader)) == list(range(100))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("workers", [0, 2])
def test_statefuldataloader_resumes_at_every_step(ds, workers, caplog):
    def make():
        return StatefulDataLoader(BatchDataset(ds, **SHUFFLED), batch_size=None, num_workers=workers)

    expected = epochs(ds, 3)
    for step in range(8):
        loader = make()
        loader.dataset.set_epoch(1)
        assert data.numbers(islice(loader, step)) == expected[1][:step]
        resumed = make()
        resumed.load_state_dict(pickle.loads(pickle.dumps(loader.state_dict())))
        assert data.numbers(resumed) == expected[1][step:]
        resumed.dataset.set_epoch(2)
        assert data.numbers(resumed) == expected[2]
    assert "fast-forward" not in caplog.text


def test_bad_options_and_states_are_refused(ds):
    with pytest.raises(ValueError, match="needs a seed"):
        Loader(ds, batch_size=4, shuffle=True, shard=(0, 2))
    with pytest.raises(ValueError, match="drop_remainder"):
        Loader(ds, batch_size=4, drop_last=True)
    with pytest.raises(ValueError, match="has its schema"):
        Loader(ds, ds.schema, batch_size=4)
    with pytest.raises(tfr.TFRecordError, match="batch_size is 5 in the state, and 4 here"):
        Loader(ds, batch_size=4).load_state_dict(Loader(ds, batch_size=5).state_dict())


def test_ranks_that_would_not_keep_step_are_warned_and_a_spawned_worker_knows_its_rank(ds, monkeypatch):
    dataset = BatchDataset(ds, batch_size=11)
    with monkeypatch.context() as patch:
        patch.setattr("tfrcodec.torch._rank_and_count", lambda: (1, 3))
        with pytest.warns(UserWarning, match="drop_remainder"):
            iter(dataset)
        sent = pickle.dumps(dataset)
    assert data.flat(pickle.loads(sent)) == list(range(1, 100, 3))


RANK = """
import json, sys, torch
from tfrcodec.torch import Loader
path, meeting, rank = sys.argv[1:]
loader = Loader(path, batch_size=16, shuffle=True, seed=5, drop_remainder=True, num_workers=2)
torch.distributed.init_process_group("gloo", init_method=meeting, rank=int(rank), world_size=2)
batches = []
for batch in loader:
    torch.distributed.barrier()
    batches.append(batch["n"].tolist())
torch.distributed.destroy_process_group()
print(json.dumps(batches))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_ranks_split_the_records_by_themselves(ds, path, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, "-c", RANK, path, (tmp_path / "meeting").as_uri()]
    ranks = [subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE) for rank in range(2)]
    for rank, process in enumerate(ranks):
        assert [json.loads(process.communicate()[0])] == epochs(ds, 1, shard=(rank, 2), drop_remainder=True)


def test_the_example_resumes_to_the_same_weights():
    example = Path(__file__).parents[2] / "examples" / "pytorch_resume.py"
    output = subprocess.run([sys.executable, example], check=True, capture_output=True, text=True).stdout
    assert "resumed at epoch 1, step 37" in output
    assert "same weights" in output


def test_a_worker_that_begins_after_the_epoch_was_set_anew_stays_in_its_own_pass(ds):
    context = multiprocessing.get_context("fork")
    was_set = context.Event()
    dataset = BatchDataset(ds, batch_size=8, shuffle=True, seed=0)
    options = {"multiprocessing_context": context, "worker_init_fn": lambda worker: worker and was_set.wait()}
    running = iter(DataLoader(dataset, batch_size=None, num_workers=2, **options))
    first = next(running)
    dataset.set_epoch(1)
    was_set.set()
    assert data.numbers([first, *running]) == data.numbers(ds.batches(8, shuffle=True, seed=0))


def test_set_epoch_reaches_the_lasting_workers_of_a_copied_dataset(ds):
    dataset = copy.deepcopy(BatchDataset(ds, batch_size=8, shuffle=True, seed=0))
    loader = DataLoader(dataset, batch_size=None, num_workers=1, persistent_workers=True)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        assert data.numbers(loader) == data.numbers(ds.batches(8, shuffle=True, seed=0, start_epoch=epoch))
