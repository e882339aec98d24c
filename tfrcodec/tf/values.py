"""Give parsed lists their type and shape, inside TensorFlow's graph.

`about` opens each error message. Where a shape varies a record may lack the feature: `present`
then marks the rows that have a value, and the others come out empty.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.casts import cast
from tfrcodec.example.specs import TEXT_DTYPES, Fixed, Raw, Shape, Tensor
from tfrcodec.example.tensors import tensor_header
from tfrcodec.tf.graph import require_all, rows_in

# `decode_raw` lacks these, so they are read as their signed twins.
_SIGNED_TWINS = {"uint32": tf.int32, "uint64": tf.int64}


def tf_dtype(name: str) -> Any:
    return tf.string if name in TEXT_DTYPES else tf.as_dtype(name)


def typed(stored: Any, name: str, about: str) -> Any:
    """Return stored values as dtype `name`. Floats may round; a value that does not fit is an error."""
    dtype = tf_dtype(name)
    if dtype == stored.dtype:
        return stored
    values = tf.cast(stored, dtype)
    if dtype == tf.float64:
        return values
    if dtype.is_floating:
        fits = tf.math.is_inf(values) == tf.math.is_inf(stored)
    else:
        fits = stored >= 0 if dtype == tf.uint64 else tf.cast(values, tf.int64) == stored
    return require_all(fits, f"{about}a value does not fit in {name}. Declare a type that holds it.", values)


def arrange(flat: Any, counts: Any, spec: Fixed | Raw, about: str) -> Any:
    """Return rows of `counts` values each, in a shape with at most one size that varies."""
    fits = counts % spec.size == 0 if spec.size else counts == 0
    flat = require_all(fits, f"{about}a record's values do not fill the shape of {spec}.", flat)
    if not spec.varies:
        return tf.reshape(flat, (rows_in(counts), *spec.shape))
    sizes = [counts // spec.size if size is None else tf.ones_like(counts) * size for size in spec.shape]
    return _ragged(flat, tf.stack(sizes, axis=1), spec.shape)


def decode_raw(stored: Any, present: Any, spec: Raw, about: str) -> Any:
    item_size = tf_dtype(spec.dtype).size
    lengths, expected = tf.strings.length(stored), spec.size * item_size
    fits = lengths % expected == 0 if spec.varies else lengths == expected
    message = f"{about}expected {'a multiple of ' * spec.varies}{expected} bytes for {spec}."
    stored = require_all(fits, message, stored)
    if not spec.varies:
        return _dense_numbers(stored, spec)
    counts = _in_rows(tf.cast(lengths, tf.int64) // item_size, present)
    return arrange(_numbers(tf.strings.reduce_join(stored), spec.dtype), counts, spec, about)


def parse_tensors(stored: Any, present: Any, spec: Tensor) -> Any:
    dtype = tf_dtype(spec.dtype)

    def one_by_one() -> Any:
        return decode_each(stored, present, lambda value: tf.io.parse_tensor(value, dtype), dtype, spec.shape)

    if spec.varies or dtype == tf.string:
        return one_by_one()
    # What `serialize_tensor` writes is a known header and raw bytes, which one op decodes for the batch.
    header, content = tensor_header(spec.dtype, spec.shape), spec.size * dtype.size
    usual = (tf.strings.length(stored) == len(header) + content) & (
        tf.strings.substr(stored, 0, len(header)) == header
    )
    return tf.cond(
        tf.reduce_all(usual),
        lambda: _dense_numbers(tf.strings.substr(stored, len(header), content), spec),
        one_by_one,
    )


def decode_each(stored: Any, present: Any, decode: Callable[[Any], Any], dtype: Any, shape: Shape) -> Any:
    """Decode values that tell their own shape, which must fit `shape`."""
    count = tf.size(stored)

    # An `Assert` in here would make the loop stateful, which a checkpoint refuses.
    def step(index: Any, values: Any, shapes: Any) -> tuple[Any, Any, Any]:
        value = tf.ensure_shape(decode(stored[index]), shape)
        flat, found = tf.reshape(value, [-1]), tf.cast(tf.shape(value), tf.int64)
        return index + 1, values.write(index, flat), shapes.write(index, found)

    values = tf.TensorArray(dtype, count, element_shape=[None], infer_shape=False)
    shapes = tf.TensorArray(tf.int64, count, element_shape=[len(shape)])
    _, values, shapes = tf.while_loop(lambda index, *_: index < count, step, (0, values, shapes))
    if None not in shape:
        return tf.reshape(values.concat(), (count, *shape))
    return _ragged(values.concat(), _in_rows(shapes.stack(), present), shape)


def pad(ragged: Any, length: int | None, fill: Any, about: str) -> Any:
    """Return a dense tensor, with rows of `length` or as long as the longest. None is ever cut."""
    if length is not None:
        message = f"{about}a row is longer than {length}, the length to pad to."
        ragged = ragged.with_flat_values(
            require_all(ragged.row_lengths() <= length, message, ragged.flat_values)
        )
    try:
        filler = None if ragged.dtype == tf.string else cast(np.asarray(fill), ragged.dtype.name)
    except Misfit:
        raise SchemaError(f"{about}pad_value={fill!r} does not fit in {ragged.dtype.name}.") from None
    return ragged.to_tensor(filler, shape=(ragged.shape[0], length, *ragged.shape[2:]))


def _numbers(stored: Any, name: str) -> Any:
    if name == "bool":
        return tf.io.decode_raw(stored, tf.uint8) != 0
    if name in _SIGNED_TWINS:
        return tf.bitcast(tf.io.decode_raw(stored, _SIGNED_TWINS[name]), tf_dtype(name))
    return tf.io.decode_raw(stored, tf_dtype(name))


def _dense_numbers(stored: Any, spec: Raw | Tensor) -> Any:
    return tf.reshape(_numbers(stored, spec.dtype), (tf.size(stored), *spec.shape))


def _in_rows(values: Any, present: Any) -> Any:
    """Spread `values` over the rows that are present, with zeros in the others."""
    return tf.scatter_nd(tf.where(present), values, (rows_in(present), *values.shape[1:]))


def _ragged(flat: Any, shapes: Any, shape: Shape) -> Any:
    """Return `flat` in rows of the given `shapes`: ragged up to the last axis that varies in `shape`."""
    last = max(axis for axis, size in enumerate(shape) if size is None)
    rows = tf.reshape(
        flat, (tf.reduce_sum(tf.reduce_prod(shapes[:, : last + 1], axis=1)), *shape[last + 1 :])
    )
    for axis in range(last, -1, -1):
        lengths = (
            tf.repeat(shapes[:, axis], tf.reduce_prod(shapes[:, :axis], axis=1)) if axis else shapes[:, 0]
        )
        rows = tf.RaggedTensor.from_row_lengths(rows, lengths, validate=False)
    return rows
