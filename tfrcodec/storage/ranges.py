"""Read a remote file in few requests: in order as large chunks, or at random as joined ranges."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Generator, Iterable
from typing import Any

_FREE_GAP = 1 << 18  # downloading this much costs less than another request
_LONGEST_SPAN = 16 << 20


class ChunkReader(io.RawIOBase):
    """A seekable binary file over `chunks(start)`, which yields the bytes from `start` to the end."""

    def __init__(self, chunks: Callable[[int], Generator[bytes, None, None]], size: int | None) -> None:
        self._start_chunks, self._size = chunks, size
        self._chunks = chunks(0)
        self._chunk = memoryview(b"")
        self._used = self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._size is not None

    def readinto(self, buffer: Any) -> int:
        if self._used == len(self._chunk):
            try:
                self._chunk, self._used = memoryview(next(self._chunks, b"")), 0
            except BaseException:
                self._restart(self._position)  # a failed generator would next look like the end
                raise
        view = memoryview(buffer).cast("B")
        size = min(len(view), len(self._chunk) - self._used)
        view[:size] = self._chunk[self._used : self._used + size]
        self._used += size
        self._position += size
        return size

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = int(offset) + (0, self._position, self._size or 0)[whence]
        used = self._used + position - self._position
        if 0 <= used <= len(self._chunk):
            self._used, self._position = used, position
        else:
            self._restart(position)
        return position

    def _restart(self, position: int) -> None:
        self._chunks.close()
        self._chunks = self._start_chunks(position)
        self._chunk, self._used, self._position = memoryview(b""), 0, position

    def close(self) -> None:
        self._chunks.close()
        self._chunk = memoryview(b"")
        super().close()


def read_joined(
    starts: Iterable[int], sizes: Iterable[int], fetch: Callable[[list[tuple[int, int]]], Iterable[bytes]]
) -> list[bytes]:
    """Return each range's bytes. `fetch` is given fewer, longer spans, as (start, stop)."""
    ranges = [(int(start), int(start + size)) for start, size in zip(starts, sizes)]
    spans: list[tuple[int, int]] = []
    members: list[list[int]] = []
    for index in sorted(range(len(ranges)), key=ranges.__getitem__):
        start, stop = ranges[index]
        if spans and start - spans[-1][1] <= _FREE_GAP and stop - spans[-1][0] <= _LONGEST_SPAN:
            spans[-1] = spans[-1][0], max(stop, spans[-1][1])
            members[-1].append(index)
        else:
            spans.append((start, stop))
            members.append([index])
    pieces = [b""] * len(ranges)
    for (base, _), indices, data in zip(spans, members, fetch(spans)):
        for index in indices:
            pieces[index] = data[ranges[index][0] - base : ranges[index][1] - base]
    return pieces
