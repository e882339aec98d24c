"""Values in a form that belongs to no contender, and a digest to compare them by."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Feature:
    kind: str  # "int64", "float32" or "bytes"
    size: int | None = 1  # values in a record, or in a step of a sequence; None where it varies
    optional: bool = False  # a record with no values leaves the key out
    sequence: bool = False  # a feature list of a SequenceExample

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.size in (1, None) else (self.size,)

    @property
    def is_scalar(self) -> bool:
        return self.size == 1 and not self.sequence

    @property
    def default(self) -> Any:
        """What a reader puts in place of a missing fixed-size value."""
        return {"int64": -1, "float32": -1.0, "bytes": b"?"}[self.kind] if self.optional else None


Features = Mapping[str, Feature]


@dataclass(frozen=True)
class Column:
    feature: Feature
    values: Any  # of all records, end to end: a 1-D array, or a list of bytes
    lengths: np.ndarray  # how many of them each record has

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def cells(self, start: int = 0, stop: int | None = None) -> list[Any]:
        """One item per record: a Python scalar, an array, a list of bytes, or None where it is missing."""
        feature, bounds = self.feature, self.offsets[start : None if stop is None else stop + 1]
        values = self.values[bounds[0] : bounds[-1]]
        if feature.is_scalar and feature.kind != "bytes":
            values = values.tolist()
        if feature.is_scalar and not feature.optional:
            return values
        spans = pairwise((bounds - bounds[0]).tolist())
        if feature.is_scalar:
            return [values[a] if b > a else None for a, b in spans]
        cells = [values[a:b] if b > a or not feature.optional else None for a, b in spans]
        return [cell.reshape(-1, *feature.shape) for cell in cells] if feature.sequence else cells


Columns = Mapping[str, Column]


def features_of(columns: Columns) -> dict[str, Feature]:
    return {name: column.feature for name, column in columns.items()}


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row)) for row in zip(*(column.cells() for column in columns.values()))]


def dense_column(feature: Feature, array: np.ndarray) -> Column:
    """A column from an array with one row per record."""
    values = array.reshape(-1)
    return Column(feature, values, np.full(len(array), len(values) // len(array)))


def columns_of(rows: Iterable[Mapping[str, Any]], features: Features) -> dict[str, Column]:
    """Gather rows as any row reader gives them. A missing feature counts as an empty one."""
    cells: dict[str, list[Any]] = {name: [] for name in features}
    for row in rows:
        for name, gathered in cells.items():
            cell = row.get(name)
            gathered.append(() if cell is None else [cell] if isinstance(cell, bytes) else cell)
    columns = {}
    for name, feature in features.items():
        if feature.kind == "bytes":
            values = list(chain.from_iterable(cells[name]))
        else:
            values = np.concatenate([np.empty(0, feature.kind), *filter(len, cells[name])])
        columns[name] = Column(feature, values, np.array([len(cell) for cell in cells[name]]))
    return columns


def digest(batches: Iterable[Columns]) -> dict[str, list[int]]:
    """Checksums of each feature's values and lengths, the same however the records are batched."""
    sums: dict[str, list[int]] = {}
    for batch in batches:
        for name, column in batch.items():
            if column.feature.kind == "bytes":
                parts = [b"".join(column.values), np.fromiter(map(len, column.values), np.int64)]
            else:
                parts = [np.ascontiguousarray(column.values, column.feature.kind)]
            parts.append(np.ascontiguousarray(column.lengths, np.int64))
            sums[name] = [zlib.crc32(part, crc) for part, crc in zip(parts, sums.get(name, [0, 0, 0]))]
    return sums
