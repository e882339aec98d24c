"""The three kinds of column: an array, a `BytesColumn` and a `Ragged`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from tfrcodec.example.bytes_column import BytesColumn
from tfrcodec.example.ragged import Ragged
from tfrcodec.spans import Array

__all__ = ["BytesColumn", "Column", "Columns", "Ragged", "Row", "concatenate"]

Column: TypeAlias = Array | BytesColumn | Ragged
Columns: TypeAlias = dict[str, Any]
Row: TypeAlias = dict[str, Any]


def concatenate(parts: Sequence[Any]) -> Any:
    """Join columns of one type, in order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, Ragged) and all(part._present for part in parts):
        rows, counts, sizes = zip(*(part._present for part in parts))
        starts = list(accumulate(sizes, initial=0))
        all_rows = np.concatenate([held + start for held, start in zip(rows, starts)])
        values = concatenate([part.values for part in parts])
        return Ragged.sparse(values, all_rows, np.concatenate(counts), starts[-1], first.is_sequence)
    shifted, total = [first.offsets[:1]], 0
    for part in parts:
        shifted.append(part.offsets[1:] + total)
        total += part.offsets[-1]
    offsets = np.concatenate(shifted)
    if isinstance(first, BytesColumn):
        shape = (sum(map(len, parts)), *first.shape[1:])
        return BytesColumn.trusted(np.concatenate([part.data for part in parts]), offsets, shape, first.text)
    values, missing = (
        concatenate([part.values for part in parts]),
        np.concatenate([part.missing for part in parts]),
    )
    shapes = None if first.shapes is None else np.concatenate([part.shapes for part in parts])
    return Ragged.trusted(values, offsets, missing, first.is_sequence, shapes)
