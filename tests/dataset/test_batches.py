"""The shuffle, shards and resuming."""

import hashlib
import json
import os
import pickle
from collections import Counter
from itertools import islice, permutations

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tfrcodec as tfr
from tests.core import wire
from tests.dataset import data
from tfrcodec.dataset.order import shuffled
from tfrcodec.dataset.records import Records


def test_unshuffled_batches_are_in_file_order_and_end_with_each_epoch(ds):
    epoch = [list(range(start, min(start + 30, 100))) for start in range(0, 100, 30)]
    assert data.numbers(ds.batches(30, epochs=2)) == epoch * 2
    assert data.numbers(ds.batches(30, drop_remainder=True)) == epoch[:3]
    assert data.numbers(islice(ds.batches(30, epochs=None), 40)) == epoch * 10
    assert data.numbers(ds.batches(10**30)) == [list(range(100))]


def test_every_epoch_has_each_record_once_in_a_new_order(ds, each_way_to_read):
    batches = list(ds.batches(7, shuffle=True, seed=1, epochs=3))
    for batch in batches:
        data.check_columns(batch, data.flat([batch]))
    epochs = np.reshape(data.flat(batches), (3, 100)).tolist()
    assert all(sorted(epoch) == list(range(100)) for epoch in epochs)
    assert len({*map(tuple, epochs), tuple(range(100))}) == 4
    assert data.flat(ds.batches(9, shuffle=True, seed=np.int64(1), start_epoch=2, workers=3)) == epochs[2]
    assert data.flat(ds.batches(7, shuffle=True, seed=2)) not in epochs
    assert data.flat(ds.batches(7, shuffle=True)) != data.flat(ds.batches(7, shuffle=True))


def model_order(records, seed, epoch, places):
    """Version 1's order in plain integers, which no NumPy release can change."""

    def randoms(count):
        stream = hashlib.shake_128(f"tfrcodec shuffle {seed} {epoch}".encode()).digest(8 * count)
        return [int.from_bytes(stream[at : at + 8], "little") // 2 for at in range(0, len(stream), 8)]

    if records <= 2**14:
        order = sorted(range(records), key=randoms(records).__getitem__)
        return [order[place] for place in places]
    width = 2 ** (records.bit_length() // 2)
    height = -(-records // width)
    numbers = randoms(3 * (height + width))

    def walk(place):
        row, column = divmod(place, width)
        for start in range(0, len(numbers), height + width):
            column ^= numbers[start + row] % width
            row = (row + numbers[start + height + column]) % height
        place = row * width + column
        return place if place < records else walk(place)

    return list(map(walk, places))


@pytest.mark.parametrize("records", [100, 2**14, 2**14 + 1, 1_000_003, 5 * 10**9])
def test_the_order_for_a_seed_is_pinned(records):
    places = np.linspace(0, records - 1, 100).astype(np.int64)
    assert shuffled(places, records, 42, 3).tolist() == model_order(records, 42, 3, places.tolist())


def test_batches_follow_the_pinned_order(ds):
    assert data.flat(ds.batches(8, shuffle=True, seed=-5, start_epoch=1)) == model_order(
        100, -5, 1, range(100)
    )


@given(st.integers(1, 200_000), st.integers())
def test_a_shuffle_of_any_size_is_a_permutation(records, seed):
    everything = np.arange(records)
    assert np.array_equal(np.sort(shuffled(everything, records, seed, 0)), everything)


def test_every_order_of_a_few_records_is_about_as_likely():
    seen = Counter(tuple(shuffled(np.arange(4), 4, seed, 0).tolist()) for seed in range(4800))
    assert set(seen) == set(permutations(range(4)))
    assert sum((count - 200) ** 2 / 200 for count in seen.values()) < 49.7  # chi-squared(23) at p = 0.001


@pytest.mark.parametrize("lag", [1, 2, 256, 512, 1000])
def test_a_large_shuffle_keeps_no_trace_of_the_file_order(lag):
    records = 200_000
    order = shuffled(np.arange(records), records, 0, 0)
    for first, second in [(np.arange(records), order), (order[:-lag], order[lag:])]:
        for cell in (lambda numbers: numbers * 10 // records, lambda numbers: numbers % 10):
            counts = np.bincount(cell(first) * 10 + cell(second))
            assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 126.1  # chi-squared(81), p = 0.001


def test_shards_have_no_overlap_and_no_gap_and_can_keep_step(ds):
    @settings(max_examples=25)
    @given(st.integers(1, 12), st.integers(1, 40), st.booleans())
    @example(130, 1, True)
    def check(count, size, shuffle):
        def shards(**options):
            options |= {"shuffle": shuffle, "seed": 3}
            return [ds.batches(size, shard=(index, count), **options) for index in range(count)]

        assert sorted(number for shard in shards() for number in data.flat(shard)) == list(range(100))
        even = [data.numbers(shard) for shard in shards(drop_remainder=True)]
        assert {len(shard) for shard in even} == {100 // (count * size)}
        assert len({number for shard in even for batch in shard for number in batch}) == 100 - 100 % (
            count * size
        )
        assert all(shard.steps_per_epoch == len(list(shard)) for shard in shards())

    check()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": True, "shard": (0, 2)}, "needs a seed"),
        ({"shard": (2, 2)}, "shard must be"),
        ({"shard": 2}, "shard must be"),
        ({"batch_size": 0}, "batch_size"),
        ({"epochs": 1.5}, "epochs"),
        ({"start_epoch": -1}, "start_epoch"),
        ({"workers": 0}, "workers"),
        ({"shuffle": True, "seed": 0.5}, "seed"),
        ({"label": "nmae"}, "Did you mean 'name'"),
        ({"batch_size": 101, "drop_remainder": True, "epochs": None}, "no batch"),
    ],
)
def test_bad_options_are_refused_at_the_call(ds, options, message):
    with pytest.raises(ValueError, match=message):
        ds.batches(**{"batch_size": 4} | options)


def test_a_label_is_split_off_and_a_lone_feature_is_bare(ds, path):
    features, label = next(ds.batches(3, label="n"))
    assert (sorted(features), label.tolist()) == (["ids", "name"], [0, 1, 2])
    feature, label = next(tfr.Dataset(path, columns=["n", "name"]).batches(2, label="n"))
    assert (feature.tolist(), label.tolist()) == ([b"0", b"x1"], [0, 1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shuffle": True},
        {"shuffle": True, "seed": 9, "shard": (1, 3), "start_epoch": 4},
        {"shuffle": True, "seed": 9, "drop_remainder": True},
    ],
)
def test_restoring_at_every_step_continues_with_the_next_batch(ds, path, options):
    original = ds.batches(12, epochs=3, **options)
    states, batches = [json.dumps(original.state_dict())], []
    for batch in original:
        batches += data.numbers([batch])
        states.append(json.dumps(original.state_dict()))
    assert max(map(len, states)) < 300

    for step, state in enumerate(states):
        for resumed in (tfr.Dataset(path).batches(12, epochs=3, **options), original):
            resumed.load_state_dict(json.loads(state))
            assert json.dumps(resumed.state_dict()) == state
            assert (
                resumed.epoch - options.get("start_epoch", 0)
            ) * resumed.steps_per_epoch + resumed.step == step
            assert data.numbers(resumed) == batches[step:]


def test_resuming_reads_only_the_next_batch(ds, monkeypatch):
    batches = ds.batches(10, shuffle=True, seed=0, epochs=None)
    batches.load_state_dict(batches.state_dict() | {"epoch": 10**12, "step": 7})
    read, block = [], Records.block
    monkeypatch.setattr(Records, "block", lambda self, wanted: read.extend(wanted) or block(self, wanted))
    assert data.flat([next(batches)]) == read == model_order(100, 0, 10**12, range(70, 80))


def test_a_state_holds_for_moved_and_compressed_data_and_for_more_epochs(ds, tmp_path):
    batches = ds.batches(10, shuffle=True, seed=0)
    next(batches)
    moved = tfr.Dataset(data.write(tmp_path / "moved.gz", range(100), "gzip"))
    resumed = moved.batches(10, shuffle=True, seed=0, epochs=2)
    resumed.load_state_dict(batches.state_dict())
    assert data.numbers(resumed) == data.numbers(ds.batches(10, shuffle=True, seed=0, epochs=2))[1:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 8}, "batch_size is 10 in the state, and 8 here"),
        ({"seed": 2}, "seed is 1 in the state, and 2 here"),
        ({"shuffle": False}, "shuffle is True in the state, and False here"),
        ({"shard": (1, 2)}, r"shard is \[0, 1\] in the state, and \[1, 2\] here"),
        ({"drop_remainder": True}, "drop_remainder is False in the state, and True here"),
        ({"start_epoch": 3}, "it is in epoch 1, and these are epochs 3 to 3"),
        ({"start_epoch": 0}, "it is in epoch 1, and these are epochs 0 to 0"),
    ],
)
def test_a_state_from_other_settings_is_refused_with_both_sides(ds, change, message):
    options = {"batch_size": 10, "shuffle": True, "seed": 1, "start_epoch": 1}
    other = ds.batches(**options | change)
    with pytest.raises(tfr.TFRecordError, match=f"other settings.*{message}"):
        other.load_state_dict(ds.batches(**options).state_dict())
    assert data.numbers(other) == data.numbers(ds.batches(**options | change))


@pytest.mark.parametrize("numbers", [range(99), [*range(40), 41, 40, *range(42, 100)]])
def test_a_state_from_other_data_is_refused_even_if_every_size_is_the_same(tmp_path, numbers):
    state = tfr.Dataset(data.write_even(tmp_path / "a", range(100))).batches(10).state_dict()
    with pytest.raises(tfr.TFRecordError, match=r"other data.*in the state, and .* here"):
        tfr.Dataset(data.write_even(tmp_path / "a", numbers)).batches(10).load_state_dict(state)


def test_a_damaged_or_foreign_state_is_refused(ds):
    batches = ds.batches(10)
    state = batches.state_dict()
    for bad, message in [
        (state | {"version": 2}, "version 2"),
        (state | {"step": -1}, "damaged"),
        (state | {"epoch": "1"}, "damaged"),
        ({"step": 1}, "not what state_dict"),
        (json.dumps(state), "not what state_dict"),
    ]:
        with pytest.raises(tfr.TFRecordError, match=message):
            batches.load_state_dict(bad)


def test_batches_before_a_misfit_arrive_and_the_misfit_is_never_passed_over(path):
    rows = [{"n": wire.floats(*[number] * (1 + (number == 57)))} for number in range(100)]
    path.write_bytes(wire.framed(map(wire.example, rows)))
    batches = tfr.Dataset(path, {"n": tfr.Fixed("float32")}).batches(5)
    assert data.flat(islice(batches, 11)) == list(range(55))
    for _ in range(2):
        with pytest.raises(tfr.SchemaError, match="record 57"):
            next(batches)


def test_batches_are_written_as_records(ds, tmp_path):
    assert tfr.write(tmp_path / "copy", ds.batches(30, shuffle=True, seed=0)) == 100
    data.check_columns(tfr.read(tmp_path / "copy"), model_order(100, 0, 0, range(100)))


def test_a_running_iterator_can_be_pickled(ds):
    batches = ds.batches(3, shuffle=True)
    list(islice(batches, 5))
    assert data.numbers(pickle.loads(pickle.dumps(batches))) == data.numbers(batches)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_running_iterator_goes_on_in_a_forked_process(ds):
    batches = ds.batches(1)
    list(islice(batches, 3))
    if not (child := os.fork()):
        try:
            os._exit(int(data.flat(batches) != list(range(3, 100))))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert data.flat(batches) == list(range(3, 100))
