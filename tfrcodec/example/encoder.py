"""Encode columns as blocks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tfrcodec.errors import Misfit, Place, SchemaError
from tfrcodec.example.flatten import as_column, flatten
from tfrcodec.example.inputs import INTS, STRING_TYPES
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
        if not isinstance(columns, Mapping):
            raise TypeError(f"columns are a dict from feature name to values, not a {type(columns).__name__}")
        prepared = {name: self._prepare(name, values) for name, values in columns.items()}
        size = self._size(prepared)
        record_bytes = 16 + sum(
            len(name) + 10 + _bytes_per_row(column) for name, (column, _) in prepared.items()
        )
        step = max(1, block_bytes(record_bytes) // record_bytes)
        written: set[str] = set()

        def encode(start: int) -> Block:
            rows, locate = slice(start, min(start + step, size)), self.locator(self.count + start)
            features = {}
            for name, (column, spec) in prepared.items():
                try:
                    runs = flatten(column if step >= size else column[rows], spec)
                except Misfit as misfit:
                    raise SchemaError(misfit.cause, *locate(misfit.index), feature=name) from None
                if len(runs.counts):
                    features[name] = runs
            written.update(features)
            return encode_block(rows.stop - start, features, locate)

        yield from map_ahead(
            encode,
            range(0, size, step),
            workers if any(is_image(spec) for _, spec in prepared.values()) else 1,
        )
        self.kinds.settled.update({name: prepared[name][1] for name in written})
        self.count += size

    def _prepare(self, name: str, values: Any) -> tuple[Any, Spec]:
        try:
            spec, column = self.kinds.spec(name), as_column(values)
            return column, spec or column_spec(column) or INTS
        except Misfit as misfit:
            raise SchemaError(misfit.cause, self.name, self.count + misfit.index, feature=name) from None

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


def _bytes_per_row(column: Any) -> int:
    if not isinstance(column, list):
        return column.nbytes // max(len(column), 1)
    sample = column[:: max(1, len(column) // 8)]
    return sum(map(_value_bytes, sample)) // max(len(sample), 1)


def _value_bytes(value: Any) -> int:
    if isinstance(value, list | tuple) and value:
        return len(value) * _value_bytes(value[0])
    return len(value) if isinstance(value, STRING_TYPES) else getattr(value, "nbytes", 8)
