"""The layout of a record's frame, and its masked CRC32C checksums."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from crc32c import crc32c

from tfrcodec.spans import Array, as_slice, split_spans, windows

LENGTH = struct.Struct("<Q")
HEADER = struct.Struct("<QI")
FOOTER = struct.Struct("<I")
OVERHEAD = HEADER.size + FOOTER.size

_MASK_DELTA = 0xA282EAD8
_POLYNOMIAL = 0x82F63B78


def mask(crc: Any) -> Any:
    """Return the stored form of a CRC: an int, or an array of uint32."""
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF


def checksum(data: Any) -> int:
    return mask(crc32c(data))


@lru_cache(maxsize=2**14)
def record_header(length: int) -> bytes:
    return HEADER.pack(length, checksum(LENGTH.pack(length)))


def header_is_valid(header: Any) -> bool:
    """Tell whether a buffer starts with a length and its right checksum."""
    return len(header) >= HEADER.size and HEADER.unpack_from(header)[1] == checksum(header[: LENGTH.size])


def record_is_valid(record: Any) -> bool:
    """Tell whether both checksums of one whole framed record are right."""
    payload = record[12:-4]
    return record[:12] == record_header(len(payload)) and record[-4:] == FOOTER.pack(mask(crc32c(payload)))


def _word_with_zero_crc() -> int:
    """Return the four bytes whose CRC is 0, found by running the CRC register backwards."""
    register = 0xFFFFFFFF
    for _ in range(32):
        register = ((register ^ _POLYNOMIAL) << 1 | 1) if register >> 31 else register << 1
    return register ^ 0xFFFFFFFF


_RESET = _word_with_zero_crc()


def all_valid(data: Array, bounds: Array) -> bool:
    """Check every checksum of the back-to-back records that start and end at `bounds`, in one call.

    Bytes followed by their own CRC XOR `_RESET` return the CRC register to its start value. With
    each stored checksum rewritten so, the CRC of the whole run is 0. `data` is restored afterwards.
    """
    words = windows(data, "<u4")
    places = [as_slice(bounds[:-1] + LENGTH.size), as_slice(bounds[1:] - FOOTER.size)]
    stored = [words[place].copy() for place in places]
    for place, masked in zip(places, stored):
        rotated = masked - np.uint32(_MASK_DELTA)
        words[place] = ((rotated << 15) | (rotated >> 17)) ^ np.uint32(_RESET)
    valid = crc32c(data[bounds[0] : bounds[-1]].data) == 0
    for place, masked in zip(places, stored):
        words[place] = masked
    return valid


def count_valid(data: Array, bounds: Array) -> int:
    """Return how many of the records at `bounds` come before the first with a wrong checksum."""
    count = len(bounds) - 1
    if count > 12:
        if all_valid(data, bounds):
            return count
        half = count // 2
        good = count_valid(data, bounds[: half + 1])
        return good if good < half else half + count_valid(data, bounds[half:])
    view, edges = data.data, bounds.tolist()
    return next((i for i in range(count) if not record_is_valid(view[edges[i] : edges[i + 1]])), count)


def payload_checksums(data: Array, starts: Array, lengths: Array) -> Array:
    payloads: Iterable[Any]
    if len(starts) and lengths.mean() < 1024:
        payloads = split_spans(data, starts, lengths)
    else:  # one view at a time: a list of them would keep the garbage collector busy
        view = data.data
        payloads = (view[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist()))
    return mask(np.fromiter(map(crc32c, payloads), np.uint32, len(starts)))
