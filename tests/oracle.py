"""What TensorFlow itself writes and reads.

A record is a dict from key to `(kind, values)`, or to None for a feature with no kind. The kinds
are "int64", "float32" and "bytes". A feature list is a list of such features, one per step.
"""

import tensorflow as tf
from google.protobuf.internal import api_implementation

# Only this backend orders map keys the way that parity is defined.
assert api_implementation.Type() == "upb"

FIELDS = {"int64": "int64_list", "float32": "float_list", "bytes": "bytes_list"}
KINDS = {field: kind for kind, field in FIELDS.items()}
DTYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}


def _fill(message, feature):
    message.SetInParent()
    if feature is not None:
        kind, values = feature
        stored = getattr(message, FIELDS[kind])
        stored.SetInParent()
        stored.value.extend(values)


def _feature(message):
    field = message.WhichOneof("kind")
    return field and (KINDS[field], list(getattr(message, field).value))


def example(record):
    """The deterministic serialisation of one Example."""
    message = tf.train.Example(features=tf.train.Features())
    for key, feature in record.items():
        _fill(message.features.feature[key], feature)
    return message.SerializeToString(deterministic=True)


def sequence_example(context, feature_lists):
    """The deterministic serialisation of one SequenceExample, with an empty part left out."""
    message = tf.train.SequenceExample()
    for key, feature in context.items():
        _fill(message.context.feature[key], feature)
    for key, steps in feature_lists.items():
        stored = message.feature_lists.feature_list[key]
        for step in steps:
            _fill(stored.feature.add(), step)
    return message.SerializeToString(deterministic=True)


def parse(payload):
    """The record that protobuf finds in an Example."""
    features = tf.train.Example.FromString(payload).features.feature
    return {key: _feature(feature) for key, feature in features.items()}


def parse_sequence(payload):
    """The context and the feature lists that protobuf finds in a SequenceExample."""
    message = tf.train.SequenceExample.FromString(payload)
    context = {key: _feature(feature) for key, feature in message.context.feature.items()}
    lists = message.feature_lists.feature_list
    return context, {key: [_feature(step) for step in steps.feature] for key, steps in lists.items()}


def write(path, payloads, compression=None):
    """Write payloads with TensorFlow's writer, and return the file's bytes."""
    with tf.io.TFRecordWriter(str(path), (compression or "").upper()) as writer:
        for payload in payloads:
            writer.write(payload)
    return path.read_bytes()


def read(path, compression=None):
    """The payloads that TensorFlow's reader finds in a file."""
    batches = tf.data.TFRecordDataset(str(path), (compression or "").upper()).batch(4096)
    return [payload for batch in batches for payload in batch.numpy()]
