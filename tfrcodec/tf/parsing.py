"""From a batch of serialized records to typed, shaped tensors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrcodec.example.casts import cast
from tfrcodec.example.specs import (
    TEXT_DTYPES,
    Fixed,
    Image,
    Raw,
    Schema,
    Sequence,
    StepSpec,
    Tensor,
    VarLen,
    check_schema,
    stored_key,
)
from tfrcodec.example.wire import BYTES, FLOAT, INT64
from tfrcodec.tf.graph import require_all, rows_in
from tfrcodec.tf.images import Size, decode_images
from tfrcodec.tf.values import arrange, decode_raw, parse_tensors, typed

_LIST_DTYPES = {BYTES: tf.string, FLOAT: tf.float32, INT64: tf.int64}
# A float list cannot hold a float64 default, so this NaN stands in for it until the values are widened.
_MISSING_BITS = 0x7FDEFA17


def feature_spec(schema: Schema) -> Any:
    """Return the features to give `tf.io.parse_example`, for a pipeline of your own.

    They describe what is stored: `Raw`, `Tensor` and `Image` are strings still to be decoded, numbers
    are int64 or float32, and whatever varies in size is a flat `RaggedFeature`. A schema with a
    `Sequence` gives a pair, for `tf.io.parse_sequence_example(batch, *pair)`.
    """
    check_schema(schema)
    context = {name: _feature(spec) for name, spec in schema.items() if not isinstance(spec, Sequence)}
    lists = {
        stored_key(name, spec): _feature_list(spec.spec)
        for name, spec in schema.items()
        if isinstance(spec, Sequence)
    }
    return (context, lists) if lists else context


def parse_batch(payloads: Any, schema: Schema, sizes: Mapping[str, Size]) -> dict[str, Any]:
    """Return each feature's tensor, ragged where its size varies. Images are resized to `sizes`."""
    context, lists = {}, {}
    for name, spec in schema.items():
        if isinstance(spec, Sequence):
            lists[stored_key(name, spec)] = _ragged_feature(spec.spec)
        elif isinstance(spec, Fixed) and _has_wide_default(spec):
            marks = np.full(spec.default_array.shape, _MISSING_BITS, np.int32).view(np.float32)
            context[name] = tf.io.FixedLenFeature(marks.shape, tf.float32, marks)
        else:
            context[name] = _feature(spec)
    # `parse_sequence_example` could do both, but it refuses a context feature that has no kind.
    context = context and tf.io.parse_example(payloads, context)
    lists = lists and tf.io.parse_sequence_example(payloads, None, lists)[1]
    features = {}
    for name, spec in schema.items():
        about = f"feature {name}: "
        # TensorFlow's own errors name the op that failed, and so the scope that it is in.
        with tf.name_scope("feature_" + re.sub(r"\W", "_", name, flags=re.ASCII)):
            if isinstance(spec, Sequence):
                steps = lists[stored_key(name, spec)]
                features[name] = steps.with_values(
                    _decode_steps(steps.values, spec.spec, about, sizes.get(name))
                )
            else:
                features[name] = _decode(context[name], spec, about, sizes.get(name))
    return features


def _is_dense(spec: StepSpec) -> bool:
    """Tell whether every record must have the feature's list, at one size."""
    return not isinstance(spec, VarLen) and not spec.varies and (spec.size > 0 or not isinstance(spec, Fixed))


def _has_wide_default(spec: Fixed) -> bool:
    return spec.dtype == "float64" and spec.default is not None and spec.size > 0


def _list_shape(spec: StepSpec) -> tuple[Any, ...]:
    return spec.shape if isinstance(spec, Fixed) else ()


def _default(spec: StepSpec) -> Any:
    """Return the default in its full shape, since TensorFlow does not broadcast one."""
    if not isinstance(spec, Fixed) or spec.default is None:
        return None
    default = spec.default_array
    return (default if spec.dtype in TEXT_DTYPES else cast(default, _LIST_DTYPES[spec.kind].name)).tolist()


def _ragged_feature(spec: StepSpec) -> Any:
    return tf.io.RaggedFeature(_LIST_DTYPES[spec.kind], row_splits_dtype=tf.int64)


def _feature(spec: StepSpec) -> Any:
    if not _is_dense(spec):
        return _ragged_feature(spec)
    return tf.io.FixedLenFeature(_list_shape(spec), _LIST_DTYPES[spec.kind], _default(spec))


def _feature_list(spec: StepSpec) -> Any:
    if not _is_dense(spec) or _default(spec) is not None:
        return _ragged_feature(spec)
    return tf.io.FixedLenSequenceFeature(_list_shape(spec), _LIST_DTYPES[spec.kind], allow_missing=True)


def _decode_steps(steps: Any, spec: StepSpec, about: str, size: Size | None) -> Any:
    """Decode the steps of a batch's feature lists, which come as ragged rows, as if they were records."""
    if not _is_dense(spec):
        return _decode(steps, spec, about, size)
    shape, counts = _list_shape(spec), steps.row_lengths()
    count = int(np.prod(shape))
    optional = isinstance(spec, Fixed) and spec.default is not None
    fits = (counts == count) | (counts == 0) if optional else counts == count
    values = require_all(fits, f"{about}expected {count} values in every step, for {spec}.", steps.values)
    decoded = _decode(tf.reshape(values, (-1, *shape)), spec, about, size)
    if not optional:
        return decoded
    filled = tf.broadcast_to(_typed_default(spec, decoded.dtype), (rows_in(counts), *shape))
    return tf.ensure_shape(tf.tensor_scatter_nd_update(filled, tf.where(counts > 0), decoded), (None, *shape))


def _typed_default(spec: Any, dtype: Any) -> Any:
    return tf.constant(spec.default_array.copy(), dtype)


def _decode(stored: Any, spec: StepSpec, about: str, size: Size | None) -> Any:
    """Decode one feature's lists, which are dense or ragged as `_feature` asked for them."""
    if isinstance(spec, VarLen):
        return stored.with_values(typed(stored.values, spec.dtype, about))
    if isinstance(spec, Fixed):
        if not _is_dense(spec):
            return arrange(typed(stored.values, spec.dtype, about), stored.row_lengths(), spec, about)
        values = typed(stored, spec.dtype, about)
        if _has_wide_default(spec):
            missing = tf.bitcast(stored, tf.int32) == _MISSING_BITS
            values = tf.where(missing, _typed_default(spec, tf.float64), values)
        return values
    present = None
    if spec.varies:
        counts = stored.row_lengths()
        present = counts > 0
        stored = require_all(counts <= 1, f"{about}expected one bytes value for {spec}.", stored.values)
    if isinstance(spec, Raw):
        return decode_raw(stored, present, spec, about)
    if isinstance(spec, Tensor):
        return parse_tensors(stored, present, spec)
    assert isinstance(spec, Image)
    return decode_images(stored, present, spec, size, about)
