"""Between the benchmarks' neutral columns and tfrcodec's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import tfrcodec as tfr
from benchmarks.columns import Column, Columns, Feature, Features
from benchmarks.data import Data


def _spec(feature: Feature) -> Any:
    if feature.size is None:
        return tfr.VarLen(feature.kind)
    fixed = tfr.Fixed(feature.kind, feature.shape, default=feature.default)
    return tfr.Sequence(fixed) if feature.sequence else fixed


def schema(features: Features) -> dict[str, Any]:
    return {name: _spec(feature) for name, feature in features.items()}


def writing_schema(data: Data) -> dict[str, Any] | None:
    """None, as users write, unless a schema is needed to tell feature lists from plain lists."""
    return schema(data.features) if data.is_sequence else None


def _native_column(column: Column, packed: bool) -> Any:
    feature, values = column.feature, column.values
    if packed and feature.kind == "bytes":
        values = tfr.BytesColumn.from_list(values)
    if feature.sequence:
        return tfr.Ragged(values.reshape(-1, *feature.shape), column.offsets // feature.size)
    if feature.optional:
        return tfr.Ragged(values, column.offsets, missing=column.lengths == 0)
    if feature.size is None or (feature.kind == "bytes" and feature.size > 1):
        return tfr.Ragged(values, column.offsets)
    return values if feature.kind == "bytes" else values.reshape(-1, *feature.shape)


def native(columns: Columns, packed: bool = False) -> dict[str, Any]:
    """The columns as `write` takes them. Bytes stay in lists, as the peers get them, unless `packed`."""
    return {name: _native_column(column, packed) for name, column in columns.items()}


def _flat(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values.ravel()
    return np.array(values.tolist(), object).ravel().tolist()


def _neutral_column(feature: Feature, column: Any) -> Column:
    if not isinstance(column, tfr.Ragged):
        return Column(feature, _flat(column), np.full(len(column), feature.size))
    offsets = np.asarray(column.offsets)
    step = feature.size if feature.sequence else 1
    return Column(feature, _flat(column.values[offsets[0] : offsets[-1]]), np.diff(offsets) * step)


def neutral(batch: Mapping[str, Any], features: Features) -> Columns:
    return {name: _neutral_column(feature, batch[name]) for name, feature in features.items()}
