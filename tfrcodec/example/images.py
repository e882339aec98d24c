"""Arrays as JPEG or PNG files, through Pillow."""

from __future__ import annotations

import io

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.specs import Image
from tfrcodec.extras import require
from tfrcodec.spans import Array

# What TensorFlow decodes. Naming them keeps a record from reaching Pillow's many other parsers.
_FORMATS = ["JPEG", "PNG", "GIF", "BMP", "WEBP"]
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def decode_image(encoded: bytes, spec: Image) -> Array:
    """Return the pixels, converted to the number of channels that `spec` asks for."""
    pillow = require("PIL.Image", "image")
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    try:
        image = pillow.open(io.BytesIO(encoded), formats=_FORMATS)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
            image = pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if channels is None:
            channels = (1 if image.mode in ("1", "L", "LA") else 3) + image.has_transparency_data
        if channels == 1:
            image.draft("L", None)  # a JPEG's own grey plane, as TensorFlow takes it
        pixels = np.asarray(image if image.mode == _MODES[channels] else image.convert(_MODES[channels]))
    except (OSError, ValueError, SyntaxError, EOFError, pillow.DecompressionBombError) as error:
        reason = "it is no JPEG or PNG file" if isinstance(error, pillow.UnidentifiedImageError) else error
        raise Misfit(
            f'the image cannot be decoded: {reason}. Declare it Fixed("bytes") to get the bytes.'
        ) from None
    return pixels[..., None] if pixels.ndim < len(spec.shape) else pixels


def encode_png(pixels: Array) -> bytes:
    if not pixels.size or pixels.shape[2:] not in ((), (1,), (2,), (3,), (4,)):
        raise Misfit(f"an image needs pixels and 1 to 4 channels, and this has the shape {pixels.shape}.")
    encoded = io.BytesIO()
    planes = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    require("PIL.Image", "image").fromarray(planes).save(encoded, "PNG")
    return encoded.getvalue()
