"""Cut a stream of bytes into runs of verified records and whatever lies between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from tfrcodec.errors import CorruptRecordError
from tfrcodec.framing.checksum import FOOTER, HEADER, LENGTH, OVERHEAD, header_is_valid
from tfrcodec.framing.gaps import CUT, Break, Piece, Run
from tfrcodec.framing.pacing import Pacing
from tfrcodec.framing.resync import find_headers
from tfrcodec.framing.scan import scan
from tfrcodec.spans import PADDING, Array, padded_buffer
from tfrcodec.storage import StreamDamage

ReadInto: TypeAlias = Callable[[memoryview], int]

_WHOLE_FILE = 2**21  # a file up to this size is read at once

# After damage, work starts on few bytes and grows, so that its cost follows the distance to the next.
_FIRST_STEP, _SEARCH_STEP = 2**10, 2**18
_ANY_SIZE = 2**62
SMALL_RUN = 2**16

# False headers can claim the same bytes over and over. Past this, checking them would be quadratic.
_MOST_CLAIMS_PER_BYTE = 256


class _Window:
    """`data[at:filled]` is read but not yet passed on. A buffer is never filled twice."""

    def __init__(self, readinto: ReadInto, offset: int, size: int | None) -> None:
        self._readinto = readinto
        self._expected_end = None if size is None else offset + size
        self.data = np.empty(0, np.uint8)
        self.base = offset
        self.at = self.filled = 0
        self.ended = False
        self.failure: str | None = None

    def refill(self, usual: int, needed: int = 0) -> None:
        """Start a buffer of about `usual` bytes, with room for `needed` from `at` on."""
        rest = self.data[self.at : self.filled]
        self.base += self.at
        capacity = usual if max(needed, len(rest)) < usual else max(needed, len(rest)) + usual // 8
        # A length is believed only as far as there are bytes, so a false one allocates little.
        if self._expected_end is not None and (left := self._expected_end - self.base) >= len(rest):
            capacity = left + 1 if left < max(capacity, _WHOLE_FILE) else capacity
        else:
            capacity = min(capacity, max(usual, 4 * len(rest)))
        self.data = padded_buffer(capacity)
        self.data[: len(rest)] = rest
        view, filled = self.data.data[:capacity], len(rest)
        try:
            while filled < capacity and (got := self._readinto(view[filled:])):
                filled += got
        except StreamDamage as damage:
            self.failure = damage.cause
        self.at, self.filled, self.ended = 0, filled, filled < capacity


def split_stream(
    readinto: ReadInto, name: str, offset: int = 0, size: int | None = None, pacing: Pacing | None = None
) -> Iterator[Piece]:
    """Yield the pieces of a stream that starts at `offset`. `size` is a hint, for sizing buffers.

    Nothing is searched for until a break has been taken, so stopping at the first one costs nothing.
    """
    pacing = pacing or Pacing()
    window = _Window(readinto, offset, size)
    window.refill(pacing.size)
    step, claimed = _ANY_SIZE, 0
    while True:
        stop = min(window.at + step, window.filled)
        bounds, damage, needed = scan(window.data, window.at, stop)
        wants_more = not damage and stop == window.filled and not window.ended
        if len(bounds) > 1 and (kept := pacing.keep(bounds, may_wait=wants_more)):
            yield _run(window, bounds[: kept + 1])
            window.at = int(bounds[kept])
        if wants_more:
            window.refill(pacing.size, int(bounds[-1]) - window.at + needed)
        if wants_more or (not damage and stop < window.filled):
            step = max(needed, min(8 * step, _ANY_SIZE))
            continue
        rest = window.data[window.at : window.filled].data
        if not len(rest) and not window.failure:
            return
        extent = LENGTH.unpack_from(rest)[0] + OVERHEAD if header_is_valid(rest) else HEADER.size
        is_whole = extent <= len(rest)
        zeroed = is_whole and not any(rest[extent - FOOTER.size : extent])
        yield Break(window.base + window.at, _cause(window, damage, zeroed), zeroed)
        claimed += extent * is_whole
        if claimed > _MOST_CLAIMS_PER_BYTE * (window.base + window.filled - offset):
            raise CorruptRecordError(
                f"damaged records overlap more than {_MOST_CLAIMS_PER_BYTE} deep, which is the limit. "
                "No accident does that: check where the file came from.",
                name,
                offset=window.base + window.at,
            )
        yield from _up_to_a_header(window, pacing.size)
        step = _FIRST_STEP


def _cause(window: _Window, damage: str | None, zeroed: bool) -> str:
    if not damage:
        return window.failure or CUT
    if window.base + window.at == 0 and not header_is_valid(window.data.data):
        return "the content is not a TFRecord file, or its first header is damaged"
    return damage + " (zeros stand in place of data)" * zeroed


def _run(window: _Window, bounds: Array) -> Run:
    start, end = int(bounds[0]), int(bounds[-1])
    # Whoever keeps a short run must not keep a long buffer with it.
    if end - start < min(SMALL_RUN, len(window.data) // 4):
        return Run(window.base + start, window.data[start : end + PADDING].copy(), bounds - start)
    return Run(window.base, window.data, bounds)


def _up_to_a_header(window: _Window, usual: int) -> Iterator[Array]:
    """Pass on the bytes from a break to the next valid header, or to the end of the stream."""
    skip, step = 1, _FIRST_STEP
    while True:
        start, stop = window.at, min(window.at + step, window.filled)
        found = find_headers(window.data, start + skip, stop)
        is_last = window.ended and stop == window.filled
        window.at = int(found[0]) if len(found) else stop if is_last else max(start, stop - HEADER.size + 1)
        yield window.data[start : window.at]
        if len(found) or is_last:
            return
        skip, step = skip if window.at == start else 0, min(4 * step, _SEARCH_STEP)
        if stop == window.filled:
            window.refill(usual)
