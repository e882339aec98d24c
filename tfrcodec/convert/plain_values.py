"""Columns as the Python values that JSON can spell."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrcodec.convert.floats import short_doubles
from tfrcodec.example.casts import category
from tfrcodec.example.columns import BytesColumn, Column, Ragged


def plain_rows(
    column: Column, spell_bytes: Callable[[bytes], Any], spell_special: Callable[[Any], Any]
) -> list[Any]:
    """Return each row as a value or nested lists. `spell_special` is given NaNs and infinities."""
    return _plain(column, spell_bytes, spell_special, False).tolist()


def _plain(
    column: Any, spell_bytes: Callable[[bytes], Any], spell_special: Callable[[Any], Any], is_step: bool
) -> Any:
    if is_step and not isinstance(column, Ragged) and len(column.shape) == 1:
        column = column.reshape((len(column), 1))  # or a feature list would look like a plain list
    if isinstance(column, Ragged):
        values = _plain(column.values, spell_bytes, spell_special, column.is_sequence)
        return Ragged.trusted(values, column.offsets, column.missing, shapes=column.shapes)
    if isinstance(column, BytesColumn):
        if column.text:
            return column
        return np.fromiter(map(spell_bytes, column.reshape(-1).tolist()), object).reshape(column.shape)
    if category(column.dtype) != "f":
        return column
    flat = column.reshape(-1)
    doubles = short_doubles(flat)
    if len(special := np.flatnonzero(~np.isfinite(doubles))):
        doubles = doubles.astype(object)
        doubles[special] = np.fromiter(map(spell_special, flat[special]), object)
    return doubles.reshape(column.shape)
