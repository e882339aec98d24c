"""Give a stored feature the type and shape of its spec. `Misfit.index` is a row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import cast, numpy_dtype, to_text
from tfrcodec.example.columns import BytesColumn, Column, Ragged, concatenate
from tfrcodec.example.images import decode_image
from tfrcodec.example.specs import (
    TEXT_DTYPES,
    Fixed,
    Image,
    Raw,
    Sequence,
    StepSpec,
    Tensor,
    VarLen,
    shape_fits,
)
from tfrcodec.example.stored import Feature, FeatureList, Lists, Values, no_values
from tfrcodec.example.tensors import parse_tensor, tensor_header
from tfrcodec.example.wire import KIND_NAMES, NO_KIND
from tfrcodec.spans import Array, offsets_of, run_holding

_RARE = 128
NO_ROWS = np.empty(0, np.int64)


class Absent(Misfit):
    """A row lacks a feature that its spec needs."""


def shape_feature(feature: Feature, spec: StepSpec, size: int) -> Column:
    """Return the column of `size` rows."""
    lists = feature.get(spec.kind)
    if len(feature) > (lists is not None):
        _refuse_other_kinds(feature, spec)
    if lists is None:
        lists = Lists(NO_ROWS, NO_ROWS, no_values(spec.kind))
    if isinstance(spec, VarLen):
        return _ragged(_typed(lists, spec.dtype), lists.rows, lists.count_array(), size)
    if isinstance(spec, Fixed):
        if not spec.shape and type(lists.counts) is int and lists.counts == 1 and len(lists.rows) == size:
            return _typed(lists, spec.dtype)  # the commonest case, and wide records have thousands of it
        _check_counts(lists, spec, f"{spec.dtype} values", f'VarLen("{spec.dtype}")')
        return _arrange(lists, _typed(lists, spec.dtype), spec, size)
    if (wrong := lists.count_array() != 1).any():
        found = lists.count_array()[wrong][0]
        raise Misfit(
            f'expected one bytes value, found {found}. Declare it VarLen("bytes").', lists.rows[wrong][0]
        )
    assert isinstance(lists.values, BytesColumn)
    if isinstance(spec, Raw):
        return _raw(lists.rows, lists.values, spec, size)
    if isinstance(spec, Image):
        return _decoded(lists, spec, size, lambda encoded: decode_image(encoded, spec))
    if (content := _tensor_contents(lists.values, spec)) is not None:
        return _arrange(lists, content, spec, size)
    return _decoded(lists, spec, size, lambda serialized: parse_tensor(serialized, spec.dtype))


def shape_feature_list(feature_list: FeatureList | None, spec: Sequence, size: int) -> Ragged:
    rows, counts, steps = feature_list or (NO_ROWS, NO_ROWS, {})
    try:
        values = shape_feature(steps, spec.spec, int(counts.sum()))
    except Misfit as misfit:
        offsets = offsets_of(counts)
        holder = run_holding(offsets, misfit.index)
        raise Misfit(f"step {misfit.index - offsets[holder]}: {misfit.cause}", rows[holder]) from None
    column = _ragged(values, rows, counts, size)
    column.is_sequence = True
    return column


def _refuse_other_kinds(feature: Feature, spec: StepSpec) -> None:
    others = [
        (int(lists.rows[0]), kind) for kind, lists in feature.items() if kind not in (spec.kind, NO_KIND)
    ]
    if others:
        row, kind = min(others)
        raise Misfit(
            f"expected a list of {KIND_NAMES[spec.kind]}, found a list of {KIND_NAMES[kind]}. Declare it as "
            f'"{KIND_NAMES[kind]}"; if the kind changes between records, use read_examples with no schema.',
            row,
        )


def _typed(lists: Lists, dtype: str) -> Values:
    values = lists.values
    try:
        if isinstance(values, BytesColumn):
            return to_text(values) if dtype == "str" else values
        return cast(values, dtype)
    except Misfit as misfit:
        raise Misfit(misfit.cause, lists.rows[run_holding(lists.offsets(), misfit.index)]) from None


def _check_counts(lists: Lists, spec: Fixed | Raw, what: str, varying: str, item_size: int = 1) -> None:
    expected = spec.size * item_size
    wrong = lists.counts % expected != 0 if spec.varies else lists.counts != expected
    if wrong is not False and np.any(wrong):
        index = np.argmax(wrong)
        raise Misfit(
            f"expected {'a multiple of ' * spec.varies}{expected} {what}, "
            f"found {lists.count_array()[index]}. Correct the shape or, "
            f"if the length varies, declare it {varying}.",
            lists.rows[index],
        )


def _ragged(values: Any, rows: Array, counts: Array, size: int, shapes: Array | None = None) -> Ragged:
    if len(rows) == size:
        return Ragged.trusted(values, offsets_of(counts), np.zeros(size, bool), shapes=shapes)
    if shapes is None and len(rows) * _RARE < size:
        return Ragged.sparse(values, rows, counts, size)
    missing = np.ones(size, bool)
    missing[rows] = False
    offsets = offsets_of(_scatter(counts, rows, size))
    return Ragged.trusted(
        values, offsets, missing, shapes=None if shapes is None else _scatter(shapes, rows, size)
    )


def _scatter(values: Array, rows: Array, size: int, fill: Any = 0) -> Array:
    dense = np.full((size, *values.shape[1:]), fill, values.dtype)
    dense[rows] = values
    return dense


def _arrange(
    lists: Lists, values: Values, spec: Fixed | Raw | Tensor | Image, size: int, shapes: Array | None = None
) -> Column:
    """Arrange flat `values`, which are known to fit, in rows of the spec's shape."""
    rows = lists.rows
    shape: Any = spec.shape
    if spec.varies:
        counts = lists.count_array()
        if None not in shape[1:] and spec.size:
            return _ragged(values.reshape((-1, *shape[1:])), rows, counts // spec.size, size)
        if shapes is None:
            shapes = np.tile([0 if length is None else length for length in shape], (len(rows), 1))
            shapes[:, shape.index(None)] = counts // spec.size
        return _ragged(values, rows, counts, size, shapes)
    if shape:
        values = values.reshape((len(rows), *shape))
    if len(rows) == size:
        return values
    if not isinstance(spec, Fixed) or spec.default is None:
        fix = (
            "give it a default, or declare it VarLen" if isinstance(spec, Fixed) else "put None in its shape"
        )
        row = _scatter(np.ones(len(rows), bool), rows, size).argmin()
        raise Absent(f"it is missing from this record. If it is optional, {fix}.", row)
    if isinstance(values, BytesColumn):
        if not shape and not spec.default:  # an empty string moves no bytes
            return BytesColumn.trusted(
                values.data, offsets_of(_scatter(np.diff(values.offsets), rows, size)), None, values.text
            )
        default = BytesColumn.from_list(list(spec.default_array.flat)).reshape((1, *shape))
        return concatenate([values, default])[_scatter(np.arange(len(rows)), rows, size, len(rows))]
    return _scatter(values, rows, size, spec.default_array)


def _numbers(data: Array, dtype: str) -> Array:
    return data != 0 if dtype == "bool" else data.view(numpy_dtype(dtype))


def _raw(rows: Array, values: BytesColumn, spec: Raw, size: int) -> Column:
    item_size = numpy_dtype(spec.dtype).itemsize
    lengths = values.offsets[1:] - values.offsets[:-1]
    what = f"bytes for {spec.dtype} {spec.shape}"
    _check_counts(Lists(rows, lengths, values), spec, what, f'Raw("{spec.dtype}", (None,))', item_size)
    return _arrange(Lists(rows, lengths // item_size, values), _numbers(values.data, spec.dtype), spec, size)


def _tensor_contents(values: BytesColumn, spec: Tensor) -> Array | None:
    """Return the flat values if every tensor is just what `serialize_tensor` writes for the spec."""
    if spec.varies or spec.dtype in TEXT_DTYPES:
        return None
    header = np.frombuffer(tensor_header(spec.dtype, spec.shape), np.uint8)
    width = len(header) + spec.size * numpy_dtype(spec.dtype).itemsize
    if (np.diff(values.offsets) != width).any():
        return None
    matrix = values.data.reshape(-1, width)
    if (matrix[:, : len(header)] != header).any():
        return None
    return _numbers(matrix[:, len(header) :].flatten(), spec.dtype)


def _decoded(lists: Lists, spec: Tensor | Image, size: int, decode: Callable[[bytes], Array]) -> Column:
    """Decode values that tell their own shape, one by one."""
    arrays = []
    for row, encoded in zip(lists.rows.tolist(), lists.values):
        try:
            array = decode(encoded)
        except Misfit as misfit:
            raise Misfit(misfit.cause, row) from None
        if not shape_fits(array.shape, spec.shape):
            raise Misfit(
                f"expected the shape {spec.shape}, found {array.shape}. Put None for a size that varies.", row
            )
        arrays.append(array)
    shapes = np.array([array.shape for array in arrays], np.int64).reshape(len(arrays), len(spec.shape))
    values: Values
    if spec.dtype in TEXT_DTYPES:
        values = BytesColumn.from_list([string for array in arrays for string in array.flat])
    else:
        values = np.concatenate([np.empty(0, numpy_dtype(spec.dtype)), *arrays], axis=None)
    lists = Lists(lists.rows, shapes.prod(axis=1), values)
    return _arrange(lists, _typed(lists, spec.dtype), spec, size, shapes)
