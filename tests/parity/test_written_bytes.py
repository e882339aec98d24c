"""Our files equal those of TensorFlow's writer, byte for byte."""

import functools
import random

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfrcodec as tfr
from tests import oracle
from tests.core import model, wire, workloads

every_compression = pytest.mark.parametrize("compression", wire.COMPRESSIONS)


@functools.cache
def payloads(name):
    return [oracle.example(record) for record in model.without_kindless(workloads.examples(name))]


def assert_written_as(path, data, expected, schema=None, compression=None):
    assert tfr.write(path, data, schema, compression=compression) == len(expected)
    model.assert_same(path.read_bytes(), oracle.write(path.with_name("theirs"), expected, compression))


@pytest.mark.parametrize("name", workloads.EXAMPLES)
def test_rows_give_tensorflows_bytes(path, name):
    records = workloads.examples(name)
    # Only a schema can tell the kind of a bytes feature that is always empty.
    schema = model.varlen_schema(records) if name == "only empty lists" else None
    assert_written_as(path, model.rows(records), payloads(name), schema)


@pytest.mark.parametrize("name", workloads.EXAMPLES)
def test_columns_give_tensorflows_bytes(path, name):
    assert_written_as(path, model.columns(workloads.examples(name)), payloads(name))


@pytest.mark.parametrize("name", workloads.EXAMPLES)
def test_single_records_give_tensorflows_bytes(name):
    records = workloads.examples(name)[:80]
    schema = model.varlen_schema(records)
    model.assert_same([tfr.encode_example(row, schema) for row in model.rows(records)], payloads(name)[:80])


@pytest.mark.parametrize("name", workloads.EXAMPLES)
def test_rewriting_tensorflows_file_changes_nothing(path, name):
    oracle.write(path, payloads(name))
    assert_written_as(path, tfr.read(path), payloads(name))


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
@pytest.mark.parametrize("name", ["one record", "varying lengths", "long keys", "megabytes varying"])
def test_compressed_files_give_tensorflows_bytes(path, name, compression):
    records = workloads.examples(name)
    for data in (model.rows(records), model.columns(records)):
        assert_written_as(path, data, payloads(name), compression=compression)


@every_compression
def test_a_file_of_no_records_gives_tensorflows_bytes(path, compression):
    for data in ([], {"a": np.zeros(0, "int64")}):
        assert_written_as(path, data, [], compression=compression)


def test_lengths_around_two_mebibytes_are_written_and_read(path):
    rng = random.Random(0)
    # The lengths of the value, list, feature, entry and map each gain a byte at one of these.
    sizes = [2**21 - nested - under for nested in (0, 4, 8, 15, 19) for under in (0, 1)]
    records = [{"b": wire.strings(rng.randbytes(size))} for size in sizes]
    expected = [oracle.example(record) for record in records]
    for data in (model.rows(records), model.columns(records)):
        assert_written_as(path, data, expected)
    model.assert_columns(tfr.read(path), records, inferred=True)


@pytest.mark.parametrize(("kind", "boundary"), [("int64", 2**21), ("float32", 2**19)])
def test_number_lists_around_two_mebibytes_are_written_and_read(path, kind, boundary):
    rows = [{"a": (np.arange(count) % 128).astype(kind)} for count in (boundary - 1, boundary)]
    assert_written_as(path, rows, [oracle.example({"a": (kind, row["a"].tolist())}) for row in rows])
    column = tfr.read(path)["a"]
    for index, row in enumerate(rows):
        np.testing.assert_array_equal(column[index], row["a"], strict=True)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_every_float_bit_pattern_is_stored_as_protobuf_stores_it(path):
    bits = np.random.default_rng(0).integers(0, 2**32, (400, 50), dtype="uint32")
    bits[:, 0] = [0x7F800001, 0xFF800001, 0x7FC00000, 0xFFFFFFFF] * 100
    values = bits.view("float32")
    before = values.tobytes()
    expected = [oracle.example({"a": ("float32", row)}) for row in values.tolist()]
    assert_written_as(path, {"a": values}, expected)
    assert_written_as(path, [{"a": row} for row in values], expected)
    assert tfr.encode_example({"a": values[0]}) == expected[0]
    assert values.tobytes() == before


def test_integers_stored_as_floats_round_as_protobuf_rounds_them(path):
    value = 2**60 + 2**36 + 1
    expected = [oracle.example({"a": ("float32", [value])})]
    for data in ({"a": np.array([value])}, [{"a": value}]):
        assert_written_as(path, data, expected, {"a": tfr.Fixed("float32")})


features = st.one_of(
    st.tuples(st.just("int64"), st.lists(st.integers(-(2**63), 2**63 - 1))),
    st.tuples(st.just("float32"), st.lists(st.floats(width=32))),
    st.tuples(st.just("bytes"), st.lists(st.binary(), min_size=1)),
)


@given(st.dictionaries(st.text("abé\0😀/", max_size=3) | st.text(), features))
def test_any_record_gives_tensorflows_bytes(path, record):
    [row] = model.rows([record])
    assert tfr.encode_example(row) == oracle.example(record)
    assert_written_as(path, [row] * 3, [oracle.example(record)] * 3)


@pytest.mark.parametrize("name", workloads.SEQUENCES)
def test_feature_lists_give_tensorflows_bytes(path, name):
    pairs = workloads.sequence_examples(name)
    schema = model.varlen_schema([context for context, _ in pairs])
    context_names = set(schema)
    rows = model.rows([context for context, _ in pairs])
    for row, (_, lists) in zip(rows, pairs):
        for list_name, steps in lists.items():
            key = model.list_key(list_name, context_names)
            row[key] = [values for _, values in steps]
            if steps:
                schema[key] = tfr.Sequence(tfr.VarLen(steps[0][0]))
    expected = [oracle.sequence_example(*pair) for pair in pairs]
    assert_written_as(path, rows, expected, schema)
    assert_written_as(path, {key: [row.get(key) for row in rows] for key in schema}, expected, schema)
    assert tfr.encode_example(rows[0], schema) == expected[0]


@every_compression
def test_any_mix_of_writer_calls_gives_tensorflows_bytes(path, compression):
    records, expected = workloads.examples("scalars"), payloads("scalars")
    with tfr.Writer(path, compression=compression) as writer:
        for start in range(0, len(records), 100):
            for row in model.rows(records[start : start + 30]):
                writer.write(row)
            writer.write_record(expected[start + 30])
            writer.write_batch(model.columns(records[start + 31 : start + 100]))
    model.assert_same(path.read_bytes(), oracle.write(path.with_name("theirs"), expected, compression))


@every_compression
def test_flushing_changes_the_bytes_as_it_does_in_tensorflow(path, compression):
    theirs = path.with_name("theirs")
    with (
        tfr.Writer(path, compression=compression) as ours,
        tf.io.TFRecordWriter(str(theirs), (compression or "").upper()) as writer,
    ):
        for index, payload in enumerate(payloads("scalars")):
            ours.write_record(payload)
            writer.write(payload)
            if index % 300 == 7:
                ours.flush()
                writer.flush()
    model.assert_same(path.read_bytes(), theirs.read_bytes())


@every_compression
@pytest.mark.parametrize("added", [0, 2])
def test_tensorflow_reads_every_appended_record(path, compression, added):
    expected = payloads("scalars")[: 3 + 2 * added]
    oracle.write(path, expected[:3], compression)
    for start in (3, 3 + added):
        with tfr.Writer(path, compression=compression, append=True) as writer:
            for payload in expected[start : start + added]:
                writer.write_record(payload)
    assert oracle.read(path, compression) == expected


def test_appending_to_joined_gzip_files_leaves_nothing_that_tensorflow_drops(path):
    expected = payloads("scalars")[:6]
    joined = b"".join(wire.framed(part, "gzip") for part in (expected[:2], [], expected[2:4]))
    path.write_bytes(joined)
    try:
        with tfr.Writer(path, compression="gzip", append=True) as writer:
            for payload in expected[4:]:
                writer.write_record(payload)
    except tfr.TFRecordError:
        assert path.read_bytes() == joined
    else:
        assert oracle.read(path, "gzip") == expected
