"""TensorFlow at its best: a tuned tf.data pipeline, and a writer that fills one message in place."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.columns import Column, Columns, Feature, Features, dense_column, features_of
from benchmarks.data import Data

_DTYPES = {"int64": tf.int64, "float32": tf.float32, "bytes": tf.string}
_FIELDS = {"int64": "int64_list", "float32": "float_list", "bytes": "bytes_list"}


def compression_type(compression: str | None) -> str:
    return (compression or "").upper()


def _spec(feature: Feature, sparse: bool) -> Any:
    dtype = _DTYPES[feature.kind]
    if feature.size is None:
        return tf.io.VarLenFeature(dtype) if sparse else tf.io.RaggedFeature(dtype)
    if feature.sequence:
        return tf.io.FixedLenSequenceFeature(feature.shape, dtype)
    default = np.full(feature.shape, feature.default).tolist() if feature.optional else None
    return tf.io.FixedLenFeature(feature.shape, dtype, default)


def parse(payloads: Any, features: Features, sparse: bool = False) -> dict[str, Any]:
    """Parse a batch. A feature list comes as (padded steps, number of steps)."""
    context = {name: _spec(feature, sparse) for name, feature in features.items() if not feature.sequence}
    lists = {name: _spec(feature, sparse) for name, feature in features.items() if feature.sequence}
    if not lists:
        return tf.io.parse_example(payloads, context)
    parsed, steps, lengths = tf.io.parse_sequence_example(payloads, context, lists)
    return parsed | {name: (steps[name], lengths[name]) for name in lists}


def records(data: Data, buffer_size: int = 8 << 20, parallel_files: int = 0) -> Any:
    def open_files(paths: Any) -> Any:
        return tf.data.TFRecordDataset(paths, compression_type(data.compression), buffer_size)

    if not parallel_files:
        return open_files(data.paths)
    # A block longer than any file keeps the records in file order while the next files load.
    block = 2 * data.records // len(data.paths) + 1
    paths = tf.data.Dataset.from_tensor_slices(data.paths)
    return paths.interleave(open_files, parallel_files, block, num_parallel_calls=tf.data.AUTOTUNE)


def tuned(
    data: Data,
    buffer_size: int = 8 << 20,
    parallel_calls: int = tf.data.AUTOTUNE,
    sparse: bool = False,
    parallel_files: int = 0,
) -> Any:
    """Batch, parse in parallel, prefetch."""
    batches = records(data, buffer_size, parallel_files).batch(data.batch_size)
    parsed = batches.map(lambda batch: parse(batch, data.features, sparse), num_parallel_calls=parallel_calls)
    return parsed.prefetch(tf.data.AUTOTUNE)


def graph_loop(iterator: Any) -> Any:
    """A traced function that takes every batch of an iterator like this one, with no Python between them."""

    @tf.function
    def count_batches(batches: Any) -> Any:
        count = tf.constant(0)
        for _ in batches:
            count += 1
        return count

    return count_batches.get_concrete_function(iterator)


def _neutral_column(feature: Feature, value: Any) -> Column:
    if feature.sequence:
        steps = tf.RaggedTensor.from_tensor(*value)
        return Column(feature, steps.values.numpy().ravel(), steps.row_lengths().numpy() * feature.size)
    if isinstance(value, tf.SparseTensor):
        value = tf.RaggedTensor.from_sparse(value)
    if isinstance(value, tf.RaggedTensor):
        return Column(feature, value.values.numpy(), np.diff(value.row_splits.numpy()))
    return dense_column(feature, value.numpy())


def neutral(batch: Mapping[str, Any], features: Features) -> Columns:
    return {name: _neutral_column(feature, batch[name]) for name, feature in features.items()}


def _values(stored: Any, feature: Feature) -> Any:
    """The repeated field of a `tf.train.Feature`, marked as present even while it is empty."""
    values = getattr(stored, _FIELDS[feature.kind])
    values.SetInParent()
    return values.value


def _fill_one_message(
    rows: Iterable[Any], keys: Iterable[Any], features: Features, deterministic: bool, via_lists: bool
) -> Iterator[bytes]:
    is_sequence = any(feature.sequence for feature in features.values())
    message = tf.train.SequenceExample() if is_sequence else tf.train.Example()
    stored = (message.context if is_sequence else message.features).feature
    scalars, lists, optional, sequences = [], [], [], []
    for key, (name, feature) in zip(keys, features.items()):
        convert, field = via_lists and feature.kind != "bytes", _FIELDS[feature.kind]
        if feature.sequence:
            sequences.append((key, message.feature_lists.feature_list[name].feature, field, feature.size))
        elif feature.optional:
            optional.append((key, name, field, feature.is_scalar, convert))
        elif feature.is_scalar:
            scalars.append((key, _values(stored[name], feature)))
            scalars[-1][1].append(b"" if feature.kind == "bytes" else 0)
        else:
            lists.append((key, _values(stored[name], feature), convert))
    for row in rows:
        for key, values in scalars:
            values[0] = row[key]
        for key, values, convert in lists:
            del values[:]
            values.extend(row[key].tolist() if convert else row[key])
        for key, name, field, is_scalar, convert in optional:
            if (cell := row[key]) is not None:
                cell = [cell] if is_scalar else cell.tolist() if convert else cell
                getattr(stored[name], field).value[:] = cell
            elif name in stored:
                del stored[name]
        for key, steps, field, size in sequences:
            del steps[:]
            cell = row[key].reshape(-1, size)
            for step in cell.tolist() if via_lists else cell:
                getattr(steps.add(), field).value.extend(step)
        yield message.SerializeToString(deterministic=deterministic)


# Protobuf frees nothing until the message goes, so one that is refilled for ever grows and slows down.
_ROWS_PER_MESSAGE = 256


def encode_rows(
    rows: list[dict[str, Any]], features: Features, deterministic: bool = False, via_lists: bool = True
) -> Iterator[bytes]:
    for start in range(0, len(rows), _ROWS_PER_MESSAGE):
        chunk = rows[start : start + _ROWS_PER_MESSAGE]
        yield from _fill_one_message(chunk, features, features, deterministic, via_lists)


def encode_columns(columns: Columns, deterministic: bool = False, via_lists: bool = True) -> Iterator[bytes]:
    features, records = features_of(columns), len(next(iter(columns.values())).lengths)
    keys = range(len(features))
    for start in range(0, records, _ROWS_PER_MESSAGE):
        chunk = zip(*(column.cells(start, start + _ROWS_PER_MESSAGE) for column in columns.values()))
        yield from _fill_one_message(chunk, keys, features, deterministic, via_lists)


def write(path: Path, payloads: Iterable[bytes], compression: str | None = None) -> None:
    with tf.io.TFRecordWriter(str(path), compression_type(compression)) as writer:
        for payload in payloads:
            writer.write(payload)


def raw_records(data: Data) -> Iterator[Iterator[bytes]]:
    """TensorFlow's fastest scan, with checksums: one iterator for each file."""
    options = tf.io.TFRecordOptions(compression_type(data.compression))
    return (tf.compat.v1.io.tf_record_iterator(path, options) for path in data.paths)


def encode_example(row: Mapping[str, Any], features: Features, deterministic: bool = False) -> bytes:
    """One record on its own, with no message to reuse."""
    example = tf.train.Example()
    stored = example.features.feature
    for name, feature in features.items():
        values, cell = getattr(stored[name], _FIELDS[feature.kind]).value, row[name]
        if feature.is_scalar:
            values.append(cell)
        else:
            values.extend(cell)
    return example.SerializeToString(deterministic=deterministic)


def decode_example(payload: bytes) -> dict[str, Any]:
    """One record as arrays, through protobuf, which is much faster than `parse_single_example`."""
    row = {}
    for name, stored in tf.train.Example.FromString(payload).features.feature.items():
        field = stored.WhichOneof("kind")
        if field == "bytes_list":
            row[name] = stored.bytes_list.value[:]
        elif field:
            row[name] = np.array(
                getattr(stored, field).value, np.int64 if field == "int64_list" else np.float32
            )
    return row
