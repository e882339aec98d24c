"""A column of byte strings."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from tfrcodec.example.indexing import Indexable, checked_offsets, preview
from tfrcodec.spans import Array, each_span, lengths_of, offsets_of, pack_spans, split_spans

_LONG_VALUE = 1024
_ROUND = 2048


class BytesColumn(Indexable):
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
        self.offsets = checked_offsets(offsets, len(self.data))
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
        # Joining needs 80 bytes of scratch for each value, so many are joined in rounds.
        rounds = (
            [b"".join(encoded[at : at + _ROUND]) for at in range(0, len(encoded), _ROUND)]
            if len(encoded) > 4 * _ROUND
            else encoded
        )
        data, offsets = np.frombuffer(bytearray().join(rounds), np.uint8), offsets_of(lengths_of(encoded))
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
        if len(self.shape) > 1:
            return iter(self.tolist())
        values = each_span(*self._spans())
        return map(bytes.decode, values) if self.text else values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Left to itself NumPy would pick its S dtype, which drops trailing NULs.
        return np.array(self.reshape(-1).tolist(), dtype or object).reshape(self.shape)

    def __repr__(self) -> str:
        return f"BytesColumn({preview(self[:3], len(self))}, shape={self.shape})"

    def tolist(self) -> list[Any]:
        if len(self.shape) > 1:
            return np.asarray(self).tolist()
        values = split_spans(*self._spans())
        return list(map(bytes.decode, values)) if self.text else values

    def reshape(self, shape: int | tuple[int, ...]) -> Self:
        count = len(self.offsets) - 1
        return self._arranged(
            (count,) if shape == -1 else np.empty(count, "V0").reshape(shape).shape, self.text
        )

    def copy(self) -> Self:
        return self.trusted(self.data.copy(), self.offsets.copy(), self.shape, self.text)

    def _spans(self) -> tuple[Array, Array, Array]:
        data, starts = self._held
        return data, self.offsets[:-1] if starts is None else starts, self.offsets[1:] - self.offsets[:-1]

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
