"""Floats as text that people can read, and that gives the same float32 back."""

from __future__ import annotations

import numpy as np

from tfrcodec.example.casts import SAFE_FLOAT
from tfrcodec.spans import Array

_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


def short_doubles(values: Array) -> Array:
    """Return doubles with short decimal forms that round to `values`: 0.1, not 0.10000000149011612.

    An integer over an exact power of ten is the double nearest to that decimal, so it prints as it.
    Large values stay exact, since reading refuses a decimal that float32 would move by 0.5.
    """
    with np.errstate(all="ignore"):
        exact = values.astype(np.float64)
        if values.dtype != np.float32:
            return exact
        sizes = np.abs(exact)
        rows = np.flatnonzero((sizes > 1e-13) & (sizes < SAFE_FLOAT))
        leading = np.floor(np.log10(sizes[rows])).astype(np.int64)
        for digits in range(6, 10):
            scales = _EXACT_POWERS.take(digits - 1 - leading, mode="clip")
            rounded = np.rint(exact[rows] * scales) / scales
            fits = rounded.astype(np.float32) == values[rows]
            exact[rows[fits]] = rounded[fits]
            rows, leading = rows[~fits], leading[~fits]
    return exact
