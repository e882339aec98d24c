"""How JSON Lines spells what JSON lacks: as objects with one key that starts with "$"."""

from __future__ import annotations

import base64
from itertools import pairwise
from typing import Any

import numpy as np

KEEP_ORDER = "$keep_order"  # true in a line whose record does not have its keys in the usual order
BYTES, FLOAT, EMPTY = "$base64", "$float", "$empty"
TAGS = (BYTES, FLOAT, EMPTY)
NO_STEPS, NO_KIND = "steps", "no kind"

_SPECIAL_BITS = {"NaN": 0x7FC00000, "Infinity": 0x7F800000, "-Infinity": 0xFF800000}
_SPECIAL_NAMES = {bits: name for name, bits in _SPECIAL_BITS.items()}


class Empty(list[Any]):
    """An empty list that knows its kind."""

    def __init__(self, kind: str) -> None:
        if kind not in ("int64", "float32", "bytes", NO_STEPS, NO_KIND):
            raise ValueError(f"{kind!r} is no kind of list")
        self.kind = kind


def spell_bytes(value: bytes) -> Any:
    try:
        if b"\0" not in value:
            return value.decode()
    except UnicodeDecodeError:
        pass
    return {BYTES: base64.b64encode(value).decode()}


def spell_special(value: Any) -> dict[str, str]:
    bits = int(np.float32(value).view(np.uint32))
    return {FLOAT: _SPECIAL_NAMES.get(bits) or f"{bits:#x}"}


def read_special(name: str) -> np.float32:
    return np.uint32(_SPECIAL_BITS.get(name) or int(name, 16)).view(np.float32)


def read_object(pairs: list[tuple[str, Any]]) -> Any:
    """Return a JSON object as a dict, or as the value that it stands for."""
    if len(pairs) == 1 and pairs[0][0] in TAGS:
        [(tag, text)] = pairs
        if not isinstance(text, str):
            raise ValueError(f"{tag} takes a string")
        if tag == BYTES:
            return base64.b64decode(text, validate=True)
        return read_special(text) if tag == FLOAT else Empty(text)
    members = dict(pairs)
    if len(members) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        raise ValueError(f"the key {next(a for a, b in pairwise(keys) if a == b)!r} comes twice")
    return members
