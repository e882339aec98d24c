"""The pieces of a damaged stream, and what the bytes between good records tell."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from crc32c import crc32c

from tfrcodec.framing.checksum import FOOTER, HEADER, LENGTH, OVERHEAD, header_is_valid, mask, record_header
from tfrcodec.framing.losses import Kind
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import Array

CUT = "the file is cut inside this record"


class Run(NamedTuple):
    """Verified records, as a `Block` holds them. `base` is the stream offset of `data[0]`."""

    base: int
    data: Array
    bounds: Array

    @property
    def start(self) -> int:
        return self.base + int(self.bounds[0])

    @property
    def end(self) -> int:
        return self.base + int(self.bounds[-1])

    def largest(self) -> int:
        return int((self.bounds[1:] - self.bounds[:-1]).max())


class Break(NamedTuple):
    """No good record starts at `offset`. `zeroed` tells that a checksum there is all zeros."""

    offset: int
    cause: str
    zeroed: bool


class Lost(NamedTuple):
    start: int
    end: int
    kind: Kind
    cause: str


# After a break come its bytes, as arrays, up to the next valid header or the end of the stream.
Piece: TypeAlias = Run | Break | Array


class Gap:
    """The bytes from a break onwards, summed up in constant space."""

    def __init__(self, opening: Break) -> None:
        self.opening = opening
        self.start = self.end = opening.offset
        self.head = b""
        self.all_zeros = True
        self._crc = 0  # of the bytes between `head` and `_tail`
        self._tail = b""

    def add(self, data: Array) -> None:
        self.end += len(data)
        self.all_zeros = self.all_zeros and not data.any()
        view, lacking = data.data, HEADER.size - len(self.head)
        self.head += view[:lacking]
        body, last = view[lacking : -FOOTER.size], view[lacking:][-FOOTER.size :]
        tail = self._tail + last
        self._crc = crc32c(body, crc32c(tail[: -FOOTER.size], self._crc))
        self._tail = tail[-FOOTER.size :]

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def length(self) -> int:
        """The length field, or as much of it as there is."""
        return int.from_bytes(self.head[: LENGTH.size], "little")

    @property
    def claimed_end(self) -> int:
        """Where the record ends by its header, or 0 if that is not to be believed."""
        believed = header_is_valid(self.head) and self.length <= MAX_RECORD_BYTES
        return self.start + self.length + OVERHEAD if believed else 0

    def starts_like_a_header(self, longest: int) -> bool:
        """Tell whether either half of the length field is as a record of up to `longest` bytes has it."""
        low, high = int.from_bytes(self.head[:4], "little"), self.head[4 : LENGTH.size]
        return low > 0 and (low <= longest or high == bytes(4))

    def is_one_record(self) -> bool:
        """Tell whether the length, its checksum or the payload's checksum fits just these bytes."""
        length = self.size - OVERHEAD
        if length < 0 or self.all_zeros:
            return False
        if length == LENGTH.size and self.claimed_end:  # any header looks like 8 bytes and their checksum
            return self.length == length
        return (
            self.length == length
            or self.head[LENGTH.size :] == record_header(length)[LENGTH.size :]
            or self._tail == FOOTER.pack(mask(self._crc))
        )

    def lost(self, at_end: bool) -> Lost:
        return Lost(self.start, self.end, *self._diagnosis(at_end))

    def _diagnosis(self, at_end: bool) -> tuple[Kind, str]:
        if header_is_valid(self.head) and not self.claimed_end:
            return "too large", self.opening.cause
        if self.opening.zeroed and self.size >= HEADER.size:
            return "zeros", "zeros stand in place of data"
        if self.is_one_record():
            return "flipped", "bytes in this record were flipped or overwritten"
        if at_end and (self.size < HEADER.size or self.claimed_end > self.end):
            return "cut", CUT
        if self.start == 0 and not self.claimed_end:
            return "junk", "the file starts with bytes that are no record"
        return "junk", "bytes were overwritten, inserted or removed"
