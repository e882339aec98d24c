"""Epochs, shuffling, shards and the number of steps."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.distribute.input_ops import auto_shard_dataset

from tests.tf.helpers import ids, numbered
from tfrcodec.storage import resolve
from tfrcodec.tf import dataset, pipeline
from tfrcodec.tf.survey import records_within, survey

ALL = list(range(1000))


@pytest.fixture(scope="module", params=[None, "gzip"])
def by_class(request, tmp_path_factory):
    """Ten files of one class each: a record's class is its id // 100."""
    folder = tmp_path_factory.mktemp("classes")
    for label in range(10):
        numbered(folder / f"{label}.tfrecord", range(100 * label, 100 * label + 100), request.param)
    return folder


def test_batches_come_in_file_order_and_only_an_epochs_last_is_short(by_class):
    batches = dataset(by_class, batch_size=300, epochs=2)
    assert [len(batch["id"]) for batch in batches] == [300, 300, 300, 100] * 2
    assert ids(batches) == ALL * 2
    assert len(batches) == 8


def test_drop_remainder_fixes_the_batch_size(by_class):
    batches = dataset(by_class, batch_size=300, drop_remainder=True)
    assert (len(batches), batches.element_spec["id"].shape, ids(batches)) == (3, [300], ALL[:900])


def test_no_limit_on_epochs_repeats_for_ever(by_class):
    batches = dataset(by_class, batch_size=500, epochs=None)
    assert batches.cardinality() == tf.data.INFINITE_CARDINALITY
    assert ids(batches.take(10)) == ALL * 5
    with pytest.raises(ValueError, match="no batch to repeat"):
        dataset(by_class, batch_size=1001, epochs=None, drop_remainder=True)


@pytest.mark.parametrize("options", [{}, {"shuffle_bytes": 20_000}, {"count_records": False}], ids=str)
def test_shuffling_is_seeded_and_new_in_each_epoch(by_class, options):
    def shuffled(seed, epochs=1):
        return dataset(by_class, batch_size=64, shuffle=True, seed=seed, epochs=epochs, **options)

    both = ids(shuffled(0, epochs=2))
    assert sorted(both[:1000]) == sorted(both[1000:]) == ALL
    assert both[:1000] != both[1000:]
    assert both == ids(shuffled(0, epochs=2))
    assert ids(shuffled(1)) not in (both[:1000], both[1000:])
    again = shuffled(0)
    assert ids(again) != ids(again)


def test_a_source_that_fits_in_the_buffer_is_shuffled_exactly(by_class):
    firsts = np.array(ids(dataset(by_class, batch_size=1000, shuffle=True, seed=0, epochs=100)))[::1000]
    # A smaller buffer could not bring the end of a file to the front.
    assert set(firsts // 100) == set(firsts % 100 // 10) == set(range(10))


def test_files_sorted_by_class_are_mixed_by_a_buffer_smaller_than_one_file(by_class):
    batches = dataset(by_class, batch_size=50, shuffle=True, seed=0, shuffle_bytes=10_000)
    assert min(len(set(batch["id"].numpy() // 100)) for batch in batches) >= 7


@pytest.mark.parametrize("count_records", [True, False])
def test_the_buffer_holds_few_large_records_even_after_small_ones(tmp_path, count_records):
    numbered(tmp_path / "a.tfrecord", range(500))
    numbered(tmp_path / "b.tfrecord", range(40), padding=100_000)
    assert records_within(survey(resolve(tmp_path), count_records), 1_050_000) == 10


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True}, {"shuffle": True, "shuffle_bytes": 20_000}], ids=str
)
def test_workers_get_disjoint_and_even_shards_without_agreeing_on_a_seed(by_class, options):
    shards = [dataset(by_class, batch_size=111, shard=(index, 3), **options) for index in range(3)]
    found = [ids(shard) for shard in shards]
    assert sorted(np.concatenate(found)) == ALL
    assert [len(part) for part in found] == [334, 333, 333]
    assert [len(shard) for shard in shards] == [4, 3, 3]


@pytest.mark.parametrize(("workers", "sizes"), [(4, [300, 300, 200, 200]), (11, [91] * 10 + [90])])
def test_a_large_source_is_divided_by_files_if_there_are_enough(by_class, monkeypatch, workers, sizes):
    monkeypatch.setattr(pipeline, "SMALL_SOURCE_BYTES", 0)
    options = {"batch_size": 64, "shuffle": True, "shuffle_bytes": 300}
    found = [ids(dataset(by_class, shard=(index, workers), **options)) for index in range(workers)]
    assert [len(part) for part in found] == sizes
    assert sorted(np.concatenate(found)) == ALL


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"shuffle": True, "shuffle_bytes": 600}], ids=str)
def test_tf_distribute_gives_its_workers_disjoint_records_with_no_seed(by_class, options):
    # The rewrite that a multi-worker strategy applies on each of its workers.
    parts = [auto_shard_dataset(dataset(by_class, batch_size=64, **options), 2, index) for index in range(2)]
    assert sorted(ids(parts[0]) + ids(parts[1])) == ALL


@pytest.mark.parametrize("shuffle_bytes", [600, 1 << 20])
def test_tf_distribute_divides_a_seeded_shuffle_by_files(by_class, shuffle_bytes):
    options = {"batch_size": 64, "shuffle": True, "seed": 1, "shuffle_bytes": shuffle_bytes}
    parts = [ids(auto_shard_dataset(dataset(by_class, **options), 2, index)) for index in range(2)]
    assert sorted(parts[0] + parts[1]) == ALL
    assert [len({number // 100 for number in part}) for part in parts] == [5, 5]


def test_tf_distribute_does_not_divide_a_shard_again(by_class):
    shard = dataset(by_class, batch_size=64, shard=(1, 2))
    assert ids(auto_shard_dataset(shard, 2, 1)) == ALL[1::2]


def test_a_large_source_is_counted_only_on_request(by_class, monkeypatch):
    monkeypatch.setattr(pipeline, "SMALL_SOURCE_BYTES", 0)
    assert dataset(by_class, batch_size=64).cardinality() == tf.data.UNKNOWN_CARDINALITY
    assert len(dataset(by_class, batch_size=64, count_records=True)) == 16
