"""Blocks whose checksums are verified by the thread that first looks at their bytes.

Threads must take turns to read a file, since each block starts where the last ends. Leaving the
checksums out of that turn nearly halves it.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any, NoReturn, TypeAlias

from tfrcodec.errors import Place
from tfrcodec.framing.block import Block, Locator, in_file
from tfrcodec.framing.checksum import count_valid
from tfrcodec.framing.pacing import Pacing
from tfrcodec.framing.scan import follow_lengths
from tfrcodec.spans import Array, padded_buffer
from tfrcodec.stream.pieces import SMALL_RUN

_LARGEST_READ = 2**23

# Raises the error for the damaged record at the start of these bytes.
Refuse: TypeAlias = Callable[[Array, Place], NoReturn]


class DeferredBlock(Block):
    """`bounds` takes the lengths on trust, but `data` raises `CorruptRecordError` unless all is well."""

    __slots__ = ("_is_verified", "_raw", "_refuse")

    def __init__(self, raw: Array, bounds: Array, locate: Locator, refuse: Refuse) -> None:
        self._raw, self._refuse, self._is_verified = raw, refuse, False
        self.bounds, self.locate = bounds, locate

    @property
    def data(self) -> Array:  # type: ignore[override]
        if not self._is_verified:
            if (good := count_valid(self._raw, self.bounds)) < len(self):
                self._refuse(self._raw[self.bounds[good] : self.bounds[good + 1]], self.locate(good))
            self._is_verified = True
        return self._raw

    def slice(self, start: int, stop: int) -> Block:
        if self._is_verified:
            return Block.slice(self, start, stop)
        locate = self.locate
        return DeferredBlock(
            self._raw, self.bounds[start : stop + 1], lambda index: locate(start + index), self._refuse
        )


def deferred_blocks(
    raw: Any, name: str, size: int, pacing: Pacing, refuse: Refuse
) -> Generator[Block, None, tuple[int, int]]:
    """Yield blocks of a plain file while all looks usual, and return the next record and its offset."""
    record = offset = 0
    has_waited = False
    while size - offset >= SMALL_RUN:
        wanted = min(pacing.size, size - offset)
        data = padded_buffer(wanted)
        raw.seek(offset)
        bounds = follow_lengths(data, 0, raw.readinto(data.data[:wanted]))
        if bounds[-1] < SMALL_RUN:
            if pacing.size >= min(size - offset, _LARGEST_READ):
                break
            pacing.size = min(4 * pacing.size, _LARGEST_READ)  # a record that is longer than the read
            continue
        # The rest of a batch gets one more read: a long record, or a false length, may never fit in one.
        kept = pacing.keep(bounds, may_wait=offset + wanted < size and not has_waited)
        has_waited = not kept
        if kept:
            yield DeferredBlock(data, bounds[: kept + 1], in_file(name, record, offset, bounds), refuse)
            record, offset = record + kept, offset + int(bounds[kept])
    return record, offset
