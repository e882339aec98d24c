"""Find where a split of a plain file begins, with no index and no word from other tasks.

The tasks on both sides of a cut call `first_record` with the same arguments, so their ranges tile
the file whatever it returns. Each reads its range as a file of its own, and fails unless it is a
run of whole, valid records. The first range starts at a true record; so, if all succeed, do all.
A wrong answer here can therefore fail a job, but cannot lose, repeat or invent a record.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfrcodec.errors import CorruptRecordError, TFRecordError
from tfrcodec.framing.checksum import HEADER, header_is_valid
from tfrcodec.framing.resync import find_headers
from tfrcodec.framing.scan import scan
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import Array, padded_buffer
from tfrcodec.storage import File

# Framed records inside a payload look like true ones, until that payload ends and their run
# breaks. So a record is believed once its run has gone on for this far, or to the end of the file.
LOOK_AHEAD = 2**24

_READ_BYTES = 2**22
_SCAN_BYTES = 2**20
_SEARCH_BYTES = 2**16
_MOST_WORK = 4 * MAX_RECORD_BYTES  # bytes checked for one cut; only damage all over takes this much


class Boundaries:
    """The record boundaries of a plain file, whose first bytes are `head`."""

    def __init__(self, file: File, head: bytes, look_ahead: int = LOOK_AHEAD) -> None:
        self._file, self._size = file, file.size or 0
        # A file of huge records, such as packed shards, gives itself away by its first.
        first_length = HEADER.unpack_from(head)[0] if header_is_valid(head) else 0
        self.look_ahead = max(look_ahead, 2 * first_length)
        self._held = padded_buffer(0)
        self._start = self._stop = self._work = 0

    def first_record(self, offset: int) -> int:
        """Return the start of the first record at or after `offset`, or the file's size."""
        if offset >= self._size:
            return self._size
        self._work = 0
        if offset <= self.look_ahead:  # as cheap as looking ahead, and certain
            reached, unbroken = self._follow(0, offset)
            if unbroken:
                return reached
        while offset < self._size:
            searched = min(offset + _SEARCH_BYTES, self._size)
            for candidate in self._headers(offset, searched):
                if candidate >= offset:
                    offset, unbroken = self._follow(candidate, candidate + self.look_ahead)
                    if unbroken:
                        return candidate
                    if self._work > _MOST_WORK:
                        cause = "the records here are damaged. `tfrcodec repair` saves every intact one."
                        raise CorruptRecordError(cause, self._file.name, offset=offset)
            offset = max(offset, searched)
        return self._size

    def _headers(self, start: int, stop: int) -> Iterator[int]:
        """Yield the offsets from `start` to `stop` at which a valid header begins."""
        size = min(stop + HEADER.size - 1, self._size) - start
        yield from (find_headers(self._bytes(start, size), 0, size) + start).tolist()

    def _follow(self, offset: int, goal: int) -> tuple[int, bool]:
        """Follow valid records. Return the first boundary from `goal` on and True, or the break and False."""
        goal, needed = min(goal, self._size), HEADER.size
        while offset < goal:
            if offset + needed > self._size:
                return offset, False
            data = self._bytes(offset, needed)
            bounds, damage, next_needed = scan(data, 0, min(self._stop - offset, needed + _SCAN_BYTES))
            self._work += max(needed, int(bounds[-1]))
            if offset + bounds[-1] >= goal:
                return offset + int(bounds[np.searchsorted(bounds, goal - offset)]), True
            offset, needed = offset + int(bounds[-1]), next_needed
            if damage:
                return offset, False
        return offset, True

    def _bytes(self, offset: int, size: int) -> Array:
        """Return a padded buffer that starts with at least `size` bytes from `offset`."""
        if not self._start <= offset <= self._stop - size:
            read = read_range(self._file, offset, min(offset + size + _READ_BYTES, self._size))
            self._start, self._stop, self._held = offset, offset + len(read), padded_buffer(len(read))
            self._held.data[: len(read)] = read
        return self._held[offset - self._start :]


def read_range(file: File, start: int, stop: int) -> bytes | memoryview:
    (read,) = file.read_ranges([start], [stop - start])
    if len(read) < stop - start:
        raise TFRecordError("the file became shorter while it was being read. Load it again.", file.name)
    return read
