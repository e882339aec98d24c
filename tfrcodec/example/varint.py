"""Varints in bulk: seven bits a byte, lowest first, with the top bit set on all but the last."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrcodec.spans import Array, pack_spans, windows

MAX_VARINT_BYTES = 10
_CHUNK_BYTES = 2**19  # enough for two threads to share the work, and few enough to stay in the cache
_SQUEEZE: dict[int, tuple[Any, Any]] = {
    4: (np.uint32(0x7F7F7F7F), np.uint32(0x7F007F00)),
    8: (np.uint64(0x7F7F7F7F7F7F7F7F), np.uint64(0x7F007F007F007F00)),
}


def read_varints(data: Array, positions: Array, words: Array | None = None) -> tuple[Array, Array]:
    """Return the varint at each position (int64) and its size (uint8; 11 if it is too long)."""
    low, kept = _squeeze(windows(data, "<u8")[positions] if words is None else words)
    sizes = np.bitwise_count(kept) >> 3
    values = low.view(np.int64)
    if sizes.max(initial=0) == 8:
        eighth, ninth, tenth = (data[skip:].take(positions, mode="wrap") for skip in (7, 8, 9))
        has_ninth = (eighth >> 7) & (sizes >> 3)
        ninth *= has_ninth
        has_tenth = ninth >> 7
        tenth *= has_tenth
        sizes += has_ninth + has_tenth + (tenth >> 7)
        low |= (ninth & 0x7F | tenth << 7).astype(np.uint64) << 56
    return values, sizes


def _squeeze(words: Array) -> tuple[Array, Array]:
    """Return, in place, the value of the varint that starts each word, and a mask of its bytes.

    With the low bits all set, adding 1 carries as far as the varint goes. Its groups then close up in pairs.
    """
    sevens, odd_groups = _SQUEEZE[words.itemsize]
    spare = words | sevens
    kept = spare + 1
    kept ^= spare
    words &= kept
    words &= sevens
    np.bitwise_and(words, odd_groups, spare)
    spare >>= 1
    words -= spare
    for size, gap in ((4, 2), (8, 4))[: words.itemsize // 4]:
        halves, upper = words.view(f"<u{size}"), spare.view(f"<u{size}")
        np.right_shift(halves, 4 * size, upper)
        upper *= 2 ** (4 * size) - 2 ** (4 * size - gap)
        halves -= upper
    return words, kept


def decode_runs(data: Array, starts: Array, lengths: Array) -> tuple[Array, Array | int] | None:
    """Return the values of packed runs and how many each run has, or None if any run is malformed."""
    longest = lengths.max()
    if longest <= MAX_VARINT_BYTES and lengths.min() > 0:
        if longest == 1:
            values = data.take(starts)
            return (values.astype(np.int64), 1) if values.max() < 0x80 else None
        values, sizes = read_varints(data, starts)
        if not np.count_nonzero(sizes != lengths):
            return values, 1
    packed, offsets = pack_spans(data, starts, lengths)
    is_last = packed < 0x80
    values = np.empty(np.count_nonzero(is_last), np.int64)
    if len(values) == len(packed):
        values[:] = packed
        return values, lengths
    runs = lengths.nonzero()[0]
    if not is_last.take(offsets[1:].take(runs) - 1).all():
        return None
    counts = np.zeros(len(lengths), np.int64)
    counts[runs] = np.add.reduceat(
        is_last.view(np.uint8), offsets.take(runs), dtype=np.min_scalar_type(longest)
    )
    chunk, filled = np.zeros(min(len(packed), _CHUNK_BYTES) + 2 * MAX_VARINT_BYTES, np.uint8), 0
    for first in range(0, len(packed), _CHUNK_BYTES):
        part = packed[first : first + _CHUNK_BYTES + MAX_VARINT_BYTES]
        chunk[: len(part)] = part
        # A value starts after each last byte, and at the very start.
        last = min(first + _CHUNK_BYTES, len(packed)) - 1
        positions = (is_last[first - 1 : last] if first else np.append(True, is_last[:last])).nonzero()[0]
        if not _read_packed(
            chunk[: len(part) + MAX_VARINT_BYTES], positions, values[filled : filled + len(positions)]
        ):
            return None
        filled += len(positions)
    return values, counts


def _read_packed(data: Array, positions: Array, out: Array) -> bool:
    """Read back-to-back varints into `out`, and tell whether none was too long.

    Most fit in 32 bits, where NumPy is twice as quick. They are so dense that copying every window,
    as `take` does, beats picking some.
    """
    if len(data) < 3.5 * len(positions):
        out[:], kept = _squeeze(windows(data, "<u4").take(positions, mode="wrap"))
        if kept.max() < 0xFFFFFFFF:
            return True
        longer = (kept == 0xFFFFFFFF).nonzero()[0]
        out[longer], sizes = read_varints(data, positions.take(longer))
    else:
        out[:], sizes = read_varints(data, positions, windows(data, "<u8").take(positions, mode="wrap"))
    return sizes.max(initial=0) <= MAX_VARINT_BYTES


def spread_varints(values: Array) -> tuple[Array, Array]:
    """Return int64 `values` as varints, one in each row of a zero-filled matrix, and their sizes."""
    numbers = values.view(np.uint64)
    largest = int(numbers.max(initial=0))
    if largest < 2**7:
        return numbers.astype(np.uint8)[:, None], np.ones(len(values), np.uint8)
    if largest < 2**56:
        words, sizes = _spread(numbers.astype(np.uint32 if largest < 2**28 else np.uint64))
        return words.view(np.uint8).reshape(len(values), -1), sizes
    top = (numbers >> 56).astype(np.uint8)
    words, sizes = _spread(numbers & np.uint64(2**56 - 1), top != 0)
    matrix = np.empty(len(values), [("low", "<u8"), ("high", "<u2")])
    matrix["low"] = words
    # The ninth byte's top bit is the value's last bit, which is also what says that a tenth follows.
    tenth = top >> 7
    matrix["high"] = tenth.astype(np.uint16) << 8 | top
    return matrix.view(np.uint8).reshape(len(values), -1), sizes + tenth


def _spread(words: Array, goes_on: Array | None = None) -> tuple[Array, Array]:
    """The reverse of `_squeeze`: open a gap after every seven bits, and set it where higher bits follow."""
    sevens, odd_groups = _SQUEEZE[words.itemsize]
    for size, gap in ((8, 4), (4, 2))[-(words.itemsize // 4) :]:
        halves = words.view(f"<u{size}")
        halves += (halves >> 4 * size - gap) * (2 ** (4 * size) - 2 ** (4 * size - gap))
    words += words & odd_groups >> 1
    higher = words >> 8
    if goes_on is not None:
        higher |= goes_on.astype(np.uint64) << 56
    for shift in (8, 16, 32)[: words.itemsize // 4 + 1]:
        higher |= higher >> shift
    higher += sevens
    higher &= ~sevens
    words |= higher
    return words, np.bitwise_count(higher) + 1


def encode_runs(values: Array, offsets: Array) -> tuple[Array, Array, Array]:
    """Return the runs of `values` between `offsets` as packed varints: data, starts and lengths."""
    counts = offsets[1:] - offsets[:-1]
    if len(values) == len(counts) and counts.all():
        matrix, sizes = spread_varints(values)
        return matrix.reshape(-1), np.arange(0, matrix.size, matrix.shape[1]), sizes.astype(np.int64)
    chunks, byte_offsets, filled = [np.empty(0, np.uint8)], np.zeros(len(offsets), np.int64), 0
    step = _CHUNK_BYTES // 16
    for first in range(0, len(values), step):
        matrix = spread_varints(values[first : first + step])[0]
        low, high = offsets.searchsorted([first, first + step], "right")
        packed, ends = matrix.reshape(-1), offsets[low:high] - first
        if matrix.shape[1] > 1:
            used = packed != 0  # only the first byte of a shortest varint can be zero
            used[:: matrix.shape[1]] = True
            kept = used.nonzero()[0]
            packed, ends = packed.take(kept, mode="wrap"), kept.searchsorted(ends * matrix.shape[1])
        byte_offsets[low:high] = ends + filled
        chunks.append(packed)
        filled += len(packed)
    return np.concatenate(chunks), byte_offsets[:-1], byte_offsets[1:] - byte_offsets[:-1]
