"""Compare two sources by content."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tfrcodec.errors import Place, SchemaError
from tfrcodec.example.columns import BytesColumn, Ragged
from tfrcodec.example.decoder import column_names
from tfrcodec.example.parse import parse_block, parse_payloads
from tfrcodec.example.specs import LIST_PREFIX
from tfrcodec.example.stored import Feature, FeatureList, Stored, Values
from tfrcodec.example.wire import KIND_NAMES
from tfrcodec.framing.block import Block
from tfrcodec.spans import Array, expand_ranges, offsets_of
from tfrcodec.storage import Source, StorageOptions, resolve
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.summary.records import each_record, is_example
from tfrcodec.threads import map_ahead

_ABSENT = -1
_NO_FEATURE_LIST = FeatureList(np.empty(0, np.int64), np.empty(0, np.int64), {})


@dataclass(frozen=True)
class Difference:
    """One pair of records that differ. `index` counts from the start of each source.

    `features` has the two values of each feature that differs, with None for a missing one. Where
    a payload is no Example, its only key is None, and the values are the payloads.
    """

    index: int
    places: tuple[Place, Place]
    features: dict[str | None, tuple[Any, Any]]


@dataclass
class Diff:
    """How two sources compare. `records` holds the count of each.

    `differing` counts the pairs that differ, `features` does so by feature, and `first` lists the first.
    """

    records: tuple[int, int] = (0, 0)
    differing: int = 0
    features: Counter[str | None] = field(default_factory=Counter)
    first: list[Difference] = field(default_factory=list)

    @property
    def equal(self) -> bool:
        return not self.differing and self.records[0] == self.records[1]

    def __bool__(self) -> bool:
        """True if there is any difference, as a list of differences would be."""
        return not self.equal


def diff(
    a: Source,
    b: Source,
    *,
    limit: int = 10,
    ignore: Iterable[str] = (),
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Diff:
    """Compare two sources record by record, and list the first `limit` differences.

    Key order, encoding, compression and sharding do not count, nor do the features in `ignore`.
    NaN equals NaN, and a feature with no kind equals an absent one.
    """
    result, totals = Diff(), [0, 0]
    sides = [read_blocks(resolve(source, split, storage_options), on_corrupt) for source in (a, b)]
    compare = partial(_compare, set(column_names(ignore) or ()))
    changed = (
        pair for pair in _side_by_side(sides, totals) if not np.array_equal(pair.a.framed(), pair.b.framed())
    )
    for pair, unequal in map_ahead(compare, changed, workers, one_thread=True):
        rows = np.unique(np.concatenate([np.empty(0, np.int64), *unequal.values()]))
        result.differing += len(rows)
        result.features.update({name: len(found) for name, found in unequal.items()})
        for row in rows[: max(0, limit - len(result.first))].tolist():
            result.first.append(_difference(pair, row, [name for name in unequal if row in unequal[name]]))
    result.records = (totals[0], totals[1])
    return result


class _Pair(NamedTuple):
    """Equally many records of each source, from record `start` on."""

    start: int
    a: Block
    b: Block


def _side_by_side(sides: list[Any], totals: list[int]) -> Iterator[_Pair]:
    """Yield pairs while both sides last, and count all records of each side into `totals`."""
    held: list[Any] = [(), ()]
    while True:
        for side, blocks in enumerate(sides):
            if not len(held[side]):
                held[side] = next(filter(len, blocks), ())
                totals[side] += len(held[side])
        size = min(map(len, held))
        if not size:
            break
        yield _Pair(totals[0] - len(held[0]), held[0].slice(0, size), held[1].slice(0, size))
        held = [block.slice(size, len(block)) for block in held]
    for side, blocks in enumerate(sides):
        totals[side] += sum(map(len, blocks))


def _compare(ignore: set[str], pair: _Pair) -> tuple[_Pair, dict[str | None, Array]]:
    """Return the pair, and for each feature the rows in which it differs."""
    unequal: dict[str | None, Array] = {}
    rows = np.arange(len(pair.a))
    try:
        a, b = parse_block(pair.a), parse_block(pair.b)
    except SchemaError:
        payloads = np.array([pair.a.payloads(), pair.b.payloads()], object)
        changed = (payloads[0] != payloads[1]).nonzero()[0]
        parses = np.array([all(map(is_example, payloads[:, row])) for row in changed], bool)
        rows, unequal[None] = changed[parses], changed[~parses]
        a, b = (parse_payloads(side[rows].tolist()) for side in payloads)
    unequal.update((name, rows[found]) for name, found in _unequal_features(a, b) if name not in ignore)
    return pair, {name: found for name, found in unequal.items() if len(found)}


def _unequal_features(a: Stored, b: Stored) -> Iterator[tuple[str, Array]]:
    """Yield each feature with the rows in which it differs. Only rows that hold it are looked at."""
    context = a.features.keys() | b.features.keys()
    for name in sorted(context):
        one, other = a.features.get(name, {}), b.features.get(name, {})
        rows = _holders([*one.values(), *other.values()], a.size)
        yield name, rows[_unequal_lists(one, other, rows, rows)]
    for key in sorted(a.feature_lists.keys() | b.feature_lists.keys()):
        first, second = (side.feature_lists.get(key, _NO_FEATURE_LIST) for side in (a, b))
        rows = _holders([first, second], a.size)
        runs = _runs(first.rows, first.counts, rows), _runs(second.rows, second.counts, rows)
        name = LIST_PREFIX + key if key in context or key.startswith(LIST_PREFIX) else key
        yield name, rows[_unequal_runs(*runs, partial(_unequal_lists, first.steps, second.steps))]


def _holders(parts: list[Any], size: int) -> Array:
    rows = [part.rows for part in parts]
    return np.arange(size) if size in map(len, rows) else np.unique(np.concatenate(rows))


def _unequal_lists(a: Feature, b: Feature, rows_a: Array, rows_b: Array) -> Array:
    """Return whether the list in each of `rows_a` differs from that in its partner of `rows_b`."""
    unequal = np.zeros(len(rows_a), bool)
    for kind in KIND_NAMES:
        one, other = a.get(kind), b.get(kind)
        if one and other:
            runs = _runs(one.rows, one.count_array(), rows_a), _runs(other.rows, other.count_array(), rows_b)
            unequal |= _unequal_runs(*runs, partial(_unequal_values, one.values, other.values))
        elif one:
            unequal |= np.isin(rows_a, one.rows)
        elif other:
            unequal |= np.isin(rows_b, other.rows)
    return unequal


class _Runs(NamedTuple):
    starts: Array
    counts: Array


def _runs(holders: Array, counts: Array, rows: Array) -> _Runs:
    """Return the run of items of each of `rows`, given that `holders` have `counts` items."""
    at = holders.searchsorted(rows)
    held = np.append(holders, _ABSENT).take(at) == rows
    return _Runs(offsets_of(counts).take(at), np.where(held, np.append(counts, 0).take(at), _ABSENT))


def _unequal_runs(a: _Runs, b: _Runs, unequal_items: Any) -> Array:
    """Runs differ in their length, or in an item; the items of all runs are compared in one call."""
    unequal = a.counts != b.counts
    counts = np.where(unequal, 0, a.counts.clip(min=0))
    found = unequal_items(expand_ranges(a.starts, counts), expand_ranges(b.starts, counts)).nonzero()[0]
    unequal[offsets_of(counts).searchsorted(found, "right") - 1] = True
    return unequal


def unequal_numbers(a: Array, b: Array) -> Array:
    """NaN equals NaN, and -0.0 is not 0.0."""
    if a.dtype.kind != "f":
        return a != b
    return (a.view(np.uint32) != b.view(np.uint32)) & ~(np.isnan(a) & np.isnan(b))


def _unequal_values(a: Values, b: Values, at_a: Array, at_b: Array) -> Array:
    one, other = a[at_a], b[at_b]
    if isinstance(one, BytesColumn) and isinstance(other, BytesColumn):
        if np.array_equal(one.offsets, other.offsets) and np.array_equal(one.data, other.data):
            return np.zeros(len(at_a), bool)
        return np.asarray(one) != np.asarray(other)
    return unequal_numbers(one, other)


def _difference(pair: _Pair, row: int, names: list[str | None]) -> Difference:
    index, alone = pair.start + row, [block.slice(row, row + 1) for block in (pair.a, pair.b)]
    a, b = chain.from_iterable(map(each_record, alone))
    places = alone[0].locate(0), alone[1].locate(0)
    if isinstance(a, bytes) or isinstance(b, bytes):
        return Difference(index, places, {None: (alone[0].payloads()[0], alone[1].payloads()[0])})
    return Difference(
        index, places, {name: (_value(a, name), _value(b, name)) for name in names if name is not None}
    )


def _value(row: dict[str, Any], name: str) -> Any:
    """A feature list has the prefix only in a record whose context has the same key."""
    bare = row.get(name.removeprefix(LIST_PREFIX))
    return row.get(name, bare if isinstance(bare, Ragged) else None)
