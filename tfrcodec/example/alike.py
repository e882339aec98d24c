"""A short cut through the nested fields of entries that differ only in their content.

Under 128 bytes, every length in an entry's header is one byte, and follows from the entry's size.
So one entry of each key is checked in full, and the others are compared with it, a word at a time.
What does not match is left for the walk field by field.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrcodec.example.keys import hash_rows, key_words
from tfrcodec.example.stored import Feature, Lists, Values
from tfrcodec.example.values import decode_content, share_out
from tfrcodec.example.walk import Repeated
from tfrcodec.example.wire import BYTES, FIELD_1, FLOAT, INT64, ONE_STRING, entry_header, feature_header
from tfrcodec.spans import Array, windows

_LONGEST = 2 + 127
_STEP_HEADER, _ENTRY_HEADER = 6, 10  # two bytes for each level, and the key besides
_HEADER_KINDS = {BYTES: ONE_STRING, FLOAT: FLOAT, INT64: INT64}
_LAST_LENGTHS = np.uint64(0x0100010001000000)  # the three length bytes in a header's last word
_FEWEST_RECORDS, _FEWEST_ENTRIES = 24, 1024  # below these, the short cut costs more than it saves
_CLUSTER = 2**16  # entries that share each NumPy call: as many as stay in the cache


class _Key(NamedTuple):
    name: str
    cells: slice


def decode_alike_entries(
    data: Array, entries: Repeated, wanted: Container[str] | None
) -> tuple[dict[str, Feature], list[str], Repeated] | None:
    """Return the features that were alike, the names of such that are not wanted, and the other entries."""
    count = len(entries.counts)
    if count < _FEWEST_RECORDS or len(entries.positions) < _FEWEST_ENTRIES:
        return None
    if entries.lock_step and _in_one_order(data, entries.positions.reshape(-1, count)):
        order, rows = None, entries.messages.records
        positions, ends, bounds = (
            entries.positions,
            entries.ends,
            list(range(0, len(entries.positions) + 1, count)),
        )
    else:
        entries = entries.by_message()
        order, bounds = _sort_by_hash(data, entries.positions)
        positions, ends, rows = (
            entries.positions.take(order),
            entries.ends.take(order),
            entries.records().take(order),
        )
        again = (rows[1:] == rows[:-1]).nonzero()[0] + 1
        if len(bounds) * 8 > len(order) or not set(bounds).issuperset(again.tolist()):
            return None  # keys that are nearly all different, or twice in one record

    features: dict[str, Feature] = {}
    skipped: list[str] = []
    left = dict(pairwise(bounds))
    for (kind, header, is_wanted), keys in _clusters(data, positions, ends, bounds, wanted):
        for key, share in _decode_keys(data, positions, ends, keys, kind if is_wanted else None, header):
            del left[key.cells.start]
            if share is None:
                skipped.append(key.name)
            else:
                features[key.name] = {kind: Lists(rows if order is None else rows[key.cells], *share)}
    if len({*features, *skipped}) + len(left) < len(bounds) - 1:
        return None
    if len(left) == len(bounds) - 1:
        return features, skipped, entries
    rest = np.concatenate([np.arange(0), *(np.arange(start, stop) for start, stop in left.items())])
    if order is None:
        counts = np.full(count, len(left))
    else:
        counts, rest = np.bincount(rows.take(rest), minlength=count), np.sort(order.take(rest))
    return (
        features,
        skipped,
        entries._replace(positions=entries.positions.take(rest), ends=entries.ends.take(rest), counts=counts),
    )


def decode_alike_steps(data: Array, steps: Repeated) -> list[Feature] | None:
    """Return the steps of one feature list, or None if they are not alike."""
    size = len(steps.positions)
    if size < _FEWEST_RECORDS or (length := int(steps.ends[0] - steps.positions[0])) > _LONGEST:
        return None
    first = data[steps.positions[0] :][:_STEP_HEADER].tobytes()
    kind = first[2]
    if (
        kind not in _HEADER_KINDS
        or length < _STEP_HEADER
        or first != feature_header(FIELD_1, _HEADER_KINDS[kind], length - _STEP_HEADER)
    ):
        return None
    for _, share in _decode_keys(
        data, steps.positions, steps.ends, [_Key("", slice(0, size))], kind, _STEP_HEADER
    ):
        assert share is not None
        return [{kind: Lists(np.arange(size), *share)}]
    return None


def _guessed_keys(data: Array, positions: Array) -> Array:
    """Return the words of the keys, as they would be in short entries."""
    words = key_words(data, positions + 4, data[3:].take(positions) & 0x3F)
    assert words is not None
    return words


def _in_one_order(data: Array, matrix: Array) -> bool:
    sample = matrix[:, [0, 1, -1]]
    short = sample[(data[1:].take(sample) < 0x80).all(axis=1)]
    if not short.size:
        return True
    words = _guessed_keys(data, short.reshape(-1)).reshape(len(short), 3, -1)
    return bool((words[:, 1:] == words[:, :1]).all())


def _sort_by_hash(data: Array, positions: Array) -> tuple[Array, list[int]]:
    """Return an order that keeps the entries of a key together, and the bounds between hashes."""
    hashes = hash_rows(_guessed_keys(data, positions), 16).astype(np.uint16)
    hashes *= data[1:].take(positions) < 0x80
    order = hashes.argsort(kind="stable")
    hashes = hashes.take(order)
    return order, [0, *((hashes[1:] != hashes[:-1]).nonzero()[0] + 1).tolist(), len(order)]


@lru_cache(maxsize=2**15)
def _parse_header(header: bytes) -> tuple[str, int] | None:
    """Return the key and kind, if this is the usual header of an entry with one run or one string."""
    kind = header[-4]
    try:
        key = header[4:-6].decode()
    except UnicodeDecodeError:
        return None
    return (
        (key, kind)
        if kind in _HEADER_KINDS and header == entry_header(key, _HEADER_KINDS[kind], header[-1])
        else None
    )


def _clusters(
    data: Array, positions: Array, ends: Array, bounds: list[int], wanted: Container[str] | None
) -> list[tuple[tuple[int, int, bool], list[_Key]]]:
    """Return the keys whose first entry is usual, in clusters of one kind and one size of header."""
    clusters = []
    filling: dict[tuple[int, int, bool], list[_Key]] = {}
    held: dict[tuple[int, int, bool], int] = defaultdict(lambda: _CLUSTER)
    view = data.data
    for start, end, (low, high) in zip(
        positions[bounds[:-1]].tolist(), ends[bounds[:-1]].tolist(), pairwise(bounds)
    ):
        header = _ENTRY_HEADER + view[start + 3]
        if not header <= end - start <= _LONGEST or not (
            parsed := _parse_header(view[start : start + header].tobytes())
        ):
            continue
        name, kind = parsed
        label = (kind, header, True) if wanted is None or name in wanted else (0, header, False)
        if held[label] + high - low > _CLUSTER:
            filling[label], held[label] = [], 0
            clusters.append((label, filling[label]))
        filling[label].append(_Key(name, slice(low, high)))
        held[label] += high - low
    return clusters


def _decode_keys(
    data: Array, positions: Array, ends: Array, keys: list[_Key], kind: int | None, header: int
) -> list[tuple[_Key, tuple[Array | int, Values] | None]]:
    """Return the keys whose entries all match their first, with counts and values if `kind` is given."""
    starts, lengths = (
        array[keys[0].cells] if len(keys) == 1 else np.concatenate([array[key.cells] for key in keys])
        for array in (positions, ends)
    )
    starts = starts + header
    lengths = lengths - starts
    sizes = [key.cells.stop - key.cells.start for key in keys]
    firsts = np.cumsum([0, *sizes[:-1]])
    unlike = _unlike_the_one_before(data, starts, lengths, header)
    unlike[firsts] = False
    unlike |= lengths.view(np.uint64) > _LONGEST - header  # also negative ones
    if np.count_nonzero(unlike):
        good = [key for key, bad in zip(keys, np.logical_or.reduceat(unlike, firsts)) if not bad]
        return _decode_keys(data, positions, ends, good, kind, header) if good else []
    if kind is None:
        return [(key, None) for key in keys]
    decoded = decode_content(data, kind, starts, lengths)
    return [] if decoded is None else list(zip(keys, share_out(*decoded, sizes)))


def _unlike_the_one_before(data: Array, starts: Array, lengths: Array, header: int) -> Array:
    """Compare the `header` bytes before each content with those before the previous one, lengths aside.

    Taking the content's length from each length byte leaves the same words for every entry of a key.
    """
    width = -(-header // 8) * 8
    words = windows(data, width)[starts - width].view(np.uint64).reshape(len(starts), -1)
    unlike = np.zeros(len(starts), bool)
    for column, mask in zip(words.T, _header_masks(header)):
        column = column & mask
        if not (width := width - 8):
            column -= lengths.view(np.uint64) * _LAST_LENGTHS
        unlike[1:] |= column[1:] != column[:-1]
    return unlike


@lru_cache(maxsize=128)
def _header_masks(header: int) -> list[np.uint64]:
    """Hide the bytes before the header, and an entry's own length, which the walk has used."""
    mask = bytearray(-header % 8) + b"\xff" * header
    if header != _STEP_HEADER:
        mask[-header + 1] = 0
    return list(np.frombuffer(mask, np.uint64))
