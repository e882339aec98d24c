"""Take one record's value of one feature as a cell: bytes that the caller can no longer change.

A cell of integers holds raw int64. Any other holds the feature's content in its wire form.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import SAFE_FLOAT, numpy_dtype, quiet_nans
from tfrcodec.example.columns import BytesColumn, Ragged
from tfrcodec.example.images import encode_png
from tfrcodec.example.inputs import (
    STRING_TYPES,
    as_numbers,
    as_strings,
    check_raw_size,
    check_shape,
    stored_numbers,
)
from tfrcodec.example.messages import message_class
from tfrcodec.example.runs import Runs
from tfrcodec.example.specs import TEXT_DTYPES, Fixed, Image, Raw, Sequence, Spec, StepSpec, Tensor, VarLen
from tfrcodec.example.tensors import serialize_strings, tensor_header
from tfrcodec.example.varint import encode_runs
from tfrcodec.example.wire import (
    BYTES,
    FIELD_1,
    FLOAT,
    INT64,
    ONE_STRING,
    feature_header,
    field,
    field_header,
    varint,
)
from tfrcodec.spans import Array, lengths_of

Taker: TypeAlias = Callable[[Any], bytes]

ITEM_DTYPES: dict[int, np.dtype[Any]] = {INT64: np.dtype("<i8"), FLOAT: np.dtype("<f4")}
_INT64, _FLOAT32 = struct.Struct("<q"), struct.Struct("<f")


def take_cell(spec: Spec, value: Any) -> bytes:
    """Return the cell for any value, or raise `Misfit`."""
    if isinstance(spec, Sequence):
        return _take_steps(spec.spec, value)
    if isinstance(value, Ragged):
        raise Misfit("this is a feature list, but the feature is a plain list. Declare it Sequence(spec).")
    if spec.dtype in TEXT_DTYPES:
        strings, shape = as_strings(value)
        check_shape(shape, spec)
        if spec.dtype == "str":
            _check_text(strings)
        return (
            field(FIELD_1, serialize_strings(strings, shape))
            if isinstance(spec, Tensor)
            else _bytes_list(strings)
        )
    if isinstance(spec, Raw | Image) and isinstance(value, bytes | bytearray | memoryview):
        stored = bytes(value)
        if isinstance(spec, Raw):
            check_raw_size(len(stored), spec)
        return field(FIELD_1, stored)
    array = as_numbers(value)
    check_shape(array.shape, spec)
    array = stored_numbers(array, spec)
    if spec.kind != BYTES:
        return (quiet_nans(array) if spec.kind == FLOAT else array).tobytes()
    if isinstance(spec, Image):
        return field(FIELD_1, encode_png(array))
    return field(
        FIELD_1,
        (tensor_header(spec.dtype, array.shape) if isinstance(spec, Tensor) else b"") + array.tobytes(),
    )


def cell_content(kind: int, cell: bytes) -> bytes:
    """Return one cell in its wire form."""
    if kind != INT64:
        return cell
    if len(cell) == _INT64.size:
        return varint(_INT64.unpack(cell)[0])
    return _packed_ints(np.frombuffer(cell, np.int64))


def _packed_ints(values: Array) -> bytes:
    if len(values) > 1600:
        data, _, lengths = encode_runs(values, np.array([0, len(values)]))
        return data[: lengths[0]].tobytes()
    message = message_class("Int64List")()
    message.value.extend(values.tolist())
    packed = message.SerializeToString()
    return packed[2 + (len(packed) > 129) :]  # past the tag and a length of one byte or two


def cells_as_runs(kind: int, rows: Iterable[int], cells: list[bytes], size: int) -> Runs:
    """Return the cells of some `rows` out of `size` as one run each."""
    dtype = ITEM_DTYPES.get(kind, np.dtype(np.uint8))
    present = None if len(cells) == size else np.fromiter(rows, np.int64, len(cells))
    return Runs(kind, present, lengths_of(cells) // dtype.itemsize, np.frombuffer(b"".join(cells), dtype))


def _check_text(strings: list[bytes]) -> None:
    try:
        b" ".join(strings).decode()
    except UnicodeDecodeError:
        raise Misfit('a value is not UTF-8 text. Declare the feature as "bytes".') from None


def _bytes_list(strings: list[bytes]) -> bytes:
    message = message_class("BytesList")()
    message.value.extend(strings)
    return message.SerializeToString()


def _take_steps(spec: StepSpec, steps: Any) -> bytes:
    if isinstance(steps, STRING_TYPES) or not (
        isinstance(steps, list | tuple | range | Ragged | BytesColumn) or np.ndim(steps)
    ):
        raise Misfit(f"a feature list needs a list of steps, not a {type(steps).__name__}.")
    kind = spec.kind
    if type(steps) is np.ndarray and steps.size and kind != BYTES and steps.dtype != object:
        check_shape(steps.shape[1:], spec)
        whole = _flat_taker(spec.dtype)(steps)
        width = len(whole) // len(steps)
        cells = np.frombuffer(whole, f"V{width}").tolist()
        if kind == FLOAT:
            header = feature_header(FIELD_1, FLOAT, width)
            return header + header.join(cells)
        return b"".join(map(_short_int_step if width <= 16 else _int_step, cells))
    parts = []
    take = taker_for(spec)
    for index, step in enumerate(steps):
        if step is None:
            parts.append(field_header(FIELD_1, 0))
            continue
        try:
            content = cell_content(kind, take(step))
        except Misfit as misfit:
            raise Misfit(f"step {index}: {misfit.cause}") from None
        parts += feature_header(FIELD_1, kind, len(content)), content
    return b"".join(parts)


@cache
def _flat_taker(dtype: str) -> Taker:
    return taker_for(VarLen(dtype))


@lru_cache(maxsize=2**15)
def _short_int_step(cell: bytes) -> bytes:
    return _int_step(cell)


def _int_step(cell: bytes) -> bytes:
    content = cell_content(INT64, cell)
    return feature_header(FIELD_1, INT64, len(content)) + content


@lru_cache(maxsize=1024)
def taker_for(spec: Spec) -> Taker:
    """Return `take_cell` for one spec, by way of the short cuts."""
    takers = short_cuts(spec)

    def take(value: Any) -> bytes:
        try:
            return takers[type(value)](value)
        except SHORT_CUT_ERRORS:
            return take_cell(spec, value)

    return take


SHORT_CUT_ERRORS = (KeyError, TypeError, ValueError, OverflowError, struct.error)


@lru_cache(maxsize=1024)
def short_cuts(spec: Spec) -> dict[type, Taker]:
    """Return quicker equals of `take_cell` for the commonest types of value.

    Where one is in doubt it raises one of `SHORT_CUT_ERRORS`, and `take_cell` must decide.
    """
    takers: dict[type, Taker] = dict.fromkeys([list, tuple, Ragged], partial(take_cell, spec))
    if isinstance(spec, Sequence | Image) or spec.dtype in TEXT_DTYPES:
        takers[np.ndarray] = takers[list]
    else:
        takers[np.ndarray] = _array_taker(spec)
    if not isinstance(spec, Fixed | VarLen):
        return takers
    flat = isinstance(spec, VarLen) or len(spec.shape) == 1
    count = None if isinstance(spec, VarLen) or spec.varies else spec.size
    scalars, take_list = _SCALARS.get(spec.dtype, ({}, None))
    if spec.kind == INT64 and not scalars:
        low, high = (0, 1) if spec.dtype == "bool" else (np.iinfo(spec.dtype).min, np.iinfo(spec.dtype).max)
        scalars = dict.fromkeys(_INT_SCALARS, partial(_take_narrow_int, low, high))
    if flat and take_list:
        takers[list] = takers[tuple] = partial(take_list, count, takers[list])
    if isinstance(spec, VarLen) or spec.size == 1:
        takers.update(scalars)
    return takers


def _array_taker(spec: StepSpec) -> Taker:
    """An array whose values surely fit, and a shape that passed before, is only copied."""
    declared = numpy_dtype(spec.dtype)
    dtype = ITEM_DTYPES.get(spec.kind, declared)
    exact = spec.kind == BYTES or spec.dtype in (dtype.name, "float64")
    any_shape, has_floats = isinstance(spec, VarLen), spec.kind == FLOAT
    headers: dict[tuple[int, ...], bytes] = {}

    def take(array: Array) -> bytes:
        if array.dtype != dtype or not exact:
            if has_floats:  # the sum of squares is the quickest bound on the largest value
                is_safe = exact and array.dtype.char == "d" and float(np.vdot(array, array)) < SAFE_FLOAT**2
            else:
                is_safe = (
                    spec.kind == INT64
                    and array.dtype.char in "?bBhHiI"
                    and (exact or array.dtype == declared)
                )
            if not is_safe:
                return take_cell(spec, array)
            array = array.astype(dtype)
        cell = array.tobytes()
        if has_floats and (0x7F in (tops := cell[3::4]) or 0xFF in tops):  # perhaps a NaN
            return take_cell(spec, array)
        if any_shape:
            return cell
        if (header := headers.get(array.shape)) is None:
            whole = take_cell(spec, array)
            if len(headers) < 4096:
                headers[array.shape] = whole[: len(whole) - len(cell)]
            return whole
        return header + cell

    return take


def take_float(value: float) -> bytes:
    cell = _FLOAT32.pack(value)
    if -SAFE_FLOAT < value < SAFE_FLOAT or value != value or _FLOAT32.unpack(cell)[0] == value:
        return cell
    raise ValueError


def _take_narrow_int(low: int, high: int, value: Any) -> bytes:
    if low <= (value := int(value)) <= high:
        return _INT64.pack(value)
    raise ValueError


def _take_bytes(value: bytes) -> bytes:
    return field_header(FIELD_1, len(value)) + value


def _take_text(value: str) -> bytes:
    encoded = value.encode()
    return field_header(FIELD_1, len(encoded)) + encoded


def _take_ints(count: int | None, otherwise: Taker, values: list[Any]) -> bytes:
    if count in (None, len(values)) and values and type(values[0]) is int:
        try:
            return struct.pack(f"<{len(values)}q", *values)
        except (struct.error, TypeError):
            pass
    return otherwise(values)


def _take_floats(count: int | None, otherwise: Taker, values: list[Any]) -> bytes:
    if (
        count in (None, len(values))
        and set(map(type, values)) == {float}
        and sum(map(abs, values)) < SAFE_FLOAT
    ):
        return struct.pack(f"<{len(values)}f", *values)
    return otherwise(values)


def _take_strings(allowed: set[type], count: int | None, otherwise: Taker, values: list[Any]) -> bytes:
    if count in (None, len(values)) and values and type(values[0]) in allowed:
        try:
            return _bytes_list(list(map(str.encode, values)) if type(values[0]) is str else values)
        except (TypeError, ValueError):
            pass
    return otherwise(values)


_INT_SCALARS: dict[type, Taker] = dict.fromkeys(
    [int, bool, np.int64, np.int32, np.int16, np.int8, np.uint64, np.uint32, np.uint16, np.uint8], _INT64.pack
)
_INT_SCALARS[np.bool_] = lambda value: _INT64.pack(bool(value))
_FLOAT_SCALARS: dict[type, Taker] = {
    float: take_float,
    int: take_float,
    np.float64: take_float,
    np.float32: _FLOAT32.pack,
    np.float16: _FLOAT32.pack,
}
_SCALARS: dict[str, tuple[dict[type, Taker], Any]] = {
    "int64": (_INT_SCALARS, _take_ints),
    "float64": (_FLOAT_SCALARS, _take_floats),
    "float32": (_FLOAT_SCALARS | {float: _FLOAT32.pack}, _take_floats),
    "bytes": (
        {bytes: _take_bytes, str: _take_text, np.str_: _take_text},
        partial(_take_strings, {bytes, str}),
    ),
    "str": ({str: _take_text, np.str_: _take_text}, partial(_take_strings, {str})),
}


def _natural_int(value: int) -> tuple[int, bytes]:
    if not -(2**63) <= value < 2**63:
        raise OverflowError
    return INT64, varint(value)


def _natural_array(array: Array) -> tuple[int, bytes]:
    if array.dtype.char in "?bBhHiI" or array.dtype == np.int64:
        return INT64, _packed_ints(array.reshape(-1).astype(np.int64, copy=False))
    if array.dtype.char != "f":
        raise TypeError
    return FLOAT, _take_float_array(array)


_take_float_array = _array_taker(VarLen("float32"))

# With no schema and no other records, these types go straight to their kind and their wire form.
NATURAL_CONTENT: dict[type, Callable[[Any], tuple[int, bytes]]] = {
    int: _natural_int,
    bool: _natural_int,
    np.int64: lambda value: _natural_int(int(value)),
    float: lambda value: (FLOAT, take_float(value)),
    np.float32: lambda value: (FLOAT, _FLOAT32.pack(value)),
    bytes: lambda value: (ONE_STRING, value),
    str: lambda value: (ONE_STRING, value.encode()),
    np.ndarray: _natural_array,
}
