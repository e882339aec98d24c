"""Find the verified records at the start of a buffer, and say why they end."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfrcodec.framing.checksum import HEADER, LENGTH, OVERHEAD, count_valid, header_is_valid
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import Array, windows


class Scan(NamedTuple):
    """`bounds` holds the start of each good record, and the end of the last.

    What follows is damaged (`damage` says how), or is a record of at least `needed` bytes that
    the buffer does not hold whole. Only the caller knows whether more bytes can come.
    """

    bounds: Array
    damage: str | None
    needed: int


def scan(data: Array, start: int, stop: int) -> Scan:
    """Scan `data[start:stop]`, which must be writable and start at a record."""
    bounds = follow_lengths(data, start, stop)
    good = count_valid(data, bounds)
    rest = data[bounds[good] : stop].data
    if len(rest) < HEADER.size:
        return Scan(bounds, None, HEADER.size)
    length = LENGTH.unpack_from(rest)[0]
    if not header_is_valid(rest):
        damage = "the record's length does not match its checksum"
    elif length > MAX_RECORD_BYTES:
        damage = f"the header claims {length:,} bytes, and the limit for a record is {MAX_RECORD_BYTES:,}"
    elif good < len(bounds) - 1:
        damage = "the record's payload does not match its checksum"
    else:
        return Scan(bounds, None, length + OVERHEAD)
    return Scan(bounds[: good + 1], damage, 0)


def follow_lengths(data: Array, start: int, stop: int) -> Array:
    """Return the bounds of the whole records, taking their length fields on trust."""
    view, read_length, last = data.data, LENGTH.unpack_from, stop - OVERHEAD
    if start <= last:
        length = read_length(view, start)[0]
        stride = length + OVERHEAD
        if start + 16 * stride <= stop and read_length(view, start + stride)[0] == length:
            # Records of one length: a strided view sees every length field at once.
            same = windows(data, "<u8")[start : stop - stride + 1 : stride] == length
            if same.all():
                bounds = start + stride * np.arange(len(same) + 1)
                return np.concatenate([bounds[:-1], follow_lengths(data, int(bounds[-1]), stop)])
    found = [start]
    while start <= last:
        start += read_length(view, start)[0] + OVERHEAD
        found.append(start)
    if start > stop:
        found.pop()
    return np.array(found, np.int64)
