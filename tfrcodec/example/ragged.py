"""A column of rows of different lengths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tfrcodec.example.bytes_column import BytesColumn
from tfrcodec.example.indexing import Indexable, checked_offsets, preview
from tfrcodec.spans import Array, expand_ranges, offsets_of


def _exact_values(values: Sequence[Any]) -> Any:
    """NumPy alone would drop trailing NULs, make text of numbers beside text, and round large integers."""
    if values and isinstance(values[0], bytes | str):
        return BytesColumn.from_list(values)
    array = np.asarray(values)
    if array.dtype.kind in "SU" or (array.dtype.kind == "f" and (abs(array) >= 2.0**53).any()):
        return np.array(values, object)
    return array


class Ragged(Indexable):
    """Rows of different lengths: row i is `values[offsets[i]:offsets[i + 1]]`.

    `missing` marks the rows that have no list at all; they read as None. `is_sequence` says that
    the values are the steps of a feature list. Where more than the first axis varies, `values` is
    flat and `shapes` holds each row's shape.
    """

    __slots__ = ("_present", "is_sequence", "missing", "offsets", "shapes", "values")

    def __init__(
        self, values: Any, offsets: Any, missing: Any = None, *, is_sequence: bool = False, shapes: Any = None
    ) -> None:
        self.values: Any = _exact_values(values) if isinstance(values, list | tuple) else values
        if not isinstance(self.values, Indexable):
            self.values = np.asanyarray(self.values)
        self._present: tuple[Array, Array, int] | None = None
        self.offsets = checked_offsets(offsets, len(self.values))
        self.missing: Array = np.zeros(len(self), bool) if missing is None else np.asarray(missing, bool)
        self.is_sequence = is_sequence
        self.shapes: Array | None = None if shapes is None else np.asarray(shapes, np.int64)
        if self.missing.shape != (len(self),) or self.lengths[self.missing].any():
            raise ValueError("missing needs one flag for each row, and a missing row must hold no values")
        if self.shapes is not None and not np.array_equal(self.shapes.prod(axis=1), self.lengths):
            raise ValueError("each row's shape must hold exactly that row's values")

    @classmethod
    def trusted(
        cls,
        values: Any,
        offsets: Array,
        missing: Array,
        is_sequence: bool = False,
        shapes: Array | None = None,
    ) -> Self:
        """Build a column from parts that are known to agree, without the cost of checking them."""
        column = cls.__new__(cls)
        column.values, column.offsets, column.missing = values, offsets, missing
        column.is_sequence, column.shapes, column._present = is_sequence, shapes, None
        return column

    @classmethod
    def sparse(cls, values: Any, rows: Array, counts: Array, size: int, is_sequence: bool = False) -> Self:
        """Build a column of `size` rows, of which only `rows` have values.

        Its offsets and mask are spelt out when first used, so that many rare features take little memory.
        """
        column = cls.__new__(cls)
        column.values, column._present = values, (rows, counts, size)
        column.is_sequence, column.shapes = is_sequence, None
        return column

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in ("offsets", "missing") or self._present is None:
                raise AttributeError(f"'Ragged' object has no attribute {name!r}")
            rows, counts, size = self._present
            lengths, self.missing = np.zeros(size, np.int64), np.ones(size, bool)
            lengths[rows], self.missing[rows] = counts, False
            self.offsets = offsets_of(lengths)
            return getattr(self, name)

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.offsets.nbytes + self.missing.nbytes

    def __len__(self) -> int:
        return len(self.offsets) - 1 if self._present is None else self._present[2]

    def __iter__(self) -> Iterator[Any]:
        if self.shapes is not None:
            return map(self._row, range(len(self)))
        return iter(self._cut(self.values.tolist() if isinstance(self.values, BytesColumn) else self.values))

    def __eq__(self, other: object) -> bool:
        raise TypeError(
            "rows of different lengths cannot be compared at once. Compare .values, or .tolist()."
        )

    def __repr__(self) -> str:
        head = (row[:20].tolist() if hasattr(row, "tolist") else row for row in self[:3])
        return f"Ragged({preview(head, len(self))}, rows={len(self)})"

    def tolist(self) -> list[Any]:
        if self.shapes is not None:
            return [row.tolist() if hasattr(row, "tolist") else row for row in self]
        return self._cut(self.values.tolist())

    def to_padded(self, fill: Any = None, length: int | None = None) -> Array:
        """Return a dense array, with `fill` (by default zero or empty) after each row's values.

        Rows are padded to `length`, or to the longest; a longer row is an error, never cut.
        Bytes give an array of objects.
        """
        values = self.values.to_padded(fill) if isinstance(self.values, Ragged) else np.asarray(self.values)
        if fill is None:
            leaves = self.values.values if isinstance(self.values, Ragged) else self.values
            fill = ("" if leaves.text else b"") if isinstance(leaves, BytesColumn) else 0
        shapes = self.lengths[:, None] if self.shapes is None else self.shapes
        longest, *others = shapes.max(axis=0, initial=0).tolist()
        if length is not None and longest > length:
            raise ValueError(f"row {shapes[:, 0].argmax()} has {longest} values, more than length={length}")
        padded = np.empty(
            (len(self), longest if length is None else length, *others, *values.shape[1:]), values.dtype
        )
        padded.fill(fill)
        if values.dtype.kind in "biu" and values.dtype.type(fill) != fill:
            raise ValueError(f"the fill {fill!r} does not fit in {values.dtype}")
        if self.shapes is None:
            padded[np.arange(padded.shape[1]) < shapes] = values
        else:
            for target, shape, start, end in zip(padded, shapes.tolist(), self.offsets, self.offsets[1:]):
                target[tuple(map(slice, shape))] = values[start:end].reshape(shape)
        return padded

    def _cut(self, values: Any) -> list[Any]:
        edges = self.offsets.tolist()
        rows = [values[start:end] for start, end in pairwise(edges)]
        for index in self.missing.nonzero()[0].tolist():
            rows[index] = None
        return rows

    def _row(self, index: int) -> Any:
        if self.missing[index]:
            return None
        row = self.values[self.offsets[index] : self.offsets[index + 1]]
        if self.shapes is not None:
            row = row.reshape(tuple(self.shapes[index].tolist()))
        return row.tolist() if isinstance(row, BytesColumn) else row

    def _slice(self, start: int, stop: int) -> Self:
        if self._present is not None:
            rows, counts, _ = self._present
            low, high = rows.searchsorted((start, stop)).tolist()
            values = self.values[counts[:low].sum() : counts[:high].sum()]
            return self.sparse(
                values, rows[low:high] - start, counts[low:high], stop - start, self.is_sequence
            )
        offsets = self.offsets[start : stop + 1]
        first = offsets[0]
        return self._with_rows(self.values[first : offsets[-1]], offsets - first, slice(start, stop))

    def _take(self, rows: Array) -> Self:
        lengths = self.lengths.take(rows)
        return self._with_rows(
            self.values[expand_ranges(self.offsets.take(rows), lengths)], offsets_of(lengths), rows
        )

    def _with_rows(self, values: Any, offsets: Array, rows: Array | slice) -> Self:
        shapes = None if self.shapes is None else self.shapes[rows]
        return self.trusted(values, offsets, self.missing[rows], self.is_sequence, shapes)
