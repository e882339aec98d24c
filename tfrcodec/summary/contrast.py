"""Show how two values differ, however far in the difference lies."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrcodec.example.columns import Ragged
from tfrcodec.summary.contents import as_text
from tfrcodec.summary.differences import unequal_numbers
from tfrcodec.summary.records import describe, describe_type

_CONTEXT = 20  # characters that are shown before the first that differs


def contrast(a: Any, b: Any) -> tuple[str, str, str]:
    """Return the index of the first item that differs, such as "[97]", and a line for each value."""
    if isinstance(a, bytes) and isinstance(b, bytes):
        return "", *_contrast_bytes(a, b)
    if describe_type(a) != describe_type(b):
        return "", f"{describe_type(a)} {describe(a)}".strip(), f"{describe_type(b)} {describe(b)}".strip()
    if not isinstance(a, list | np.ndarray | Ragged) or not len(a):
        return "", describe(a), describe(b)
    at = _first_unequal(a, b) or 0
    inner, one, other = contrast(a[at], b[at])
    return f"[{at}]" * (len(a) > 1) + inner, one, other


def _first_unequal(a: Any, b: Any) -> int | None:
    """Return the first index at which two lists, or feature lists, of one type and length differ."""
    if isinstance(a, np.ndarray):
        return next(map(int, unequal_numbers(a, b).nonzero()[0]), None)
    for at, (one, other) in enumerate(zip(a, b)):
        if describe_type(one) != describe_type(other):
            return at
        is_leaf = one is None or isinstance(one, bytes)
        if (one != other) if is_leaf else _first_unequal(one, other) is not None:
            return at
    return None


def _contrast_bytes(a: bytes, b: bytes) -> tuple[str, str]:
    shared = min(len(a), len(b))
    at = int(
        np.append(np.frombuffer(a, np.uint8, shared) != np.frombuffer(b, np.uint8, shared), True).argmax()
    )
    one, other = as_text(a), as_text(b)
    if one is not None and other is not None:
        start = max(0, len(a[:at].decode(errors="ignore")) - _CONTEXT)
        return "..." * bool(start) + describe(one[start:]), "..." * bool(start) + describe(other[start:])
    first, second = (f"{describe(v)}; from byte {at}: {v[at : at + 8].hex(' ') or 'nothing'}" for v in (a, b))
    return first, second
