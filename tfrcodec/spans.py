"""Move many byte ranges ("spans") at once, with no Python step for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# Spare bytes after a buffer's content, so that a fixed-width read near its end stays inside it.
PADDING = 160

_LONG_SPAN = 2048  # from here on, one Python slice for each span beats copying twice
_EXACT_WIDTHS = 24
# Spans of one class are copied through windows of one width: their own length if short, else
# the power of two below it.
_WINDOW_WIDTHS = [*range(_EXACT_WIDTHS + 1), *(2**power for power in range(5, 11)), _LONG_SPAN]
_WINDOW_CLASS = (np.searchsorted(_WINDOW_WIDTHS, np.arange(_LONG_SPAN + 1), "right") - 1).astype(np.uint8)


class Spans(NamedTuple):
    """Byte ranges of `data`."""

    data: Array
    starts: Array
    lengths: Array


def _keep_freed_blocks() -> None:
    """Stop glibc from returning freed blocks to the system, since faulting them in again is slow.

    It keeps sizes up to the largest, at most 32 MB, that it has seen freed. These pages are never touched.
    """
    np.empty(31 * 2**20, np.uint8)


_keep_freed_blocks()


def padded_buffer(size: int) -> Array:
    return np.empty(size + PADDING, np.uint8)


def offsets_of(counts: Array) -> Array:
    """Return where each of the runs of `counts` items starts, and where the last ends."""
    offsets = np.empty(len(counts) + 1, np.int64)
    offsets[0] = 0
    np.add.accumulate(counts, out=offsets[1:], dtype=np.int64)
    return offsets


def lengths_of(items: Sequence[Any]) -> Array:
    if len(items) > 256 and len(items[0]) < 64:
        with suppress(ValueError):  # a length of 256 or more
            return np.frombuffer(bytes(map(len, items)), np.uint8).astype(np.int64)  # twice as quick
    return np.fromiter(map(len, items), np.int64, len(items))


def run_holding(offsets: Array, index: int) -> int:
    """Return the number of the run that holds item `index`."""
    return int(offsets.searchsorted(index, "right")) - 1


def expand_ranges(starts: Array, counts: Array, step: int = 1) -> Array:
    """Return `counts` numbers from each of `starts` on, joined."""
    offsets = offsets_of(counts) * step
    return np.repeat(starts - offsets[:-1], counts) + np.arange(0, offsets[-1], step)


def windows(data: Array, item: int | str) -> Array:
    """View `data` as overlapping items (a width in bytes, or a dtype), one starting at each byte.

    Indexing the view reads or writes a whole item at any byte position in a single NumPy step.
    """
    dtype = _window_dtype(item)
    return np.ndarray((len(data) - dtype.itemsize + 1,), dtype, data, 0, (1,))


@lru_cache(maxsize=4096)
def _window_dtype(item: int | str) -> np.dtype[Any]:
    return np.dtype(item if isinstance(item, str) else f"V{item}")


def as_slice(positions: Array) -> Array | slice:
    """Return evenly spaced `positions` as a slice, and any others as they are.

    Indexing by a slice gives a view, where an index array costs a copy.
    """
    if len(positions) < 2:
        return positions
    first, last = int(positions[0]), int(positions[-1])
    step = int(positions[1]) - first
    if step > 0 and last - first == step * (len(positions) - 1):
        gaps = positions[1:] - positions[:-1]
        if gaps.min() == step:
            return slice(first, last + 1, step)
    return positions


def copy_spans(
    target: Array, target_starts: Array, source: Array, starts: Array, lengths: Array, slack: int = 0
) -> None:
    """Copy each span of `source` to its start in `target`. The `slack` bytes after each may be spoilt."""
    if len(lengths) < 24:
        return _copy_one_by_one(target, target_starts, source, starts, lengths)
    shortest, longest = int(lengths.min()), int(lengths.max())
    if longest == shortest and longest < 2**24:
        if longest:
            windows(target, longest)[as_slice(target_starts)] = windows(source, longest)[as_slice(starts)]
    elif longest - shortest <= slack and longest < _LONG_SPAN:
        _copy_through_windows(target, target_starts, source, starts, lengths, longest)
    elif longest <= min(2 * shortest, _LONG_SPAN):
        _copy_heads_and_tails(target, target_starts, source, starts, lengths, shortest)
    elif len(lengths) < 256:
        _copy_one_by_one(target, target_starts, source, starts, lengths)
    else:
        _copy_by_class(target, target_starts, source, starts, lengths)


def copy_spans_in_order(
    target: Array, target_starts: Array, source: Array, starts: Array, lengths: Array
) -> None:
    """Like `copy_spans`, where `target_starts` rise and all bytes between and after the spans may be spoilt.

    What a window brings beyond its span is overwritten by the next, so one width serves every length.
    """
    if len(lengths) >= 24:
        longest = int(lengths.max())
        mean = int(target_starts[-1] - target_starts[0]) // len(lengths)
        if 0 < longest <= min(_LONG_SPAN, 64 + 3 * mean) and _assigns_in_order():
            return _copy_through_windows(target, target_starts, source, starts, lengths, longest)
    return copy_spans(target, target_starts, source, starts, lengths)


def _copy_through_windows(
    target: Array, target_starts: Array, source: Array, starts: Array, lengths: Array, width: int
) -> None:
    """Copy `width` bytes for each span; but exactly, from the first whose window would leave a buffer."""
    count = len(starts)
    for places, buffer in ((starts, source), (target_starts, target)):
        if places.max() > len(buffer) - width:
            count = min(count, int((places > len(buffer) - width).argmax()))
    if count:
        into, out_of, step = windows(target, width), windows(source, width), max(2**18 // width, 256)
        for first in range(0, count, step):
            part = slice(first, min(first + step, count))
            into[target_starts[part]] = out_of[starts[part]]
    if count < len(starts):
        copy_spans(target, target_starts[count:], source, starts[count:], lengths[count:])


def _copy_heads_and_tails(
    target: Array, target_starts: Array, source: Array, starts: Array, lengths: Array, width: int
) -> None:
    """A span of `width` to twice `width` bytes is covered exactly by two windows: its head and its tail."""
    into, out_of, tails = windows(target, width), windows(source, width), lengths - width
    into[target_starts] = out_of[starts]
    into[target_starts + tails] = out_of[starts + tails]


def _copy_one_by_one(
    target: Array, target_starts: Array, source: Array, starts: Array, lengths: Array
) -> None:
    # Memoryviews slice faster, but only NumPy releases the GIL while it copies.
    into: Any = target
    out_of: Any = source
    if len(lengths) and lengths[0] < 32 * _LONG_SPAN:
        into, out_of = target.data, source.data
    for at, start, length in zip(target_starts.tolist(), starts.tolist(), lengths.tolist()):
        into[at : at + length] = out_of[start : start + length]


def _copy_by_class(target: Array, target_starts: Array, source: Array, starts: Array, lengths: Array) -> None:
    """Copy spans of like length together."""
    classes = _WINDOW_CLASS.take(lengths, mode="clip")
    order = classes.argsort(kind="stable")
    bounds = classes.take(order).searchsorted(np.arange(len(_WINDOW_WIDTHS) + 1, dtype=np.uint8)).tolist()
    target_starts, starts = target_starts.take(order), starts.take(order)
    for width, low, high in zip(_WINDOW_WIDTHS, bounds, bounds[1:]):
        if low == high or width == 0:
            continue
        at, start = target_starts[low:high], starts[low:high]
        if width < _EXACT_WIDTHS:
            windows(target, width)[at] = windows(source, width)[start]
        elif width < _LONG_SPAN:
            _copy_heads_and_tails(target, at, source, start, lengths.take(order[low:high]), width)
        else:
            _copy_one_by_one(target, at, source, start, lengths.take(order[low:high]))


def pack_spans(data: Array, starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Return the spans back to back in a new buffer, and their offsets in it."""
    offsets, count = offsets_of(lengths), len(lengths)
    size, width = int(offsets[-1]), int(lengths.max()) if count else 0
    if 0 < width < 2**24 and size == width * count:
        return windows(data, width)[starts].view(np.uint8), offsets
    packed = np.empty(size + min(width, _LONG_SPAN), np.uint8)
    copy_spans_in_order(packed, offsets[:-1], data, starts, lengths)
    return packed[:size], offsets


@cache
def _assigns_in_order() -> bool:
    """NumPy assigns through one index array from first to last, but does not promise to."""
    probe, numbers = np.zeros(1002, np.uint8), np.arange(1000).astype(np.uint8)
    windows(probe, 3)[np.arange(1000)] = numbers.repeat(3).view("V3")
    return np.array_equal(probe[:1000], numbers)


def split_spans(data: Array, starts: Array, lengths: Array) -> list[bytes]:
    """Return each span as `bytes`."""
    if len(starts) <= 16:
        whole = data.data
        return [
            whole[start : start + length].tobytes()
            for start, length in zip(starts.tolist(), lengths.tolist())
        ]
    width = int(lengths[0])
    if 0 < width < 2**24 and lengths.min() == width == lengths.max():
        return windows(data, width)[as_slice(starts)].tolist()
    first = int(starts.min())
    view = data[first : (starts + lengths).max()].data
    starts = starts - first
    bounds = zip(starts.tolist(), (starts + lengths).tolist())
    if len(view) > _LONG_SPAN * len(starts):
        return [view[start:end].tobytes() for start, end in bounds]
    copied = view.tobytes()  # slicing bytes is quicker than slicing a view, and worth one more copy
    return [copied[start:end] for start, end in bounds]


def each_span(data: Array, starts: Array, lengths: Array) -> Iterator[bytes]:
    """Like `split_spans`, a few at a time: memory that is freed and used again stays in the cache."""
    step = max(1, 2**17 * len(starts) // max(1, int(lengths.sum())))
    if step < 128:
        view = data.data
        return (view[start:end].tobytes() for start, end in zip(starts.tolist(), (starts + lengths).tolist()))
    parts = (slice(first, first + step) for first in range(0, len(starts), step))
    return chain.from_iterable(split_spans(data, starts[part], lengths[part]) for part in parts)


def spans_of(items: Sequence[bytes]) -> Spans:
    lengths = lengths_of(items)
    return Spans(np.frombuffer(b"".join(items), np.uint8), offsets_of(lengths)[:-1], lengths)


def headers_for(sizes: Array, header: Callable[[int], bytes]) -> Spans:
    """Return `header(size)` for each of `sizes`.

    Sizes repeat, so `header` is called once for each distinct size and the spans share its bytes.
    """
    if not len(sizes):
        return spans_of([])
    smallest = int(sizes.min())
    spread = int(sizes.max()) - smallest
    if spread == 0:
        only = np.frombuffer(header(smallest), np.uint8)
        return Spans(only, np.zeros(len(sizes), np.int64), np.full(len(sizes), len(only)))
    if spread < 16 * len(sizes):
        above = sizes - smallest
        occurs = np.zeros(spread + 1, bool)
        occurs[above] = True
        distinct, choice = occurs.nonzero()[0] + smallest, (occurs.cumsum() - 1).take(above)
    else:
        distinct, choice = np.unique(sizes, return_inverse=True)
    table = spans_of([header(size) for size in distinct.tolist()])
    return Spans(table.data, table.starts.take(choice), table.lengths.take(choice))
