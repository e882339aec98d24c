"""From columns to Arrow arrays that share their buffers."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tfrcodec.errors import Misfit, Place, SchemaError
from tfrcodec.example.casts import to_text
from tfrcodec.example.columns import BytesColumn, Column, Columns, Ragged
from tfrcodec.example.specs import Schema, Sequence, Spec, VarLen
from tfrcodec.spans import Array, offsets_of

# On a field, this tells a feature list from a plain list of the same Arrow type.
FEATURE_LIST = {b"tfrcodec": b"feature_list"}

_NAMED_TYPES = {"bytes": pa.large_binary(), "str": pa.large_string(), "bfloat16": pa.float32()}


def arrow_schema(schema: Schema, scalars: Container[str] = ()) -> pa.Schema:
    """Return the Arrow form of `schema`. `VarLen` features among `scalars` become nullable scalars."""
    fields = []
    for name, spec in schema.items():
        try:
            arrow_type = _arrow_type(spec)
        except pa.ArrowNotImplementedError:
            raise SchemaError(
                f"Arrow has no type for {spec}. Leave it out with columns=.", feature=name
            ) from None
        if isinstance(spec, VarLen) and name in scalars:
            arrow_type = arrow_type.value_type
        fields.append(
            pa.field(name, arrow_type, metadata=FEATURE_LIST if isinstance(spec, Sequence) else None)
        )
    return pa.schema(fields)


def _arrow_type(spec: Spec) -> pa.DataType:
    if isinstance(spec, Sequence):
        return pa.large_list(_arrow_type(spec.spec))
    arrow_type = _NAMED_TYPES.get(spec.dtype) or pa.from_numpy_dtype(np.dtype(spec.dtype))
    for size in reversed((None,) if isinstance(spec, VarLen) else spec.shape):
        arrow_type = pa.list_(arrow_type, size) if size else pa.large_list(arrow_type)
    return arrow_type


def export_stream(
    schema: Schema, decoded: Iterable[tuple[int, Columns]], scalars: Container[str] = ()
) -> pa.RecordBatchReader:
    """Return a stream that decodes each batch when it is asked for."""
    target = arrow_schema(schema, scalars)

    def batches() -> Iterator[pa.RecordBatch]:
        first = 0
        for size, columns in decoded:
            yield to_record_batch(size, columns, target, first)
            first += size

    return pa.RecordBatchReader.from_batches(target, batches())


def to_record_batch(size: int, columns: Columns, target: pa.Schema, first: int = 0) -> pa.RecordBatch:
    """Return `size` rows with exactly the types of `target`. Errors number the rows from `first`."""
    arrays = []
    for field in target:
        try:
            arrays.append(to_array(columns[field.name], field.type))
        except Misfit as misfit:
            misfit.feature = field.name
            raise misfit.at(Place(record=first + misfit.index)) from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise SchemaError(f"it cannot be given as {field.type}: {error}", feature=field.name) from None
    if not arrays:
        return pa.RecordBatch.from_struct_array(pa.nulls(size, pa.struct([])).fill_null({}))
    return pa.RecordBatch.from_arrays(arrays, schema=target)


def to_array(column: Column, target: pa.DataType) -> pa.Array:
    if isinstance(column, Ragged):
        return _from_ragged(column, target)
    if len(column.shape) > 1:
        rows, width, *inner = column.shape
        values = to_array(column.reshape((rows * width, *inner)), target.value_type)
        return _lists(values, np.arange(rows + 1) * width, None, target)
    if isinstance(column, BytesColumn):
        text = target in (pa.string(), pa.large_string())
        if text and not column.text:
            to_text(column)
        buffers = [None, _buffer(column.offsets), _buffer(column.data)]
        array = pa.Array.from_buffers(_NAMED_TYPES["str" if text else "bytes"], len(column), buffers)
    elif column.dtype == bool:
        array = pa.Array.from_buffers(pa.bool_(), len(column), [None, _bits(column)])
    else:  # pa.array would import pandas, which takes longer than most reads
        numbers = column.astype(np.float32) if column.dtype.kind == "V" else column  # bfloat16
        array = pa.Array.from_buffers(
            pa.from_numpy_dtype(numbers.dtype), len(column), [None, _buffer(numbers)]
        )
    return array if array.type == target else array.cast(target)


def _buffer(values: Array) -> pa.Buffer:
    # Rust consumers, such as Polars, need aligned values.
    return pa.py_buffer(np.require(values, requirements=["C", "A"]))


def _bits(flags: Array) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _validity(missing: Array | None) -> pa.Buffer | None:
    return _bits(~missing) if missing is not None and missing.any() else None


def _from_ragged(column: Ragged, target: Any) -> pa.Array:
    if not pa.types.is_nested(target):
        return _nullable_scalars(column, target)
    if column.shapes is None:
        return _lists(to_array(column.values, target.value_type), column.offsets, column.missing, target)
    # Axis by axis: a row has one list on this axis for each item of the axes before it.
    levels: list[tuple[Array, Array | None, Any]] = []
    repeats = np.ones(len(column), np.int64)
    for sizes in column.shapes.T:
        levels.append((offsets_of(sizes.repeat(repeats)), None if levels else column.missing, target))
        repeats, target = repeats * sizes, target.value_type
    array = to_array(column.values, target)
    for level in reversed(levels):
        array = _lists(array, *level)
    return array


def _nullable_scalars(column: Ragged, target: pa.DataType) -> pa.Array:
    if (wrong := (column.lengths != 1) & ~column.missing).any():
        row = wrong.argmax()
        raise Misfit(
            f"expected one value or none, found a list of {column.lengths[row]}. "
            "Pass a schema that declares it VarLen, such as tfrcodec.infer_schema(source).",
            row,
        )
    positions = [_validity(column.missing), _buffer(column.offsets)]
    return to_array(column.values, target).take(pa.Array.from_buffers(pa.int64(), len(column), positions))


def _lists(values: pa.Array, offsets: Array, missing: Array | None, target: pa.DataType) -> pa.Array:
    rows, validity = len(offsets) - 1, _validity(missing)
    if (
        validity is None
        and pa.types.is_fixed_size_list(target)
        and (np.diff(offsets) == target.list_size).all()
    ):
        return pa.Array.from_buffers(target, rows, [None], children=[values])
    lists = pa.Array.from_buffers(
        pa.large_list(values.type), rows, [validity, _buffer(offsets)], children=[values]
    )
    return lists if lists.type == target else lists.cast(target)
