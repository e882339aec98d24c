"""The spec under which each feature is written: the schema's, or else the one that its values call for."""

from __future__ import annotations

from typing import Any

from tfrcodec.errors import Misfit, suggest_names
from tfrcodec.example.columns import BytesColumn, Ragged
from tfrcodec.example.inputs import FLOATS, INTS, NO_STEPS, STRINGS, natural_spec
from tfrcodec.example.specs import Schema, Sequence, Spec, check_schema, list_name
from tfrcodec.example.stored import Feature, Stored
from tfrcodec.example.wire import BYTES, FLOAT, INT64

_BY_KIND = {INT64: INTS, FLOAT: FLOATS, BYTES: STRINGS}


class Kinds:
    """With no schema, a feature's spec is settled once a record with it is encoded."""

    def __init__(self, schema: Schema | None) -> None:
        if schema is not None:
            check_schema(schema)
        self.given = schema is not None
        self.settled: dict[str, Spec] = dict(schema or {})

    def spec(self, name: str) -> Spec | None:
        """Return the settled spec, if any. A name that cannot be written is a `Misfit`."""
        if (spec := self.settled.get(name)) is None:
            check_name(name)
            if self.given:
                raise Misfit(f"the schema has no such feature. {suggest_names(name, self.settled)}")
        return spec

    def settle(self, name: str, spec: Spec) -> None:
        if spec is not NO_STEPS:
            self.settled[name] = spec

    def learn(self, stored: Stored) -> None:
        """Settle the features of records that the file has already."""
        for name, feature in stored.features.items():
            if spec := _stored_spec(feature):
                self.settled.setdefault(name, spec)
        for key, feature_list in stored.feature_lists.items():
            if spec := _stored_spec(feature_list.steps):
                self.settled.setdefault(list_name(key, stored.features), Sequence(spec))


def check_name(name: Any) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a feature's name must be a str, not {name!r:.40}")
    try:
        name.encode()
    except UnicodeEncodeError:
        raise Misfit("the name cannot be written as UTF-8. Rename the feature.") from None


def widen(spec: Spec | None, other: Spec | None) -> Spec | None:
    """Return the spec for values of both. A clash keeps the first, which then refuses the other's values."""
    if spec is None or (spec is NO_STEPS and isinstance(other, Sequence)):
        return other
    if (spec, other) in ((INTS, FLOATS), (Sequence(INTS), Sequence(FLOATS))):
        return other
    return spec


def column_spec(column: Any) -> Spec | None:
    """Return the spec that a column calls for, or None if it holds only empty lists."""
    if isinstance(column, Ragged):
        if column.is_sequence or isinstance(column.values, Ragged):
            return natural_spec(column)
        return natural_spec(column.values)
    if isinstance(column, BytesColumn) or not isinstance(column, list):
        return natural_spec(column)
    spec = None
    for row, value in enumerate(column):
        if value is not None:
            try:
                spec = widen(spec, natural_spec(value))
            except Misfit as misfit:
                raise Misfit(misfit.cause, row) from None
            if spec in (FLOATS, STRINGS):
                break
    return spec


def _stored_spec(feature: Feature) -> Any:
    return next((_BY_KIND[kind] for kind in feature if kind in _BY_KIND), None)
