"""The protobuf wire form of an Example, one field at a time.

Every field is a tag byte, a varint length and the content. A map entry is nested five deep:
entry(key, value(kind(run of values))).
"""

from __future__ import annotations

from functools import lru_cache

FIELD_1, FIELD_2 = 0x0A, 0x12

# A feature's kind is the tag of the list that it holds.
NO_KIND, BYTES, FLOAT, INT64 = 0x00, 0x0A, 0x12, 0x1A
# Not on the wire: a feature list, and a bytes list whose content is its one bare value.
STEPS, ONE_STRING = 0xFF, 0xFE
KIND_NAMES = {BYTES: "bytes", FLOAT: "float32", INT64: "int64"}


_BYTES = [bytes([byte]) for byte in range(256)]


def varint(value: int) -> bytes:
    if 0 <= value < 0x80:
        return _BYTES[value]
    value &= 0xFFFFFFFFFFFFFFFF
    encoded = []
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


@lru_cache(maxsize=2**14)
def field_header(tag: int, size: int) -> bytes:
    return bytes([tag]) + varint(size)


def field(tag: int, content: bytes) -> bytes:
    return field_header(tag, len(content)) + content


@lru_cache(maxsize=2**14)
def feature_header(tag: int, kind: int, size: int) -> bytes:
    """Return the bytes of a Feature field that come before its `size` bytes of content.

    The content is a run of numbers, the fields of a bytes list, or the steps of a feature list.
    """
    header = field_header(FIELD_1, size) if kind == ONE_STRING or (size and kind in (FLOAT, INT64)) else b""
    if kind not in (STEPS, NO_KIND):
        header = field_header(BYTES if kind == ONE_STRING else kind, len(header) + size) + header
    return field_header(tag, len(header) + size) + header


@lru_cache(maxsize=2**15)
def entry_header(key: str, kind: int, size: int) -> bytes:
    """Return the bytes of a map entry that come before its feature's content."""
    header = field(FIELD_1, key.encode()) + feature_header(FIELD_2, kind, size)
    return field_header(FIELD_1, len(header) + size) + header


def key_order(key: str) -> bytes:
    """Sort as protobuf's deterministic mode does under upb: a key follows the keys that it prefixes."""
    return key.encode() + b"\xff"
