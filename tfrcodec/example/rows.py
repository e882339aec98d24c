"""Cut decoded blocks into one dict for each record."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.columns import BytesColumn, Ragged, Row
from tfrcodec.example.shaping import shape_feature_list
from tfrcodec.example.specs import LIST_PREFIX, Sequence, VarLen, list_name
from tfrcodec.example.stored import FeatureList, Lists, Stored
from tfrcodec.example.wire import KIND_NAMES, NO_KIND


class OneByOne(Misfit):
    """These records cannot be made rows together, though each alone may do."""


def rows_of(columns: Mapping[str, Iterable[Any]], size: int) -> Iterator[Row]:
    """Return the rows of `size` records' columns."""
    if not columns:
        return ({} for _ in range(size))
    return map(dict, map(zip, repeat(tuple(columns)), zip(*columns.values())))


def untyped_rows(stored: Stored) -> Iterable[Row]:
    """Return rows as no schema gives them: each feature a list, each feature list a `Ragged`."""
    cells = [
        (name, lists.rows, _each_list(kind, lists))
        for name, feature in sorted(stored.features.items())
        for kind, lists in feature.items()
    ]
    for key, feature_list in sorted(stored.feature_lists.items()):
        clashes = key in stored.features or LIST_PREFIX + key in stored.features
        if clashes and 1 < stored.size > sum(
            len(lists.rows) for lists in stored.features.get(key, {}).values()
        ):
            raise OneByOne("the list's name depends on each record's context", 0, key)
        cells.append(
            (list_name(key, stored.features), feature_list.rows, each_feature_list(key, feature_list))
        )
    rows = rows_of(
        {name: values for name, holders, values in cells if len(holders) == stored.size}, stored.size
    )
    sparse = [cell for cell in cells if len(cell[1]) < stored.size]
    if not sparse:
        return rows
    filled = list(rows)
    for name, holders, values in sparse:
        for row, value in zip(holders.tolist(), values):
            filled[row][name] = value
    return filled


def _each_list(kind: int, lists: Lists) -> Iterable[Any]:
    rows, counts, values = lists
    if kind == NO_KIND:
        return repeat(None, len(rows))
    if not isinstance(counts, int) or counts == 0:
        return Ragged.trusted(values, lists.offsets(), np.zeros(len(rows), bool))
    if isinstance(values, BytesColumn):
        return map(list, zip(*[iter(values)] * counts))
    return values.reshape(len(rows), counts)


def each_feature_list(key: str, feature_list: FeatureList) -> Iterable[Any]:
    """Return one `Ragged` of steps for each record that has the feature list."""
    rows, counts, steps = feature_list
    kinds = sorted((int(lists.rows[0]), kind) for kind, lists in steps.items() if kind != NO_KIND)
    spec = Sequence(VarLen(KIND_NAMES[kinds[0][1]] if kinds else "bytes"))
    if len(kinds) < 2:
        return shape_feature_list(FeatureList(np.arange(len(rows)), counts, steps), spec, len(rows))
    raise OneByOne("the steps of this feature list are of several kinds. Use read_records.", rows[0], key)
