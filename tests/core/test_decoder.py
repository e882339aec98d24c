"""Blocks of every shape give back the values that went in, by every way of reading."""

import functools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests.core import model, wire, workloads

every_workload = pytest.mark.parametrize("name", workloads.EXAMPLES)
every_sequence_workload = pytest.mark.parametrize("name", workloads.SEQUENCES)


@functools.cache
def payloads(name):
    return [wire.example(record, keep_order=True) for record in workloads.examples(name)]


@every_workload
def test_read_infers_the_tightest_columns(path, name):
    path.write_bytes(wire.framed(payloads(name)))
    model.assert_columns(tfr.read(path), workloads.examples(name), inferred=True)


@every_workload
def test_an_inferred_schema_fits_every_record(path, name):
    path.write_bytes(wire.framed(payloads(name)))
    model.assert_columns(tfr.read(path, tfr.infer_schema(path)), workloads.examples(name), inferred=True)


@every_workload
def test_rows_hold_every_feature_as_a_list(path, name):
    path.write_bytes(wire.framed(payloads(name)))
    model.assert_rows(list(tfr.read_examples(path)), workloads.examples(name))


@every_workload
def test_batches_hold_the_records_in_order(path, name):
    records = workloads.examples(name)
    path.write_bytes(wire.framed(payloads(name)))
    schema = model.varlen_schema(records)
    absent = dict.fromkeys(schema)
    batches = list(tfr.read_batches(path, schema, batch_size=257))
    starts = range(0, len(records), 257)
    assert len(batches) == len(starts)
    for start, batch in zip(starts, batches):
        assert set(batch) == set(schema)
        model.assert_columns(batch, [absent | r for r in records[start : start + 257]], inferred=False)


@every_workload
def test_payloads_decode_without_a_file(name):
    records = workloads.examples(name)
    model.assert_columns(tfr.parse_examples(payloads(name)), records, inferred=True)
    model.assert_rows(map(tfr.decode_example, payloads(name)[:50]), records[:50])


@every_workload
def test_one_feature_can_be_read_alone(name):
    records = workloads.examples(name)
    key, kind = random.Random(name).choice(sorted(model.kinds(records).items()))
    columns = tfr.parse_examples(payloads(name), {key: tfr.VarLen(kind)})
    model.assert_columns(columns, [{key: record.get(key)} for record in records], inferred=False)


@pytest.mark.parametrize("compression", wire.COMPRESSIONS)
@pytest.mark.parametrize("name", ["megabytes uniform", "megabytes varying", "large among small"])
def test_payloads_cross_block_borders_unchanged(path, name, compression):
    path.write_bytes(wire.framed(payloads(name), compression))
    model.assert_same(list(tfr.read_records(path)), payloads(name))
    assert tfr.count(path) == len(payloads(name))


@every_sequence_workload
def test_feature_lists_come_back_with_their_steps(path, name):
    pairs = workloads.sequence_examples(name)
    stored = [wire.sequence_example(*pair, keep_order=True) for pair in pairs]
    path.write_bytes(wire.framed(stored))
    model.assert_sequence_columns(tfr.read(path), pairs)
    model.assert_sequence_columns(tfr.read(path, tfr.infer_schema(path)), pairs)
    model.assert_sequence_columns(tfr.parse_examples(stored), pairs)
    model.assert_sequence_rows(tfr.read_examples(path), pairs)
    model.assert_sequence_rows(map(tfr.decode_example, stored[:20]), pairs[:20])


@every_sequence_workload
def test_feature_lists_are_written_back_as_they_were_read(path, name):
    pairs = workloads.sequence_examples(name)
    stored = [wire.sequence_example(*pair) for pair in pairs]
    path.write_bytes(wire.framed(stored))
    copy = path.with_name("copy")
    for data in (tfr.read(path), tfr.read_examples(path)):
        tfr.write(copy, data)
        model.assert_same(list(tfr.read_records(copy)), stored)


@given(
    keys=st.lists(st.text(max_size=12), min_size=1, max_size=8, unique=True),
    size=st.sampled_from([1, 2, 17, 200]),
    present=st.sampled_from([1.0, 0.95, 0.4]),
    counts=st.lists(st.sampled_from([0, 1, 2, 3, 33]), min_size=1, max_size=3),
    seed=st.integers(0, 2**32),
)
def test_random_blocks_decode_and_encode_exactly(path, keys, size, present, counts, seed):
    rng = random.Random(seed)
    records = workloads.varying(rng, keys, size, present, counts)
    stored = workloads.shuffled(rng, records) if seed % 2 else records
    columns = tfr.parse_examples([wire.example(record, keep_order=True) for record in stored])
    model.assert_columns(columns, records, inferred=True)
    if columns:
        tfr.write(path, columns)
        model.assert_same(list(tfr.read_records(path)), [wire.example(record) for record in records])
