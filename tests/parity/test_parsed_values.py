"""Our columns equal what TensorFlow's parsing operations give."""

import numpy as np
import pytest
import tensorflow as tf

import tfrcodec as tfr
from tests import oracle
from tests.core import model, wire, workloads

TENSOR_DTYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
TENSOR_DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def assert_equal(column, tensor):
    if tensor.dtype == tf.string:
        model.assert_same(column.tolist(), tensor.numpy().tolist())
    else:
        assert (column.dtype, column.shape) == (tensor.numpy().dtype, tuple(tensor.shape))
        model.assert_same(column.tobytes(), tensor.numpy().tobytes())


def arrays(dtype, shape):
    return (np.random.default_rng(0).integers(0, 300, (5, *shape)) * 0.37).astype(dtype)


@pytest.mark.parametrize("name", workloads.EXAMPLES)
def test_ragged_columns_equal_parse_example(name):
    records = workloads.examples(name)
    payloads = [oracle.example(record) for record in records]
    # TensorFlow cannot be asked for the empty key.
    kinds = {key: kind for key, kind in list(model.kinds(records).items())[:20] if key}
    ours = tfr.parse_examples(payloads, {key: tfr.VarLen(kind) for key, kind in kinds.items()})
    spec = {key: tf.io.RaggedFeature(oracle.DTYPES[kind]) for key, kind in kinds.items()}
    for key, theirs in tf.io.parse_example(payloads, spec).items():
        assert_equal(ours[key].values, theirs.values)
        np.testing.assert_array_equal(ours[key].offsets, theirs.row_splits)


@pytest.mark.parametrize("shape", [(6,), (2, 3), (3, 1, 2)])
def test_fixed_columns_and_defaults_equal_parse_example(shape):
    records = [dict(record) for record in workloads.examples("fixed counts")]
    records[3], records[200] = {}, dict.fromkeys("abc")
    payloads = [oracle.example(record) for record in records]
    defaults = {"a": -7, "b": 0.5, "c": b"none"}
    kinds = model.kinds(records)
    ours = tfr.parse_examples(payloads, {k: tfr.Fixed(kinds[k], shape, defaults[k]) for k in kinds})
    spec = {k: tf.io.FixedLenFeature(shape, oracle.DTYPES[kinds[k]], [defaults[k]] * 6) for k in kinds}
    for key, theirs in tf.io.parse_example(payloads, spec).items():
        assert_equal(ours[key], theirs)


def test_padded_columns_equal_a_fixed_length_sequence_feature():
    payloads = [oracle.example(record) for record in workloads.examples("varying lengths")]
    ours = tfr.parse_examples(payloads)
    for key, dtype in [("a", tf.int64), ("b", tf.float32), ("c", tf.string)]:
        spec = {key: tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)}
        assert_equal(ours[key].to_padded(), tf.io.parse_example(payloads, spec)[key])


def test_feature_lists_equal_parse_sequence_example():
    payloads = [oracle.sequence_example(*pair) for pair in workloads.sequence_examples("three values a step")]
    kinds = dict(zip("xyz", workloads.KINDS))
    ours = tfr.parse_examples(payloads, {key: tfr.Sequence(tfr.Fixed(kinds[key], (3,))) for key in kinds})
    spec = {key: tf.io.FixedLenSequenceFeature([3], oracle.DTYPES[kinds[key]]) for key in kinds}
    _, theirs, lengths = tf.io.parse_sequence_example(payloads, sequence_features=spec)
    for key in kinds:
        assert_equal(ours[key].to_padded(), theirs[key])
        np.testing.assert_array_equal(np.diff(ours[key].offsets), lengths[key])


def test_a_signalling_nan_keeps_its_bits_as_in_parse_example():
    payload = wire.example({"a": wire.floats(0.0)})[:-4] + bytes.fromhex("0100807f")
    theirs = tf.io.parse_example([payload] * 50, {"a": tf.io.FixedLenFeature([], tf.float32)})
    assert_equal(tfr.parse_examples([payload] * 50)["a"], theirs["a"])


@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (200, 1), (2, 0)])
@pytest.mark.parametrize("dtype", TENSOR_DTYPES)
def test_tensors_equal_serialize_tensor(path, dtype, shape):
    values, schema = arrays(dtype, shape), {"t": tfr.Tensor(dtype, shape)}
    payloads = [oracle.example({"t": wire.strings(tf.io.serialize_tensor(v).numpy())}) for v in values]
    for data in ({"t": values}, [{"t": value} for value in values]):
        tfr.write(path, data, schema)
        assert list(tfr.read_records(path)) == payloads
    np.testing.assert_array_equal(tfr.parse_examples(payloads, schema)["t"], values, strict=True)


@pytest.mark.parametrize("shape", [(), (2, 3)])
@pytest.mark.parametrize("dtype", TENSOR_DTYPES)
def test_tensors_from_make_tensor_proto_are_read(dtype, shape):
    values = arrays(dtype, shape)
    stored = [tf.make_tensor_proto(value).SerializeToString() for value in values]
    payloads = [oracle.example({"t": wire.strings(tensor)}) for tensor in stored]
    column = tfr.parse_examples(payloads, {"t": tfr.Tensor(dtype, shape)})["t"]
    np.testing.assert_array_equal(column, values, strict=True)


@pytest.mark.parametrize("listed", [[], [1.0], [1.0, 2.0], [1.0, 2.0, 3.0, 4.0, 5.0]])
def test_a_tensor_with_too_few_or_many_listed_values_reads_as_in_parse_tensor(listed):
    proto = tf.make_tensor_proto(0.0, shape=[4])
    proto.float_val[:] = listed
    payload = oracle.example({"t": wire.strings(proto.SerializeToString())})
    ours = tfr.decode_example(payload, {"t": tfr.Tensor("float32", (4,))})["t"]
    assert_equal(ours, tf.io.parse_tensor(proto.SerializeToString(), tf.float32))


@pytest.mark.parametrize("dtype", sorted(set(TENSOR_DTYPES) - {"uint32", "uint64"}))
def test_decode_raw_reads_our_raw_features(path, dtype):
    values = arrays(dtype, (6,))
    tfr.write(path, {"r": values}, {"r": tfr.Raw(dtype, (6,))})
    stored = tf.io.parse_example(oracle.read(path), {"r": tf.io.FixedLenFeature([], tf.string)})["r"]
    assert_equal(values, tf.io.decode_raw(stored, tf.as_dtype(dtype)))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_png_images_pass_to_and_from_tensorflow(path, channels):
    images, schema = arrays("uint8", (4, 6, channels)), {"i": tfr.Image((4, 6, channels))}
    oracle.write(path, [oracle.example({"i": wire.strings(tf.io.encode_png(i).numpy())}) for i in images])
    np.testing.assert_array_equal(tfr.read(path, schema)["i"], images, strict=True)
    tfr.write(path, {"i": images}, schema)
    stored = [oracle.parse(payload)["i"][1][0] for payload in oracle.read(path)]
    assert_equal(images, tf.stack([tf.io.decode_image(image) for image in stored]))
