"""The two column types that NumPy lacks, and what all three kinds of column have in common."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from tfrcodec.spans import Array, expand_ranges, lengths_of, offsets_of, pack_spans, split_spans

_LONG_VALUE = 1024


class _Rows:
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


def _checked_offsets(offsets: Any, size: int) -> Array:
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


def _preview(rows: Iterable[Any], count: int) -> str:
    shown = [text if len(text := " ".join(repr(row).split())) <= 40 else text[:37] + "..." for row in rows]
    return f"[{', '.join(shown + ['...'] * (count > len(shown)))}]"


class BytesColumn(_Rows):
    """Byte strings in one buffer: value i is `data[offsets[i]:offsets[i + 1]]`.

    Long values stay in the block that they were read with until `data` is asked for, since taking
    them out as `bytes` would copy them a second time.

    `shape` arranges the values as an array's would. If `text`, they are UTF-8 and come out as `str`.
    """

    __slots__ = ("_held", "offsets", "shape", "text")

    def __init__(
        self, data: Any, offsets: Any, shape: tuple[int, ...] | None = None, text: bool = False
    ) -> None:
        self._held: tuple[Array, Array | None] = np.frombuffer(data, np.uint8), None
        self.offsets = _checked_offsets(offsets, len(self.data))
        self.shape = (len(self.offsets) - 1,) if shape is None else tuple(shape)
        self.text = text
        if math.prod(self.shape) != len(self.offsets) - 1:
            raise ValueError(f"{len(self.offsets) - 1} values do not fill the shape {shape}")

    @classmethod
    def trusted(
        cls, data: Array, offsets: Array, shape: tuple[int, ...] | None = None, text: bool = False
    ) -> Self:
        """Build a column from parts that are known to agree, without the cost of checking them."""
        column = cls.__new__(cls)
        column._held, column.offsets, column.text = (data, None), offsets, text
        column.shape = (len(offsets) - 1,) if shape is None else shape
        return column

    @classmethod
    def from_spans(cls, data: Array, starts: Array, lengths: Array) -> Self:
        """Return spans of a buffer that will not change. They keep it alive only if they are most of it."""
        if len(starts) * _LONG_VALUE < len(data) < 2 * lengths.sum():
            column = cls.trusted(data, offsets_of(lengths))
            column._held = data, starts
            return column
        return cls.trusted(*pack_spans(data, starts, lengths))

    @classmethod
    def from_list(cls, values: Sequence[bytes] | Sequence[str]) -> Self:
        text = len(values) > 0 and isinstance(values[0], str)
        encoded: Sequence[Any] = list(map(str.encode, values)) if text else values  # type: ignore[arg-type]
        data, offsets = np.frombuffer(bytearray().join(encoded), np.uint8), offsets_of(lengths_of(encoded))
        if offsets[-1] != len(data):
            raise TypeError("the values must all be bytes, or all be str")
        return cls.trusted(data, offsets, None, text)

    @property
    def data(self) -> Array:
        data, starts = self._held
        if starts is not None:
            data = pack_spans(data, starts, np.diff(self.offsets))[0]
            self._held = data, None
        return data

    @property
    def nbytes(self) -> int:
        return int(self.offsets[-1]) + self.offsets.nbytes

    def __reduce__(self) -> tuple[Any, ...]:
        return self.trusted, (self.data, self.offsets, self.shape, self.text)

    def __eq__(self, other: object) -> Any:
        """Compare value by value, as an array does. Text equals its UTF-8 bytes."""
        others = np.array(np.asarray(other) if isinstance(other, BytesColumn) else other, object)
        others.flat[:] = [value.encode() if isinstance(value, str) else value for value in others.flat]
        return np.asarray(self._arranged(self.shape, False)) == others

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), 1024):
            yield from self[start : start + 1024].tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Left to itself NumPy would pick its S dtype, which drops trailing NULs.
        return np.array(self.reshape(-1).tolist(), dtype or object).reshape(self.shape)

    def __repr__(self) -> str:
        return f"BytesColumn({_preview(self[:3], len(self))}, shape={self.shape})"

    def tolist(self) -> list[Any]:
        if len(self.shape) > 1:
            return np.asarray(self).tolist()
        data, starts = self._held
        values = split_spans(
            data, self.offsets[:-1] if starts is None else starts, self.offsets[1:] - self.offsets[:-1]
        )
        return list(map(bytes.decode, values)) if self.text else values

    def reshape(self, shape: int | tuple[int, ...]) -> Self:
        count = len(self.offsets) - 1
        return self._arranged(
            (count,) if shape == -1 else np.empty(count, "V0").reshape(shape).shape, self.text
        )

    def copy(self) -> Self:
        return self.trusted(self.data.copy(), self.offsets.copy(), self.shape, self.text)

    def _arranged(self, shape: tuple[int, ...], text: bool) -> Self:
        column = self.trusted(self._held[0], self.offsets, shape, text)
        column._held = self._held
        return column

    def _row(self, index: int) -> Any:
        if len(self.shape) > 1:
            return self._slice(index, index + 1).tolist()[0]
        data, starts = self._held
        low, high = self.offsets[index : index + 2].tolist()
        start = low if starts is None else starts[index]
        value = data[start : start + high - low].tobytes()
        return value.decode() if self.text else value

    def _slice(self, start: int, stop: int) -> Self:
        shape = stop - start, *self.shape[1:]
        if len(shape) > 1:
            width = math.prod(shape[1:])
            start, stop = start * width, stop * width
        offsets = self.offsets[start : stop + 1]
        data, starts = self._held
        column = self.trusted(data, offsets - offsets[0], shape, self.text)
        column._held = (
            (data[offsets[0] : offsets[-1]], None) if starts is None else (data, starts[start:stop])
        )
        return column

    def _take(self, rows: Array) -> Self:
        width = math.prod(self.shape[1:])
        items = (rows[:, None] * width + np.arange(width)).reshape(-1)
        starts = self.offsets.take(items)
        data, offsets = pack_spans(self.data, starts, self.offsets[1:].take(items) - starts)
        return self.trusted(data, offsets, (len(rows), *self.shape[1:]), self.text)


def _exact_values(values: Sequence[Any]) -> Any:
    """NumPy alone would drop trailing NULs, make text of numbers beside text, and round large integers."""
    if values and isinstance(values[0], bytes | str):
        return BytesColumn.from_list(values)
    array = np.asarray(values)
    if array.dtype.kind in "SU" or (array.dtype.kind == "f" and (abs(array) >= 2.0**53).any()):
        return np.array(values, object)
    return array


class Ragged(_Rows):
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
        if not isinstance(self.values, _Rows):
            self.values = np.asanyarray(self.values)
        self._present: tuple[Array, Array, int] | None = None
        self.offsets = _checked_offsets(offsets, len(self.values))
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
        return f"Ragged({_preview(head, len(self))}, rows={len(self)})"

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
