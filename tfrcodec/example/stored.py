"""A block's features as the file stores them, before any schema gives them a type and a shape."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from tfrcodec.example.columns import BytesColumn
from tfrcodec.example.wire import BYTES, FLOAT
from tfrcodec.framing.block import Locator
from tfrcodec.spans import Array, offsets_of

Values: TypeAlias = Array | BytesColumn


class Lists(NamedTuple):
    """The lists of one kind that some `rows` (increasing) have under one key.

    `counts` holds their sizes, or is a single int if they all have that size.
    """

    rows: Array
    counts: Array | int
    values: Values

    def count_array(self) -> Array:
        return np.full(len(self.rows), self.counts) if isinstance(self.counts, int) else self.counts

    def offsets(self) -> Array:
        return offsets_of(self.count_array())


# Sparse, so that its size follows the data. More than one kind is rare, but legal.
Feature: TypeAlias = dict[int, Lists]


class FeatureList(NamedTuple):
    """`counts` steps for each of `rows`. The rows of `steps` number all those steps from 0."""

    rows: Array
    counts: Array
    steps: Feature


class Stored(NamedTuple):
    """`size` records. `skipped` names the keys that were seen, but not asked for."""

    size: int
    features: dict[str, Feature]
    feature_lists: dict[str, FeatureList]
    skipped: list[str]
    locate: Locator


def no_values(kind: int) -> Values:
    return (
        BytesColumn.from_list([]) if kind == BYTES else np.empty(0, np.float32 if kind == FLOAT else np.int64)
    )
