"""Inflate a damaged gzip or zlib file, starting again after each fault.

Inflating can start at a gzip member, or at a deflate block with a recognisable header: a stored
or a dynamic one (RFC 1951). What such a block copies from before the fault is unknown and comes
out as zeros. That does no harm, since a record is kept only if its own checksums are right.
"""

from __future__ import annotations

import zlib
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from tfrcodec.framing.checksum import FOOTER, HEADER, header_is_valid
from tfrcodec.spans import Array, windows

GZIP_MAGIC = b"\x1f\x8b\x08"
_CHUNK = 2**16
OVERRUN = 2**18  # how far past a cut inflating may go before it meets a fault
_MOST_OVERRUN_TRIALS = 16
_MOST_REREADS = 256  # false members can each overrun all the others, which would take quadratic time
_STEP = 2**13  # deflate packs at most 1,032 bytes into one, which bounds what one step gives
_TRIAL = 2**9  # more than the longest block header
_UNKNOWN_PAST = bytes(2**15)
_GZIP_TRAILER, _ZLIB_TRAILER = 8, 4

# A whole fixed block with one literal, in 19 bits. Up to seven of them fill any part of a byte.
_FILLER, _FILLER_BITS = 0b010 | 0b000010011 << 3, 19


def first_block(head: bytes) -> int | None:
    """Return the offset of deflate data that starts with a record, whatever the header before it says."""
    after_name = head.find(0, 10) + 1
    for start in (2, 10, after_name):
        with suppress(zlib.error):
            if header_is_valid(zlib.decompressobj(-15).decompress(head[start:], HEADER.size)):
                return start
    return None


def inflate_what_remains(head: bytes, read: Callable[[int], bytes], start: int | None) -> Iterator[bytes]:
    """Yield all that inflates of `head` and what `read` gives. `start` is the first block, if known."""
    inflater: Any = zlib.decompressobj(47 if start is None else -15)  # 47 takes both kinds of header
    is_zlib = start == 2 or (start is None and head[0] == 0x78)
    trailer = _ZLIB_TRAILER if is_zlib else _GZIP_TRAILER
    unread_trailer, is_first = 0 if start is None else trailer, True
    data, more = head, b"?"
    at = began = start or 0
    rereads_left = _MOST_REREADS * len(head)
    while more:
        dropped = max(0, min(at, len(data)) - OVERRUN)
        data, at, began = data[dropped:] + (more := read(_CHUNK)), at - dropped, max(0, began - dropped)
        rereads_left += _MOST_REREADS * len(more)
        limit, places = len(data) - (_TRIAL if more else 0), None
        while at < limit:
            if inflater is None:
                places = _possible_starts(data, at) if places is None else places
                inflater, at, is_member = _restart(data, places, at, limit)
                unread_trailer, is_first, began = 0 if is_member else trailer, False, at
                continue
            inflater, used = yield from _feed(inflater, data[at : min(at + _STEP, limit)])
            at += used
            has_ended = inflater is not None and inflater.eof
            if inflater and not has_ended and at < len(data):
                continue
            at += unread_trailer * has_ended
            if rereads_left > 0 and (member := _overrun_member(data, began + 1, at)):
                at, rereads_left = member, rereads_left - (at - member)
            elif has_ended and not is_first and not _is_between_members(data, at):
                # It may have been a compressed payload. Its record's checksum lets that be seen.
                yield data[at : at + FOOTER.size]
            inflater = None


def _is_between_members(data: bytes, at: int) -> bool:
    return at >= len(data) or data.startswith((GZIP_MAGIC, b"\x78\x9c"), at)


def _overrun_member(data: bytes, start: int, stop: int) -> int | None:
    """Return the start of a member whose bytes were taken for more of a cut one, up to the fault at `stop`.

    One that fails before `stop`, or ends amid other bytes, is a compressed payload in a stored block.
    """
    for _ in range(_MOST_OVERRUN_TRIALS):
        if (start := data.find(GZIP_MAGIC, start, stop + len(GZIP_MAGIC) - 1)) < 0:
            break
        with suppress(zlib.error):
            inflater, at = zlib.decompressobj(31), start
            while at < min(stop + _TRIAL, len(data)) and not inflater.eof:
                inflater.decompress(piece := data[at : at + _TRIAL])
                at += len(piece) - len(inflater.unused_data)
            if not inflater.eof or _is_between_members(data, at):
                return start
        start += 1
    return None


def _feed(inflater: Any, data: bytes) -> Generator[bytes, None, tuple[Any, int]]:
    """Yield what `data` inflates to. Return the inflater, or None after a fault, and the bytes used."""
    before = inflater.copy()
    try:
        yield inflater.decompress(data)
    except zlib.error:
        if len(data) == 1:
            return None, 1
        half = len(data) // 2
        inflater, used = yield from _feed(before, data[:half])
        return inflater, used
    return inflater, len(data) - len(inflater.unused_data)


def _restart(data: bytes, places: list[int], at: int, limit: int) -> tuple[Any, int, bool]:
    """Return an inflater for the first true start from `at` on, its position, and whether it is a member."""
    for index in range(bisect_left(places, 8 * at), bisect_left(places, 8 * limit)):
        start, bit = divmod(places[index], 8)
        if not bit and data.startswith(GZIP_MAGIC, start):
            return zlib.decompressobj(31), start, True
        # Fillers stand in for the bits before the block, which keeps later blocks on their byte bounds.
        fillers = next(count for count in range(8) if count * _FILLER_BITS % 8 == bit)
        lead = sum(_FILLER << _FILLER_BITS * count for count in range(fillers))
        first = (lead | data[start] >> bit << _FILLER_BITS * fillers).to_bytes(
            _FILLER_BITS * fillers // 8 + 1, "little"
        )
        with suppress(zlib.error):
            inflater = zlib.decompressobj(-15, _UNKNOWN_PAST)
            inflater.decompress(first)
            inflater.copy().decompress(data[start + 1 : start + _TRIAL])
            return inflater, start + 1, False
    return None, limit, False


def _possible_starts(data: bytes, start: int) -> list[int]:
    """Return, in order, the bit positions at which a member or a block may start, from byte `start` on."""
    data = data[start:]
    words = windows(np.frombuffer(data + bytes(16), np.uint8), "<u8")
    here = words[: len(data)].copy()
    is_member = here & 0xE0FFFFFF == int.from_bytes(GZIP_MAGIC, "little")
    is_stored = (here & 0xFE == 0) & ((here >> 8 ^ here >> 24) & 0xFFFF == 0xFFFF)
    places = [8 * (is_member | is_stored).nonzero()[0]]
    for bit in range(8):
        header = here >> bit
        starts = ((header & 6 == 4) & (header >> 3 & 31 < 30) & (header >> 8 & 31 < 30)).nonzero()[0]
        lengths = words[starts + (bit + 17) // 8] >> (bit + 17) % 8
        places.append(8 * starts[_is_complete_code(lengths, (header[starts] >> 13 & 15) + 4)] + bit)
    return (np.sort(np.concatenate(places)) + 8 * start).tolist()


def _is_complete_code(lengths: Array, counts: Array) -> Array:
    """Tell which words start with `counts` code lengths, of three bits each, that leave no code unused.

    A code of n bits takes up 2**-n of all codes. A table sums that, in 128ths, for five lengths at once.
    """
    lengths = lengths & (np.uint64(1) << 3 * counts) - np.uint64(1)
    space: Any = sum(
        _code_space().take((lengths >> shift & 0x7FFF).view(np.int64)) for shift in range(0, 57, 15)
    )
    return space == 128


@cache
def _code_space() -> Array:
    lengths = np.arange(2**15)[:, None] >> np.arange(0, 15, 3) & 7
    return np.where(lengths, 128 >> lengths, 0).sum(axis=1, dtype=np.int16)
