"""Encode columns as blocks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from operator import length_hint
from typing import Any, NamedTuple

from tfrcodec.errors import Misfit, Place, SchemaError
from tfrcodec.example.flatten import as_column, flatten
from tfrcodec.example.inputs import STRING_TYPES, empty_spec
from tfrcodec.example.kinds import Kinds, column_spec
from tfrcodec.example.layout import lay_out
from tfrcodec.example.runs import Runs
from tfrcodec.example.specs import LIST_PREFIX, Schema, Spec, is_image
from tfrcodec.example.wire import STEPS
from tfrcodec.framing.block import Block, Locator
from tfrcodec.threads import map_ahead

# A block should stay in the cache, yet have enough records to spread the cost of each feature's calls.
_FEWEST_BYTES, _MOST_BYTES = 2**21, 2**23
_RECORDS = 4096


def block_bytes(record_bytes: int) -> int:
    return min(max(_RECORDS * record_bytes, _FEWEST_BYTES), _MOST_BYTES)


class Batch(NamedTuple):
    """Columns with their specs, and the rows of each block. If `is_open`, a column's kind is a guess."""

    size: int
    columns: dict[str, tuple[Any, Spec]]
    chunks: list[slice]
    is_open: bool


class Encoder:
    """Numbers the records of one output, and keeps each feature to one kind throughout."""

    def __init__(self, schema: Schema | None = None, name: str | None = None, first: int = 0) -> None:
        self.kinds = Kinds(schema)
        self.name = name
        self.count = first

    def locator(self, first: int) -> Locator:
        name = self.name
        return lambda index: Place(name, first + index)

    def encode_columns(self, columns: Mapping[str, Any], workers: int | None = None) -> Iterator[Block]:
        """Yield the blocks. Only if all of them could be made do the count and the kinds change."""
        yield from self.encode(self.prepare(columns), workers)

    def prepare(self, columns: Mapping[str, Any]) -> Batch:
        if not isinstance(columns, Mapping):
            raise TypeError(f"columns are a dict from feature name to values, not a {type(columns).__name__}")
        prepared: dict[str, tuple[Any, Spec]] = {}
        is_open = False
        for name, values in columns.items():
            try:
                spec, column = self.kinds.spec(name), as_column(values)
                spec = spec or column_spec(column)
            except Misfit as misfit:
                raise SchemaError(misfit.cause, self.name, self.count + misfit.index, feature=name) from None
            if spec is None:
                first = next((row for row in column if row is not None), None)
                spec, is_open = empty_spec(first), is_open or first is not None
            prepared[name] = column, spec
        size = self._size(prepared)
        return Batch(size, prepared, _chunks(size, prepared), is_open)

    def check(self, batch: Batch) -> None:
        """Raise now what encoding would raise part way."""
        for rows in batch.chunks:
            self._runs(batch, rows)

    def encode(self, batch: Batch, workers: int | None = None) -> Iterator[Block]:
        written: set[str] = set()

        def encode(rows: slice) -> Block:
            features = self._runs(batch, rows)
            written.update(features)
            return encode_block(rows.stop - rows.start, features, self.locator(self.count + rows.start))

        has_images = any(is_image(spec) for _, spec in batch.columns.values())
        yield from map_ahead(encode, batch.chunks, workers if has_images else 1)
        for name in written:
            self.kinds.settle(name, batch.columns[name][1])
        self.count += batch.size

    def _runs(self, batch: Batch, rows: slice) -> dict[str, Runs]:
        features = {}
        for name, (column, spec) in batch.columns.items():
            try:
                runs = flatten(column if len(batch.chunks) == 1 else column[rows], spec)
            except Misfit as misfit:
                record = self.count + rows.start + misfit.index
                raise SchemaError(misfit.cause, self.name, record, feature=name) from None
            if len(runs.counts):
                features[name] = runs
        return features

    def _size(self, prepared: dict[str, tuple[Any, Spec]]) -> int:
        names = {len(column): name for name, (column, _) in prepared.items()}
        if len(names) > 1:
            (size, name), (other_size, other), *_ = names.items()
            raise SchemaError(
                f"it has {other_size} rows, but {name!r} has {size}. Give each column one row a record.",
                self.name,
                feature=other,
            )
        return next(iter(names), 0)


def encode_block(size: int, named: Mapping[str, Runs], locate: Locator) -> Block:
    features = {name: runs for name, runs in named.items() if runs.kind != STEPS}
    lists: dict[str, Runs] = {}
    for name in named.keys() - features.keys():
        if lists.setdefault(name.removeprefix(LIST_PREFIX), named[name]) is not named[name]:
            raise SchemaError(TWO_LISTS, *locate(0), feature=name)
    return lay_out(size, features, lists, locate)


TWO_LISTS = f"two feature lists would have this key, one of them with {LIST_PREFIX!r} in front. Rename one."


def _chunks(size: int, columns: dict[str, tuple[Any, Spec]]) -> list[slice]:
    """Return the rows of each block. Each is sized by the last, and cut down if it comes out too large."""

    def weigh(start: int, stop: int) -> int:
        headers = (16 + sum(map(len, columns)) + 10 * len(columns)) * (stop - start)
        return headers + sum(_column_bytes(column, start, stop) for column, _ in columns.values())

    if size <= 16:
        step = size if size < 2 or weigh(0, size) <= _MOST_BYTES else 1
        return [slice(start, start + step) for start in range(0, size, step or 1)]
    chunks, start, record_bytes = [], 0, weigh(0, 16) // 16
    while start < size:
        stop = min(size, start + max(1, block_bytes(record_bytes) // record_bytes))
        total = weigh(start, stop)
        record_bytes = total // (stop - start)
        if total <= 2 * _MOST_BYTES or stop - start == 1:
            chunks.append(slice(start, stop))
            start = stop
    return chunks


def _column_bytes(column: Any, start: int, stop: int) -> int:
    part = column if stop - start == len(column) else column[start:stop]
    if not isinstance(part, list):
        return part.nbytes
    # All lengths count, since a sample would miss a few huge rows. One value tells the bytes for each item.
    first = next(filter(length_hint, part), None)
    return 0 if first is None else sum(map(length_hint, part)) * _value_bytes(first) // length_hint(first)


def _value_bytes(value: Any) -> int:
    if isinstance(value, list | tuple) and value:
        return len(value) * _value_bytes(value[0])
    return len(value) if isinstance(value, STRING_TYPES) else getattr(value, "nbytes", 8)
