"""Varints in bulk: seven bits a byte, lowest first, with the top bit set on all but the last."""

from __future__ import annotations

import numpy as np

from tfrcodec.spans import Array, copy_spans, offsets_of, padded_buffer

MAX_VARINT_BYTES = 10
_CHUNK_BYTES = 2**18  # keeps the temporaries, eight bytes for each value, in the cache


def read_varints(data: Array, positions: Array, most: int = MAX_VARINT_BYTES) -> tuple[Array, Array]:
    """Return the varint at each position (int64) and its size (uint8; above `most` if it is longer).

    All varints advance one byte a step. Four steps fit in 32 bits, where NumPy is twice as quick.
    """
    byte = data.take(positions)
    going = byte >> 7
    sizes = going + 1
    low = (byte & 0x7F).astype(np.uint32)
    done = 1
    while (remaining := np.count_nonzero(going)) and done < min(4, most) and remaining * 8 > len(going):
        byte = data[done:].take(positions)
        byte *= going
        going = byte >> 7
        sizes += going
        byte &= 0x7F
        low |= np.left_shift(byte, 7 * done, dtype=np.uint32)
        done += 1
    values = low.astype(np.int64)
    if remaining and done < most:
        longer = slice(None) if remaining == len(going) else going.view(bool).nonzero()[0]
        high, high_sizes = read_varints(data[done:], positions[longer], most - done)
        high <<= 7 * done
        values[longer] |= high
        sizes[longer] = high_sizes + done
    return values, sizes


def decode_runs(data: Array, starts: Array, lengths: Array) -> tuple[Array, Array] | None:
    """Return the values of packed runs and how many each run has, or None if any run is malformed."""
    if not len(lengths):
        return np.empty(0, np.int64), lengths
    if lengths.min() > 0 and lengths.max() <= MAX_VARINT_BYTES:
        values, sizes = read_varints(data, starts)
        if np.array_equal(sizes, lengths):
            return values, np.ones(len(values), np.int64)
    # A byte below 0x80 ends a value. One such byte in front makes every value follow an end.
    offsets = offsets_of(lengths)
    size = int(offsets[-1])
    packed = padded_buffer(size)
    packed[0] = 0
    copy_spans(packed[1:], offsets[:-1], data, starts, lengths)
    if packed.take(offsets).max() > 0x7F:
        return None
    follows_end = packed[:size] < 0x80
    values = np.empty(np.count_nonzero(follows_end), np.int64)
    if len(values) == size:
        values[:] = packed[1 : size + 1]
        return values, lengths
    value_offsets = np.full(len(offsets), len(values))
    filled = 0
    for first in range(0, size, _CHUNK_BYTES):
        positions = follows_end[first : first + _CHUNK_BYTES].nonzero()[0]
        chunk, sizes = read_varints(packed[first + 1 :], positions)
        if sizes.max(initial=0) > MAX_VARINT_BYTES:
            return None
        values[filled : filled + len(chunk)] = chunk
        low, high = offsets.searchsorted([first, first + _CHUNK_BYTES])
        value_offsets[low:high] = positions.searchsorted(offsets[low:high] - first) + filled
        filled += len(chunk)
    return values, value_offsets[1:] - value_offsets[:-1]


def spread_varints(values: Array) -> tuple[Array, Array]:
    """Return int64 `values` as varints, one in each row of a zero-filled matrix, and their sizes."""
    rest = values.view(np.uint64)
    width = max(1, -(-int(rest.max(initial=0)).bit_length() // 7))
    matrix = np.empty((len(values), width), np.uint8)
    sizes = np.ones(len(values), np.uint8)
    if width <= 4:
        rest = rest.astype(np.uint32)
    for step in range(width - 1):
        going = (rest > 0x7F).view(np.uint8)
        # A byte's top bit is the value's next bit, which is only ever set if the varint goes on.
        np.bitwise_or(rest.astype(np.uint8), going * 0x80, out=matrix[:, step])
        sizes += going
        rest = rest >> 7
    matrix[:, -1] = rest
    return matrix, sizes


def encode_runs(values: Array, offsets: Array) -> tuple[Array, Array, Array]:
    """Return the runs of `values` between `offsets` as packed varints: data, starts and lengths."""
    counts = offsets[1:] - offsets[:-1]
    if len(values) == len(counts) and counts.all():
        matrix, sizes = spread_varints(values)
        return matrix.reshape(-1), np.arange(0, matrix.size, matrix.shape[1]), sizes.astype(np.int64)
    chunks, byte_offsets, filled = [np.empty(0, np.uint8)], np.zeros(len(offsets), np.int64), 0
    step = _CHUNK_BYTES // 4
    for first in range(0, len(values), step):
        matrix, sizes = spread_varints(values[first : first + step])
        used = matrix != 0  # only the first byte of a shortest varint can be zero
        used[:, 0] = True
        chunks.append(matrix.reshape(-1).compress(used.reshape(-1)))
        low, high = offsets.searchsorted([first, first + step], "right")
        byte_offsets[low:high] = offsets_of(sizes).take(offsets[low:high] - first) + filled
        filled += len(chunks[-1])
    return np.concatenate(chunks), byte_offsets[:-1], byte_offsets[1:] - byte_offsets[:-1]
