"""Summaries of any number of values, in bounded memory.

Values arrive as `(distinct, counts)`: sorted, each once, with how often it occurs.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tfrcodec.spans import Array, offsets_of

_FINE_BINS = 400
_BARS = 40
_COMMONEST = 12


class Bin(NamedTuple):
    """`count` values are at least `low` and under `high`."""

    low: float
    high: float
    count: int  # type: ignore[assignment]


@dataclass(frozen=True)
class Distribution:
    """Numbers in summary. NaNs and infinities are counted, and left out of all the other figures.

    `distinct` is None where there were too many to tell apart. The counts in `commonest` are then
    lower bounds; everything else is exact.
    """

    count: int
    min: Any
    max: Any
    mean: float | None
    std: float | None
    zeros: int
    nans: int
    infinities: int
    distinct: int | None
    commonest: list[tuple[Any, int]]
    histogram: list[Bin]


def plain_number(number: Any) -> Any:
    """Return a NumPy number as Python's, with a float32's short digits: 0.1, not 0.10000000149."""
    return float(str(number)) if isinstance(number, np.floating) else int(number)


def count_distinct(values: Array) -> tuple[Array, Array]:
    if values.dtype.kind in "iu" and len(values):
        low = values.min()
        if int(values.max()) - int(low) < len(values):  # labels, pixels and token ids need no sort
            counts = np.bincount(np.subtract(values, low, dtype=np.int64, casting="unsafe"))
            occurs = counts.nonzero()[0]
            return occurs.astype(values.dtype) + low, counts.take(occurs)
    return np.unique(values, return_counts=True)


class Tally:
    """Counts for at most `capacity` keys: Misra and Gries's frequent items, in the form that merges.

    On overflow all counts drop by the same amount, and `shortfall` adds up the drops. So a true
    count is between the one kept and that plus `shortfall`, which is under total / capacity.
    """

    def __init__(self) -> None:
        self.keys: Array | None = None
        self.counts: Array = np.empty(0, np.int64)
        self.shortfall = 0

    def add(self, distinct: Array, counts: Array, capacity: int) -> None:
        distinct, counts = self._pruned(distinct, counts, capacity)
        if self.keys is not None and len(self.keys):
            joined = np.concatenate([self.keys, distinct])
            order = joined.argsort(kind="stable")  # two sorted runs, so this is a merge
            joined = joined.take(order)
            firsts = np.concatenate([[True], joined[1:] != joined[:-1]]).nonzero()[0]
            counts = np.add.reduceat(np.concatenate([self.counts, counts]).take(order), firsts)
            distinct, counts = self._pruned(joined.take(firsts), counts, capacity)
        self.keys, self.counts = distinct, counts

    def _pruned(self, keys: Array, counts: Array, capacity: int) -> tuple[Array, Array]:
        if len(keys) <= capacity:
            return keys, counts
        repeated = counts[counts > 1]
        drop = int(np.sort(repeated)[-capacity - 1]) if len(repeated) > capacity else 1
        self.shortfall += drop
        kept = (counts > drop).nonzero()[0]
        return keys.take(kept), counts.take(kept) - drop

    @property
    def distinct(self) -> int | None:
        return None if self.shortfall else len(self.counts)

    def commonest(self, labels: Array | None = None) -> list[tuple[Any, int]]:
        """Return the leading keys, or their `labels`, with counts; but none whose count is mostly doubt."""
        labels = self.keys if labels is None else labels
        if labels is None:
            return []
        order = np.lexsort((labels, -self.counts))[:_COMMONEST]
        return [(labels[i], int(self.counts[i])) for i in order if self.counts[i] > self.shortfall]


class Histogram:
    """Exact counts in bins whose width is a power of ten. As the range grows, ten bins become one."""

    def __init__(self) -> None:
        self._width = Fraction(0)
        self._first = 0  # bin i starts at (first + i) * width
        self._counts: Array = np.empty(0, np.int64)

    def add(self, distinct: Array, counts: Array, low: Any, high: Any) -> None:
        """`low` and `high` are the extremes of all values so far, these included."""
        whole = distinct.dtype.kind != "f"
        least, most = Fraction(str(low)), Fraction(str(high))
        span = (most - least) / _FINE_BINS
        exponent = math.ceil(math.log10(span.numerator) - math.log10(span.denominator)) if span else -400
        width = max(self._width, Fraction(10) ** exponent, Fraction(whole))
        first, last = least // width, most // width
        edges = _edges(range(first + 1, last + 1), width, distinct.dtype)
        totals = offsets_of(counts).take(np.concatenate([[0], distinct.searchsorted(edges), [len(distinct)]]))
        merged = np.diff(totals)
        if len(self._counts):
            start, earlier = self._coarser(int(width / self._width))
            merged[start - first :][: len(earlier)] += earlier
        self._width, self._first, self._counts = width, first, merged

    def _coarser(self, factor: int) -> tuple[int, Array]:
        """Return the first bin's number and the counts, for bins that are `factor` times as wide."""
        first, lead = divmod(self._first, factor)
        return first, np.add.reduceat(self._counts, [0, *range(factor - lead, len(self._counts), factor)])

    def bars(self, number: type) -> list[Bin]:
        """Return a few dozen bins with round edges, which have the type `number`."""
        for factor in (1, 2, 5, 10, 20):
            first, counts = self._coarser(factor)
            if len(counts) <= _BARS:
                break
        width = self._width * factor
        limit = Fraction(np.finfo(np.float64).max.item())
        edges = [number(max(-limit, min(limit, i * width))) for i in range(first, first + len(counts) + 1)]
        return list(map(Bin, edges, edges[1:], counts.tolist()))


def _edges(numbers: range, width: Fraction, dtype: np.dtype[Any]) -> Array:
    """Return `number * width` in the values' own type, so that a float32 0.7 is not under the edge 0.7."""
    top, bottom = width.as_integer_ratio()
    return np.array([n * top / bottom if dtype.kind == "f" else n * top for n in numbers], dtype)


class Numbers:
    """Collects a `Distribution`."""

    def __init__(self) -> None:
        self.count = self._finite = self._zeros = self._nans = 0
        self._low: Any = None
        self._high: Any = None
        self._mean = self._squares = 0.0
        self._tally = Tally()
        self._histogram: Histogram | None = None  # not needed while the tally has every value

    def add(self, values: Array, capacity: int) -> None:
        distinct, counts = count_distinct(values)
        self.count += len(values)
        if distinct.dtype.kind == "f" and len(distinct):
            self._nans += int(counts[-1]) if np.isnan(distinct[-1]) else 0
            finite = slice(distinct.searchsorted(-np.inf, "right"), distinct.searchsorted(np.inf))
            distinct, counts = distinct[finite], counts[finite]
        if not len(distinct):
            return
        tally = self._tally
        if self._histogram is None and len(tally.counts) + len(distinct) > capacity:
            self._histogram = self._histogram_of_tally()
        self._low = distinct[0] if self._low is None else min(self._low, distinct[0])
        self._high = distinct[-1] if self._high is None else max(self._high, distinct[-1])
        self._zeros += int(counts[distinct == 0].sum())
        self._add_moments(distinct, counts)
        if self._histogram is not None:
            self._histogram.add(distinct, counts, self._low, self._high)
        tally.add(distinct, counts, capacity)

    def _add_moments(self, distinct: Array, counts: Array) -> None:
        """Merge by Chan's formula, which stays precise where the spread is small beside the mean."""
        count, before = int(counts.sum()), self._finite
        values, weights = distinct.astype(np.float64), counts.astype(np.float64)
        with np.errstate(all="ignore"):
            mean = float(np.einsum("i,i", values, weights)) / count
            values -= mean
            squares = float(np.einsum("i,i,i", values, values, weights))
        self._finite += count
        shift = mean - self._mean
        self._mean += shift * (count / self._finite)
        self._squares += squares + before * count / self._finite * shift * shift

    def _histogram_of_tally(self) -> Histogram:
        histogram = Histogram()
        if self._tally.keys is not None:
            histogram.add(self._tally.keys, self._tally.counts, self._low, self._high)
        return histogram

    def result(self) -> Distribution:
        low = high = mean = std = None
        bins: list[Bin] = []
        if self._finite:
            low, high = plain_number(self._low), plain_number(self._high)
            mean, std = self._mean, math.sqrt(self._squares / self._finite)
            if low < high:
                bins = (self._histogram or self._histogram_of_tally()).bars(type(low))
            else:
                mean, std = float(low), 0.0
        return Distribution(
            count=self.count,
            min=low,
            max=high,
            # Sums of float64 values near their limit overflow.
            mean=mean if mean is not None and math.isfinite(mean) else None,
            std=std if std is not None and math.isfinite(std) else None,
            zeros=self._zeros,
            nans=self._nans,
            infinities=self.count - self._finite - self._nans,
            distinct=self._tally.distinct,
            commonest=[(plain_number(value), count) for value, count in self._tally.commonest()],
            histogram=bins,
        )
