"""What the two column types that NumPy lacks have in common."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from tfrcodec.spans import Array


class Indexable:
    """Indexing as NumPy does it: an int gives a row; a slice, index array or mask gives a column."""

    __slots__ = ()

    def __len__(self) -> int:
        raise NotImplementedError

    def _row(self, index: int) -> Any:
        raise NotImplementedError

    def _slice(self, start: int, stop: int) -> Self:
        raise NotImplementedError

    def _take(self, rows: Array) -> Self:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            return (
                self._slice(start, max(start, stop))
                if step == 1
                else self._take(np.arange(start, stop, step))
            )
        if isinstance(index, tuple):
            first, *rest = index
            if not rest:
                return self[first]
            if not hasattr(first, "__index__"):
                raise IndexError("index one row first, or make an array with to_padded() or np.asarray()")
            return self[operator.index(first)][rest[0] if len(rest) == 1 else tuple(rest)]
        if np.ndim(index):
            return self._take(np.arange(len(self))[index])
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"row {index} is out of range for a column of {len(self)} rows")
        return self._row(operator.index(index) % len(self))


def checked_offsets(offsets: Any, size: int) -> Array:
    checked = np.asarray(offsets).astype(np.int64, casting="same_kind", copy=False)
    if (
        checked.ndim != 1
        or not len(checked)
        or checked[0]
        or checked[-1] != size
        or (np.diff(checked) < 0).any()
    ):
        raise ValueError(f"offsets must rise from 0 to the number of values, {size}")
    return checked


def preview(rows: Iterable[Any], count: int) -> str:
    shown = [text if len(text := " ".join(repr(row).split())) <= 40 else text[:37] + "..." for row in rows]
    return f"[{', '.join(shown + ['...'] * (count > len(shown)))}]"
