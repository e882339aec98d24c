"""Show how two values differ, however far in the difference lies."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrcodec.example.columns import Ragged
from tfrcodec.summary.contents import as_text
from tfrcodec.summary.records import as_json, describe, describe_type

_CONTEXT = 20  # characters that are shown before the first that differs


def contrast(a: Any, b: Any) -> tuple[str, str, str]:
    """Return the index of the first item that differs, such as "[97]", and a line for each value."""
    if isinstance(a, bytes) and isinstance(b, bytes):
        return "", *_contrast_bytes(a, b)
    if describe_type(a) != describe_type(b):
        return "", f"{describe_type(a)} {describe(a)}".strip(), f"{describe_type(b)} {describe(b)}".strip()
    if not isinstance(a, list | np.ndarray | Ragged) or not len(a):
        return "", describe(a), describe(b)
    # As text, NaN equals NaN and -0.0 is not 0.0.
    at = next((i for i, (x, y) in enumerate(zip(a, b)) if str(as_json(x)) != str(as_json(y))), 0)
    inner, one, other = contrast(a[at], b[at])
    return f"[{at}]" * (len(a) > 1) + inner, one, other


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
