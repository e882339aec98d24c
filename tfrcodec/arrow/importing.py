"""From Arrow arrays to the columns that the encoder takes. `Misfit.index` is a row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tfrcodec.arrow.exporting import FEATURE_LIST
from tfrcodec.errors import Misfit, Place, SchemaError
from tfrcodec.example.columns import BytesColumn, Column, Columns, Ragged
from tfrcodec.example.specs import TEXT_DTYPES, Schema, Sequence, Spec, VarLen
from tfrcodec.spans import Array, offsets_of, run_holding

_LARGE_STRINGS = (pa.large_string(), pa.large_binary())
_STRINGS = (pa.string(), pa.binary(), *_LARGE_STRINGS)

# For Arrow's null type, which shows no kind. An empty list of it is stored as `write` stores a plain `[]`.
NO_KIND = VarLen("str")


def from_record_batch(batch: pa.RecordBatch, schema: Schema | None = None, first: int = 0) -> Columns:
    """Return the batch's columns, sharing its buffers. Errors number the rows from `first`."""
    columns: Columns = {}
    for field, array in zip(batch.schema, batch.columns):
        for name, leaf in _leaves(field.name, array):
            spec = schema.get(name) if schema else None
            try:
                if name in columns:
                    raise SchemaError("two columns have this name. Rename one.", feature=name)
                columns[name] = _feature(leaf, spec, field)
            except Misfit as misfit:
                misfit.feature = name
                raise misfit.at(Place(record=first + misfit.index if len(batch) else None)) from None
    return columns


def schema_from_arrow(source: pa.Schema, declared: Schema | None = None) -> dict[str, Spec]:
    """Return a spec for each feature that Arrow data gives: the `declared` one, or one that fits its type."""
    empty = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in source], schema=source)
    schema: dict[str, Spec] = {}
    leaves = dict(leaf for name, array in zip(source.names, empty.columns) for leaf in _leaves(name, array))
    for name, column in from_record_batch(empty, declared).items():
        if declared and name in declared:
            schema[name] = declared[name]
            continue
        leaf = leaves[name]
        while _is_list(leaf.type):
            leaf = leaf.flatten()
        values = _values(leaf, None)
        spec = VarLen("bytes" if isinstance(values, BytesColumn) else values.dtype)
        spec = NO_KIND if types.is_null(leaf.type) else spec
        schema[name] = Sequence(spec) if isinstance(column, Ragged) and column.is_sequence else spec
    return schema


def _is_list(arrow_type: pa.DataType) -> bool:
    return isinstance(
        arrow_type,
        pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType,
    ) and not types.is_map(arrow_type)


def _leaves(name: str, array: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Yield arrays of plain values, or of lists of them. A struct gives one for each of its fields."""
    if types.is_dictionary(array.type):
        yield from ((inner, leaf.take(array.indices)) for inner, leaf in _leaves(name, array.dictionary))
    elif types.is_string_view(array.type) or types.is_binary_view(array.type):  # few kernels take these
        yield name, array.cast(pa.large_binary())
    elif isinstance(array, pa.ExtensionArray) and array.type.extension_name.startswith("arrow."):
        yield from _leaves(name, _storage(array))
    elif types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten()):
            yield from _leaves(f"{name}/{field.name}", child)
    elif _is_list(array.type):
        values = array.flatten()
        for inner_name, leaf in _leaves(name, values):
            if leaf is values:
                yield name, array
            else:
                offsets = pa.array(offsets_of(_lengths(array)))
                yield inner_name, pa.LargeListArray.from_arrays(offsets, leaf, mask=array.is_null())
    else:
        yield name, array


def _storage(array: Any) -> pa.Array:
    """Return the values of one of Arrow's own extension types, as they are meant and not as they lie."""
    storage = array.storage
    if array.type.extension_name == "arrow.bool8":
        return storage.cast(pa.bool_())
    if (axes := getattr(array.type, "permutation", None)) is None or axes == sorted(axes):
        return storage
    rows, size = np.arange(array.offset, array.offset + len(array)), storage.type.list_size
    order = np.arange(size).reshape(array.type.shape).transpose(axes).ravel()
    values = storage.values.take(pa.array((rows[:, None] * size + order).ravel()))
    return pa.FixedSizeListArray.from_arrays(values, size, mask=storage.is_null())


def _feature(array: pa.Array, spec: Spec | None, field: pa.Field) -> Any:
    if spec is not None:
        is_sequence = isinstance(spec, Sequence)
    else:
        is_sequence = _has_steps(array.type) or FEATURE_LIST.items() <= (field.metadata or {}).items()
    step = spec.spec if isinstance(spec, Sequence) else spec
    column = _column(array, step.dtype if step else None, is_sequence and _is_list(array.type))
    if not isinstance(column, Ragged) or not isinstance(column.values, Ragged):
        return column
    if is_sequence and not isinstance(column.values.values, Ragged):
        return column
    if spec is None:
        raise Misfit(
            "lists that are nested three deep have no stored form. Flatten them, or declare a Tensor."
        )
    return column.tolist()  # each row has a shape of its own


def _has_steps(arrow_type: Any) -> bool:
    """Lists of lists are a feature list, unless all their sizes are fixed, as an array's are."""
    levels = []
    while _is_list(arrow_type):
        levels.append(types.is_fixed_size_list(arrow_type))
        arrow_type = arrow_type.value_type
    return len(levels) > 1 and not all(levels)


def _column(array: pa.Array, declared: str | None, is_sequence: bool = False) -> Column:
    values: Any
    missing = null_mask(array)
    if not _is_list(array.type):
        try:
            values = _values(array.drop_null() if array.null_count else array, declared)
        except pa.ArrowInvalid as error:
            raise Misfit(
                f"it has no exact stored form ({error}). Cast the column to int64 or to text."
            ) from None
        if not array.null_count:
            return values
        return Ragged.trusted(values, offsets_of(~missing), missing)

    items, lengths = array.flatten(), _lengths(array)
    offsets = offsets_of(lengths)
    try:
        if items.null_count and not (is_sequence and _is_list(items.type)):
            raise Misfit(
                "a list holds a null, which has no stored form. Fill or drop it.",
                int(null_mask(items).argmax()),
            )
        values = _column(items, declared)
    except Misfit as misfit:
        raise Misfit(misfit.cause, min(run_holding(offsets, misfit.index), len(array) - 1)) from None
    is_even = types.is_fixed_size_list(array.type) or (len(array) and lengths.min() == lengths.max())
    if is_even and not (is_sequence or array.null_count or isinstance(values, Ragged)):
        return values.reshape((len(array), int(lengths.max(initial=0)), *values.shape[1:]))
    return Ragged.trusted(values, offsets, missing, is_sequence)


def null_mask(array: pa.Array) -> Array:
    return numbers_of(array.is_null()) if array.null_count else np.zeros(len(array), bool)


def _lengths(lists: pa.Array) -> Array:
    import pyarrow.compute as pc

    lengths = numbers_of(pc.list_value_length(lists))
    return np.where(null_mask(lists), 0, lengths) if lists.null_count else lengths


def numbers_of(array: pa.Array) -> Array:
    """View numbers or booleans, ignoring nulls. `to_numpy` would import pandas, which takes long."""
    if not len(array):
        return np.empty(0, _numpy_name(array.type))
    if types.is_boolean(array.type):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].view(bool)
    return np.frombuffer(array.buffers()[1], _numpy_name(array.type), array.offset + len(array))[
        array.offset :
    ]


def _numpy_name(arrow_type: pa.DataType) -> str:
    return f"float{arrow_type.bit_width}" if types.is_floating(arrow_type) else str(arrow_type)


def bytes_of(array: pa.Array) -> BytesColumn:
    """View text or binary values, ignoring nulls."""
    if not len(array):
        return BytesColumn.from_list([])
    if array.type not in _LARGE_STRINGS:
        array = array.cast(pa.large_binary())
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int64, array.offset + len(array) + 1)[array.offset :]
    return BytesColumn.trusted(
        np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]
    )


def _values(array: pa.Array, declared: str | None) -> Array | BytesColumn:
    kind = array.type
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind):
        return numbers_of(array)
    if kind in _STRINGS or types.is_fixed_size_binary(kind):
        return bytes_of(array)
    if types.is_null(kind):
        return BytesColumn.from_list([]) if declared in (None, *TEXT_DTYPES) else np.empty(0, np.int64)
    if declared in TEXT_DTYPES and (types.is_decimal(kind) or types.is_temporal(kind)):
        return bytes_of(array.cast(pa.large_string()))
    if types.is_date(kind):
        return numbers_of(array.cast(pa.date32()).view(pa.int32()))
    if types.is_timestamp(kind):
        return numbers_of(array.cast(pa.timestamp("us", kind.tz)).view(pa.int64()))
    if types.is_time(kind) or types.is_duration(kind):
        return numbers_of(
            array.cast(pa.time64("us") if types.is_time(kind) else pa.duration("us")).view(pa.int64())
        )
    if types.is_decimal(kind) and (kind.scale <= 0 or "int" in (declared or "")):
        return numbers_of(array.cast(pa.int64()))
    if types.is_decimal(kind) and declared:
        return numbers_of(array.cast(pa.string()).cast(pa.float64()))  # the direct cast is not the nearest
    if types.is_decimal(kind):
        raise Misfit(
            f'{kind} has no exact stored form. Declare it "str" to keep it, or "float32" to round it.'
        )
    raise Misfit(f"the Arrow type {kind} has no stored form. Convert the column, or leave it out.")
