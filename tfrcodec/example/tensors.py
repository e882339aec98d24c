"""Arrays as TensorFlow's serialized tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import numpy_dtype
from tfrcodec.example.messages import message_class, parse_message
from tfrcodec.example.specs import TEXT_DTYPES
from tfrcodec.example.wire import field, field_header
from tfrcodec.limits import MAX_RECORD_BYTES, MAX_REPEATED_VALUES
from tfrcodec.spans import Array

# For each dtype: TensorFlow's code, the list that holds it if the content is absent, and that list's type.
TENSOR_DTYPES = {
    "float32": (1, "float_val", "f4"),
    "float64": (2, "double_val", "f8"),
    "int32": (3, "int_val", "i4"),
    "uint8": (4, "int_val", "u1"),
    "int16": (5, "int_val", "i2"),
    "int8": (6, "int_val", "i1"),
    "bytes": (7, "string_val", "O"),
    "str": (7, "string_val", "O"),
    "complex64": (8, "scomplex_val", "f4"),
    "int64": (9, "int64_val", "i8"),
    "bool": (10, "bool_val", "?"),
    "bfloat16": (14, "half_val", "u2"),
    "uint16": (17, "int_val", "u2"),
    "complex128": (18, "dcomplex_val", "f8"),
    "float16": (19, "half_val", "u2"),
    "uint32": (22, "uint32_val", "u4"),
    "uint64": (23, "uint64_val", "u8"),
}
_CONTENT_TAG, _STRING_TAG = 0x22, 0x42


@lru_cache(maxsize=4096)
def tensor_header(dtype: str, shape: tuple[int, ...]) -> bytes:
    """Return the bytes of a serialized tensor that come before its values."""
    message = message_class("Tensor")(
        dtype=TENSOR_DTYPES[dtype][0], shape={"dim": [{"size": n} for n in shape]}
    )
    message.shape.SetInParent()
    size = 0 if dtype in TEXT_DTYPES else math.prod(shape) * numpy_dtype(dtype).itemsize
    return message.SerializeToString() + (field_header(_CONTENT_TAG, size) if size else b"")


def serialize_strings(strings: Sequence[bytes], shape: tuple[int, ...]) -> bytes:
    return tensor_header("bytes", shape) + b"".join(field(_STRING_TAG, string) for string in strings)


def parse_tensor(serialized: bytes, dtype: str) -> Array:
    """Return the array, by the rules of `tf.io.parse_tensor`. Strings come as objects."""
    tensor = parse_message("Tensor", serialized)
    found = [
        name for name, (code, _, _) in TENSOR_DTYPES.items() if tensor is not None and code == tensor.dtype
    ]
    if tensor is None or not found:
        raise Misfit(
            'the value is not a serialized tensor. Declare the feature Raw(dtype, shape) or Fixed("bytes").'
        )
    shape = tuple(dim.size for dim in tensor.shape.dim)
    if dtype not in found:
        raise Misfit(
            f'expected a {dtype} tensor, found {found[0]}. Declare it Tensor("{found[0]}", {shape}).'
        )
    _, list_name, list_dtype = TENSOR_DTYPES[dtype]
    target = np.dtype(object) if dtype in TEXT_DTYPES else numpy_dtype(dtype)
    size = math.prod(shape)
    damaged = Misfit(
        f'the tensor\'s data does not fit its shape {shape}. Declare it Fixed("bytes") to see the bytes.'
    )
    if (
        len(shape) > 32
        or min(shape, default=0) < 0
        or math.prod(filter(None, shape)) * target.itemsize > MAX_RECORD_BYTES
    ):
        raise damaged
    if content := tensor.content:
        if dtype in TEXT_DTYPES or len(content) != size * target.itemsize:
            raise damaged
        return np.frombuffer(content, target).reshape(shape)
    if size > max(len(serialized), MAX_REPEATED_VALUES):
        raise Misfit(
            f"the tensor stands for {size:,} values without storing them; "
            f"the limit is {MAX_REPEATED_VALUES:,}."
        )
    listed = np.array(list(getattr(tensor, list_name)), object if dtype in TEXT_DTYPES else None).astype(
        list_dtype
    )
    if dtype not in TEXT_DTYPES:
        listed = listed[: len(listed) // 2 * 2 if target.kind == "c" else None].view(target)
    # A short list repeats its last value, and an empty one means zeros.
    values = np.empty(size, target)
    values.fill(listed[-1] if len(listed) else b"" if dtype in TEXT_DTYPES else 0)
    values[: len(listed)] = listed[:size]
    return values.reshape(shape)
