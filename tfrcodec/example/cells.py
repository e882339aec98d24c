"""Take one record's value of one feature as a cell: bytes that the caller can no longer change.

A cell of numbers holds raw int64 or float32. Any other holds the feature's content in its wire form.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import quiet_nans
from tfrcodec.example.columns import Ragged
from tfrcodec.example.images import encode_png
from tfrcodec.example.inputs import (
    as_numbers,
    as_strings,
    check_raw_size,
    check_shape,
    stored_numbers,
)
from tfrcodec.example.messages import message_class
from tfrcodec.example.runs import Runs, string_runs
from tfrcodec.example.specs import TEXT_DTYPES, Image, Raw, StepSpec, Tensor
from tfrcodec.example.tensors import serialize_strings, tensor_header
from tfrcodec.example.varint import encode_runs
from tfrcodec.example.wire import (
    BYTES,
    FIELD_1,
    FLOAT,
    INT64,
    field,
    varint,
)
from tfrcodec.spans import Array, lengths_of

ITEM_DTYPES: dict[int, np.dtype[Any]] = {INT64: np.dtype("<i8"), FLOAT: np.dtype("<f4")}
_INT64 = struct.Struct("<q")


def take_cell(spec: StepSpec, value: Any) -> bytes:
    """Return the cell for any value, or raise `Misfit`."""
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
            else bytes_list(strings)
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
        return array.tobytes()
    if isinstance(spec, Image):
        return field(FIELD_1, encode_png(array))
    return field(
        FIELD_1,
        (tensor_header(spec.dtype, array.shape) if isinstance(spec, Tensor) else b"") + array.tobytes(),
    )


def cell_content(kind: int, cell: bytes) -> bytes:
    """Return one cell in its wire form."""
    if kind == FLOAT and (0x7F in (tops := cell[3::4]) or 0xFF in tops):  # perhaps a NaN
        return quiet_nans(np.frombuffer(cell, np.float32)).tobytes()
    if kind != INT64:
        return cell
    if len(cell) == _INT64.size:
        return varint(_INT64.unpack(cell)[0])
    return packed_ints(np.frombuffer(cell, np.int64))


def packed_ints(values: Array) -> bytes:
    if len(values) > 1600:
        data, _, lengths = encode_runs(values, np.array([0, len(values)]))
        return data[: lengths[0]].tobytes()
    message = message_class("Int64List")()
    message.value.extend(values.tolist())
    packed = message.SerializeToString()
    return packed[2 + (len(packed) > 129) :]  # past the tag and a length of one byte or two


def cells_as_runs(kind: int, rows: Iterable[int], cells: list[bytes], size: int) -> Runs:
    """Return the cells of some `rows` out of `size` as one run each."""
    present = None if len(cells) == size else np.fromiter(rows, np.int64, len(cells))
    if kind not in ITEM_DTYPES:
        return string_runs(kind, present, cells)
    dtype = ITEM_DTYPES[kind]
    return Runs(kind, present, lengths_of(cells) // dtype.itemsize, np.frombuffer(b"".join(cells), dtype))


def _check_text(strings: list[bytes]) -> None:
    try:
        b" ".join(strings).decode()
    except UnicodeDecodeError:
        raise Misfit('a value is not UTF-8 text. Declare the feature as "bytes".') from None


def bytes_list(strings: list[bytes]) -> bytes:
    message = message_class("BytesList")()
    message.value.extend(strings)
    return message.SerializeToString()
