"""Quicker equals of `take_cell` for the commonest types of value.

Where one is in doubt it raises one of `SHORT_CUT_ERRORS`, and `take_cell` must decide.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from tfrcodec.example.casts import SAFE_FLOAT, numpy_dtype
from tfrcodec.example.cells import ITEM_DTYPES, bytes_list, cell_content, packed_ints, take_cell
from tfrcodec.example.specs import TEXT_DTYPES, Fixed, Image, StepSpec, VarLen
from tfrcodec.example.wire import (
    BYTES,
    FIELD_1,
    FLOAT,
    INT64,
    ONE_STRING,
    field_header,
    varint,
)
from tfrcodec.spans import Array

Taker: TypeAlias = Callable[[Any], bytes]

SHORT_CUT_ERRORS = (KeyError, TypeError, ValueError, OverflowError, struct.error)
_INT64, _FLOAT32 = struct.Struct("<q"), struct.Struct("<f")


@lru_cache(maxsize=1024)
def short_cuts(spec: StepSpec) -> dict[type, Taker]:
    takers: dict[type, Taker] = dict.fromkeys([list, tuple], partial(take_cell, spec))
    if isinstance(spec, Image) or spec.dtype in TEXT_DTYPES:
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
    if count is None and not values:
        return b""
    if count in (None, len(values)) and values and type(values[0]) in allowed:
        try:
            return bytes_list(list(map(str.encode, values)) if type(values[0]) is str else values)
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
        return INT64, packed_ints(array.reshape(-1).astype(np.int64, copy=False))
    if array.dtype.char != "f":
        raise TypeError
    return FLOAT, cell_content(FLOAT, _take_float_array(array))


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
