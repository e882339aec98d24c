"""Infer a schema from stored features."""

from __future__ import annotations

from dataclasses import dataclass

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.specs import Fixed, Sequence, Spec, VarLen, list_name
from tfrcodec.example.stored import Feature, Stored
from tfrcodec.example.wire import KIND_NAMES, NO_KIND
from tfrcodec.limits import MAX_FEATURES
from tfrcodec.spans import offsets_of, run_holding

_VARIES = -1


@dataclass(slots=True)
class _Seen:
    kind: int = NO_KIND
    present: int = 0
    count: int | None = None
    steps: int = 0

    def add(self, feature: Feature) -> None:
        for kind, lists in sorted(feature.items(), key=lambda item: item[1].rows[0]):
            if kind == NO_KIND:
                continue
            if self.kind not in (NO_KIND, kind):
                raise Misfit(
                    f"it is a list of {KIND_NAMES[kind]} here, but of {KIND_NAMES[self.kind]} before, "
                    "so no column can hold it. Leave it out with columns=, or use read_examples.",
                    lists.rows[0],
                )
            count = lists.counts if isinstance(lists.counts, int) else _VARIES
            self.kind, self.count = kind, count if self.count in (None, count) else _VARIES
            self.present += len(lists.rows)

    def spec(self, rows: int) -> Fixed | VarLen:
        dtype = KIND_NAMES.get(self.kind, "bytes")
        if self.present < rows or self.count is None or self.count < 1:
            return VarLen(dtype)
        return Fixed(dtype, () if self.count == 1 else (self.count,))


class Inference:
    """What the blocks so far say about their schema, in memory that grows only with the keys."""

    def __init__(self) -> None:
        self.records = 0
        self.skipped: set[str] = set()
        self._features: dict[str, _Seen] = {}
        self._feature_lists: dict[str, _Seen] = {}

    def add(self, stored: Stored) -> None:
        for name, feature in stored.features.items():
            try:
                self._features.setdefault(name, _Seen()).add(feature)
            except Misfit as misfit:
                raise SchemaError(misfit.cause, *stored.locate(misfit.index), feature=name) from None
        for name, (rows, counts, steps) in stored.feature_lists.items():
            seen = self._feature_lists.setdefault(name, _Seen())
            seen.steps += int(counts.sum())
            try:
                seen.add(steps)
            except Misfit as misfit:
                row = int(rows[run_holding(offsets_of(counts), misfit.index)])
                raise SchemaError(misfit.cause, *stored.locate(row), feature=name) from None
        self.records += stored.size
        self.skipped.update(stored.skipped)
        if len(self._features) + len(self._feature_lists) > MAX_FEATURES:
            raise SchemaError(
                f"there are more than {MAX_FEATURES:,} different keys, which is the limit for a schema. "
                "Choose some with columns=, or use read_examples.",
                *stored.locate(stored.size - 1),
            )

    def present_values(self) -> int:
        """Return how many lists were seen: a measure of the data's size."""
        return sum(seen.present for seen in [*self._features.values(), *self._feature_lists.values()])

    def optional_scalars(self) -> list[str]:
        """Return the features that some records lack, and that have one value in the others."""
        return [
            name for name, seen in self._features.items() if seen.count == 1 and seen.present < self.records
        ]

    def schema(self) -> dict[str, Spec]:
        schema: dict[str, Spec] = {name: seen.spec(self.records) for name, seen in self._features.items()}
        for key, seen in self._feature_lists.items():
            try:
                schema[list_name(key, self._features)] = Sequence(seen.spec(seen.steps))
            except Misfit as misfit:
                raise SchemaError(misfit.cause, feature=key) from None
        return dict(sorted(schema.items()))
