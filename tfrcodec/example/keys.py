"""Group the entries of a block's maps by key, whatever their order in each record."""

from __future__ import annotations

from collections.abc import Container
from functools import cache
from typing import NamedTuple

import numpy as np

from tfrcodec.example.walk import Ranges, Unusual, read_fields
from tfrcodec.example.wire import FIELD_1, FIELD_2
from tfrcodec.spans import Array, offsets_of, windows

_LONGEST_WINDOW = 128  # longer keys are compared in Python
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Groups(NamedTuple):
    """`values[bounds[i]:bounds[i + 1]]` belong to `names[i]`, in record order."""

    names: list[str]
    bounds: Array
    values: Ranges
    skipped: list[str]


def group_by_key(data: Array, entries: Ranges, count: int, wanted: Container[str] | None) -> Groups:
    """`entries` are in lock step over `count` records or, if that is 0, in record order."""
    keys, values = _split_entries(data, entries)
    if not len(keys.starts):
        return Groups([], np.zeros(1, np.int64), values, [])
    lengths = keys.ends - keys.starts
    words = key_words(data, keys.starts, lengths)
    if count and words is not None and _same_in_each_step(words, count):
        names = _decode_names(data, keys.pick(slice(None, None, count)))
        if names is not None and len(set(names)) == len(names):
            chosen, skipped = _choose(names, wanted)
            if skipped:
                values = Ranges(*(array.reshape(-1, count)[chosen].reshape(-1) for array in values))
            return Groups([names[i] for i in chosen], count * np.arange(len(chosen) + 1), values, skipped)

    ids, examples = _number_slowly(data, keys) if words is None else _number_rows(words)
    names = _decode_names(data, keys.pick(examples))
    if names is None:
        raise Unusual(keys.records)
    chosen, skipped = _choose(names, wanted)
    # Unwanted keys sort last. NumPy sorts 8-bit and 16-bit numbers in linear time.
    ranks = np.full(len(names), len(chosen), np.min_scalar_type(len(chosen)))
    ranks[chosen] = np.arange(len(chosen))
    ranks = ranks.take(ids)
    if count:
        by_record = np.arange(len(ids)).reshape(-1, count).T.reshape(-1)
        order = by_record.take(ranks.take(by_record).argsort(kind="stable"))
    else:
        order = ranks.argsort(kind="stable")
    bounds = offsets_of(np.bincount(ids, minlength=len(names))[chosen])
    values = values.pick(order[: bounds[-1]])
    once = values.records[1:] != values.records[:-1]
    once[bounds[1:-1] - 1] = True
    values.pick(slice(1, None)).require(once)
    return Groups([names[i] for i in chosen], bounds, values, skipped)


def _choose(names: list[str], wanted: Container[str] | None) -> tuple[list[int], list[str]]:
    if wanted is None:
        return list(range(len(names))), []
    return [i for i, name in enumerate(names) if name in wanted], [n for n in names if n not in wanted]


def _split_entries(data: Array, entries: Ranges) -> tuple[Ranges, Ranges]:
    key_starts, key_ends = read_fields(data, entries.starts)
    usual = key_ends < entries.ends
    usual &= data.take(entries.starts) == FIELD_1
    entries.require(usual)
    value_starts, value_ends = read_fields(data, key_ends)
    usual = value_ends == entries.ends
    usual &= data.take(key_ends) == FIELD_2
    entries.require(usual)
    return Ranges(key_starts, key_ends, entries.records), Ranges(value_starts, value_ends, entries.records)


def _decode_names(data: Array, keys: Ranges) -> list[str] | None:
    view = data.data
    try:
        return [str(view[start:end], "utf-8") for start, end in zip(keys.starts.tolist(), keys.ends.tolist())]
    except UnicodeDecodeError:
        return None


@cache
def _masks(width: int) -> Array:
    """Row n keeps the first n of `width` bytes."""
    return ((np.arange(width) < np.arange(width + 1)[:, None]) * np.uint8(0xFF)).view(np.uint64)


def key_words(data: Array, starts: Array, lengths: Array) -> Array | None:
    """Return each key as a row of 64-bit words, equal only for equal keys, or None if one is too long.

    A row is a window that starts at the last byte of the key's length, zeroed after the key.
    """
    longest = int(lengths.max())
    if longest >= _LONGEST_WINDOW:
        return None
    width = longest // 8 * 8 + 8
    words = windows(data, width)[starts - 1].view(np.uint64).reshape(len(starts), -1)
    words &= _masks(width)[1:].take(lengths, axis=0)
    # A padded length varint ends in a zero byte, which would hide trailing NULs of its key.
    words.view(np.uint8)[:, 0] = lengths
    return words


def _same_in_each_step(words: Array, count: int) -> bool:
    steps = words.reshape(len(words) // count, -1)
    width = words.shape[1]
    return all(np.array_equal(part[:, width:], part[:, :-width]) for part in (steps[:, : 8 * width], steps))


def hash_rows(words: Array, bits: int, mixer: np.uint64 = _MIXER) -> Array:
    hashes = words[:, 0] * mixer
    for column in words.T[1:]:
        hashes ^= hashes >> 29
        hashes += column
        hashes *= mixer
    hashes >>= 64 - bits
    return hashes.view(np.int64)


def _number_rows(words: Array) -> tuple[Array, Array]:
    """Return a number for each row, the same for equal rows, and one row's index for each number.

    Rows are hashed into a table and compared with the row that got their slot. The few that differ
    from it go round again with another hash, so there is no sort, and a collision does no harm.
    """
    ids = np.empty(0, np.int64)
    examples: list[Array] = []
    pending: Array | None = None
    mixer, numbered = _MIXER, 0
    while len(words):
        bits = min(len(words).bit_length() + 1, 16 + 2 * len(examples))
        slots = hash_rows(words, bits, mixer)
        table = np.full(1 << bits, -1)
        table[slots] = np.arange(len(words))
        used = (table >= 0).nonzero()[0]
        winners = table.take(used)
        table[used] = np.arange(len(used))
        found = table.take(slots)
        differing = (words.take(winners, axis=0).take(found, axis=0) != words).reshape(-1).nonzero()[0]
        losers = np.unique(differing // words.shape[1])
        if pending is None:
            ids, pending = found, losers
        else:
            ids[pending], winners, pending = found + numbered, pending[winners], pending[losers]
        examples.append(winners)
        numbered += len(winners)
        words = words.take(losers, axis=0)
        mixer = np.uint64(int(mixer) * int(_MIXER) % 2**64)
    return ids, np.concatenate(examples)


def _number_slowly(data: Array, keys: Ranges) -> tuple[Array, Array]:
    view = data.data
    numbers: dict[bytes, int] = {}
    bounds = zip(keys.starts.tolist(), keys.ends.tolist())
    ids = np.array([numbers.setdefault(view[start:end].tobytes(), len(numbers)) for start, end in bounds])
    return ids, np.unique(ids, return_index=True)[1]
