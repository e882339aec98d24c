"""Tell what a bytes value holds: text, an image, a serialized tensor, or some other file."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tfrcodec.example.messages import parse_message
from tfrcodec.example.tensors import TENSOR_DTYPES
from tfrcodec.extras import require
from tfrcodec.wording import byte_size

IMAGE_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")

_SIGNATURES = re.compile(
    rb"(?P<JPEG>\xff\xd8\xff[\xc0-\xfe])|(?P<PNG>\x89PNG\r\n\x1a\n)|(?P<GIF>GIF8[79]a)|(?P<BMP>BM....\0\0\0\0)"
    rb"|(?P<WEBP>RIFF....WEBP)|(?P<TIFF>II\*\0|MM\0\*)|(?P<WAV>RIFF....WAVE)|(?P<FLAC>fLaC)|(?P<Ogg>OggS\0)"
    rb"|(?P<MP4>\0...ftyp)|(?P<NPY>\x93NUMPY)|(?P<gzip>\x1f\x8b\x08[\0-\x1f])",
    re.DOTALL,
)
# Text has no control characters but white space and the escape of coloured logs.
_TEXT_BYTES = bytes([*range(9, 14), 27, *range(32, 256)])
_TENSOR_NAMES = {code: name for name, (code, _, _) in reversed(TENSOR_DTYPES.items())}
_SHORT_BINARY = 16


def as_text(value: bytes) -> str | None:
    if value[:64].translate(None, _TEXT_BYTES) or value.translate(None, _TEXT_BYTES):
        return None
    try:
        return value.decode()
    except UnicodeDecodeError:
        return None


def file_format(value: bytes) -> str | None:
    """Return the name of the format whose signature starts `value`, which is not text."""
    match = _SIGNATURES.match(value)
    return match and match.lastgroup


def tensor_type(value: bytes) -> tuple[str, tuple[int, ...]] | None:
    """Return the dtype and shape, if `value` is what `tf.io.serialize_tensor` writes."""
    if value[:3:2] != b"\x08\x12" or (tensor := parse_message("Tensor", value)) is None:
        return None
    dtype, shape = _TENSOR_NAMES.get(tensor.dtype), tuple(dim.size for dim in tensor.shape.dim)
    if dtype is None or not (
        tensor.content or getattr(tensor, TENSOR_DTYPES[dtype][1]) or not math.prod(shape)
    ):
        return None
    return dtype, shape


@contextmanager
def opened_image(value: bytes) -> Iterator[Any]:
    """Give Pillow's image, not yet decoded. Pillow raises errors of many kinds for a broken one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with require("PIL.Image", "image").open(io.BytesIO(value), formats=IMAGE_FORMATS) as image:
            yield image


def describe_binary(value: bytes) -> str:
    """Return such as "JPEG 640x480, 51 KB". An image's width and height need Pillow."""
    size = byte_size(len(value))
    if tensor := tensor_type(value):
        return f"{tensor[0]} tensor {tensor[1]}, {size}"
    name = file_format(value)
    if name in IMAGE_FORMATS:
        with suppress(Exception), opened_image(value) as image:
            return f"{name} {image.width}x{image.height}, {size}"
    if name:
        return f"{name}, {size}"
    return repr(value) if len(value) <= _SHORT_BINARY else f"binary, {size}: {value[:8].hex(' ')} ..."
