"""Thumbnails of the images in sample records."""

from __future__ import annotations

import base64
import io
import math
import re
from typing import Any, NamedTuple

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.columns import BytesColumn, Ragged, Row
from tfrcodec.example.tensors import parse_tensor
from tfrcodec.extras import require
from tfrcodec.spans import Array
from tfrcodec.summary.contents import IMAGE_FORMATS, as_text, file_format, opened_image, tensor_type

TINY = 72  # an image up to this size is shown with its pixels sharp

_SIDE = 224
_MOST_PIXELS = 2**26
_LONGEST_NAME = 256  # text under a key such as "image" is a file's name, but dim pixels can pass for text
_IMAGE_NAME = re.compile(
    r"(?i)(^|[^a-z])(image|img|pixel|frame|photo|picture)s?([^a-z](raw|data|bytes|encoded))?$"
)


class Thumbnail(NamedTuple):
    """`url` is a data URL, or None for an image that cannot be decoded. `size` is the image's own."""

    url: str | None
    size: tuple[int, int] = (0, 0)
    is_guess: bool = False


def thumbnail(name: str, row: Row) -> Thumbnail | None:
    """Return a thumbnail of the feature's first value, or None if that is no image."""
    value = row.get(name)
    while isinstance(value, list | Ragged | BytesColumn) and len(value):
        value = value[0]
    if isinstance(value, bytes):
        if as_text(value) is None and file_format(value) in IMAGE_FORMATS:
            return _of_file(value, _boxes(row) if name == "image/encoded" else [])
        value = _as_array(value)
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return None
    is_named = bool(_IMAGE_NAME.search(name))
    shape = _likely_shape(value.size, row) if is_named and value.ndim == 1 else value.shape
    if not _is_image_shape(shape) or not (is_named or (value.dtype == np.uint8 and value.ndim == 3)):
        return None
    image = _of_pixels(value.reshape(shape))
    return Thumbnail(_data_url(image, []), image.size, is_guess=value.ndim == 1)


def _boxes(row: Row) -> list[list[float]]:
    """Return the boxes of a record in the layout of TensorFlow's Object Detection API."""
    sides = [np.ravel(row.get(f"image/object/bbox/{side}", ())) for side in ("xmin", "ymin", "xmax", "ymax")]
    if any(side.dtype.kind != "f" for side in sides):
        return []
    boxes = np.array(list(zip(*sides))).reshape(-1, 4).clip(0, 1)
    return boxes[(boxes[:, :2] <= boxes[:, 2:]).all(axis=1)].tolist()


def _as_array(value: bytes) -> Array | None:
    tensor = tensor_type(value)
    try:
        if tensor and math.prod(tensor[1]) <= len(value):
            return parse_tensor(value, tensor[0])
    except Misfit:
        return None
    return np.frombuffer(value, np.uint8) if len(value) >= _LONGEST_NAME or as_text(value) is None else None


def _is_image_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and min(shape[:2]) >= 4 and shape[2:] in ((), (1,), (3,), (4,))


def _likely_shape(size: int, row: Row) -> tuple[int, ...]:
    """Go by the record's own height and width, or else take the image for a square."""
    sides = [
        int(np.ravel(value)[0])
        for side in ("height", "width")
        for key, value in row.items()
        if key.lower().endswith(side)
        and isinstance(value, np.ndarray | np.integer)
        and value.dtype.kind in "iu"
        and value.size == 1
    ]
    for channels in (3, 1, 4):
        shape = (*(sides if len(sides) == 2 else [math.isqrt(size // channels)] * 2), channels)
        if math.prod(shape) == size and _is_image_shape(shape):
            return shape
    return (size,)


def _of_file(value: bytes, boxes: list[list[float]]) -> Thumbnail:
    require("PIL.Image", "image")
    try:
        with opened_image(value) as image:
            size = image.size
            image.draft(None, (_SIDE, _SIDE))
            if image.width * image.height > _MOST_PIXELS:
                return Thumbnail(None, size)
            plain = _of_pixels(np.asarray(image)) if image.mode.startswith(("I", "F")) else image
            return Thumbnail(
                _data_url(plain.convert("RGBA" if plain.has_transparency_data else "RGB"), boxes), size
            )
    except Exception:
        return Thumbnail(None)


def _of_pixels(pixels: Array) -> Any:
    """Numbers other than uint8 are stretched, from their least to their greatest."""
    if pixels.dtype != np.uint8:
        levels = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0) / 2  # halved, so the range fits
        pixels = np.rint((levels - levels.min()) / (np.ptp(levels) or 1) * 255).astype(np.uint8)
    return require("PIL.Image", "image").fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _data_url(image: Any, boxes: list[list[float]]) -> str:
    """Pixels only: a photo's comments and location do not go into a page that is sent around."""
    image.info.clear()
    is_exact = max(image.size) <= TINY or image.mode == "RGBA"
    image.thumbnail((_SIDE, _SIDE))
    for box in boxes:
        corners = [share * (side - 1) for share, side in zip(box, image.size * 2)]
        require("PIL.ImageDraw", "image").Draw(image).rectangle(
            corners, outline="#ffd400", width=1 + image.width // 128
        )
    kind, file = "png" if is_exact else "jpeg", io.BytesIO()
    image.save(file, kind, quality=80)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
