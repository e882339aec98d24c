"""Decode images in TensorFlow's graph, to the same pixels as `tfrcodec.read` gives."""

from __future__ import annotations

from typing import Any, TypeAlias

import tensorflow as tf

from tfrcodec.example.specs import Image
from tfrcodec.tf.graph import require_all
from tfrcodec.tf.values import decode_each

Size: TypeAlias = tuple[int, int]

_JPEG = b"\xff\xd8"
_PNG_DEPTH_AT = 24
_LUMA = (19595, 38470, 7471)  # the ITU-R 601 weights, times 2**16


def decode_images(stored: Any, present: Any, spec: Image, size: Size | None, about: str) -> Any:
    """Return uint8 images, resized to `size` if there is one."""
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    if size and present is not None:
        stored = require_all(present, f"{about}a record has no image to resize.", stored)

    def decode(encoded: Any) -> Any:
        is_jpeg = tf.strings.substr(encoded, 0, len(_JPEG)) == _JPEG
        pixels = tf.cond(is_jpeg, lambda: _jpeg(encoded, channels), lambda: _other(encoded, channels))
        pixels = tf.ensure_shape(pixels, (*spec.shape[:2], channels))
        if size:
            pixels = tf.saturate_cast(tf.round(tf.image.resize(pixels, size, antialias=True)), tf.uint8)
        return pixels if len(spec.shape) == 3 else pixels[..., 0]

    return decode_each(stored, present, decode, tf.uint8, (*size, *spec.shape[2:]) if size else spec.shape)


def _jpeg(encoded: Any, channels: int | None) -> Any:
    colours = {None: 0, 2: 3, 4: 3}.get(channels, channels)
    # TensorFlow's default is a faster transform that moves pixels by a few levels.
    pixels = tf.io.decode_jpeg(encoded, colours, dct_method="INTEGER_ACCURATE")
    if channels not in (2, 4):
        return pixels
    return tf.concat([_grey(pixels) if channels == 2 else pixels, tf.ones_like(pixels[..., :1]) * 255], -1)


def _other(encoded: Any, channels: int | None) -> Any:
    colours = {None: 0, 1: 3, 2: 4}.get(channels, channels)
    pixels = tf.raw_ops.DecodeImage(contents=encoded, channels=colours, expand_animations=False)
    if colours == 4:
        # For a PNG of under 8 bits with no alpha, TensorFlow adds one that is not scaled up to 255.
        depth = tf.io.decode_raw(tf.strings.substr(encoded, _PNG_DEPTH_AT, 1), tf.uint8)
        added = tf.reduce_all(pixels[..., 3] == tf.bitwise.left_shift(tf.ones_like(depth), depth) - 1)
        pixels = tf.maximum(pixels, tf.cast(added & (depth < 8), tf.uint8) * (0, 0, 0, 255))
    return tf.concat([_grey(pixels), pixels[..., 3:]], -1) if channels in (1, 2) else pixels


def _grey(pixels: Any) -> Any:
    weighted = tf.reduce_sum(tf.cast(pixels[..., :3], tf.int32) * _LUMA, -1, keepdims=True)
    return tf.cast((weighted + 2**15) // 2**16, tf.uint8)
