"""Decode blocks into columns under a schema, given or inferred."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from tfrcodec.errors import Misfit, SchemaError, suggest_names
from tfrcodec.example.columns import Columns
from tfrcodec.example.infer import Inference
from tfrcodec.example.parse import EVERYTHING, Wanted, parse_block
from tfrcodec.example.shaping import Absent, shape_feature, shape_feature_list
from tfrcodec.example.single import row_value
from tfrcodec.example.specs import LIST_PREFIX, Fixed, Schema, Sequence, check_schema, is_image, stored_key
from tfrcodec.example.stored import Stored
from tfrcodec.example.wire import INT64
from tfrcodec.framing.block import Block
from tfrcodec.limits import MAX_ABSENT_CELLS

_IMAGES_AT_ONCE = 8
_MOST_FILLED_BYTES = 2**25
_MOST_DECODED_BYTES = 2**24


def column_names(columns: Iterable[str] | None) -> list[str] | None:
    return None if columns is None else [columns] if isinstance(columns, str) else list(columns)


def wanted_keys(columns: list[str] | None) -> Wanted:
    """Return the keys that `columns` may stand for, before a schema says which are feature lists."""
    if columns is None:
        return EVERYTHING
    keys = {*columns, *(name.removeprefix(LIST_PREFIX) for name in columns)}
    return Wanted(keys, keys)


class Decoder:
    """Turns blocks into columns. Threads can share one.

    A given schema selects its features. One that was inferred from a sample (`sampled`) must
    not, so then a key that it lacks is an error, unless `columns` made the choice.
    """

    sample_fix = (
        " The schema was inferred from a sample of the records. "
        "Pass schema=tfrcodec.infer_schema(source), which looks at all of them."
    )
    optional_scalars: Collection[str] = ()

    def __init__(self, schema: Schema, columns: list[str] | None = None, *, sampled: bool = False) -> None:
        check_schema(schema)
        for name in columns or ():
            if name not in schema:
                raise SchemaError(
                    f"the schema has no such feature. {suggest_names(name, schema)}", feature=name
                )
        self.schema = dict(schema) if columns is None else {name: schema[name] for name in columns}
        self._sampled = sampled
        self._growth = 1.0  # a stored byte can become eight; the last block tells how many do
        self._features = {name for name, spec in schema.items() if not isinstance(spec, Sequence)}
        self._feature_lists = {stored_key(name, schema[name]) for name in schema.keys() - self._features}
        self.wanted = wanted_keys(columns)
        if not sampled:
            self.wanted = Wanted(self._features & self.schema.keys(), self._feature_lists)

    @classmethod
    def inferred(
        cls, inference: Inference, columns: list[str] | None, path: str | None, *, sampled: bool
    ) -> Decoder:
        schema = inference.schema()
        for name in columns or ():
            if name not in schema:
                if not inference.records:
                    return cls({})
                known = suggest_names(name, [*schema, *inference.skipped])
                raise SchemaError(
                    f"no record has this feature. {known}{cls.sample_fix * sampled}", path, feature=name
                )
        if len(schema) * inference.records > MAX_ABSENT_CELLS + 10 * inference.present_values():
            raise SchemaError(
                f"{len(schema):,} keys in {inference.records:,} records make nearly empty columns, "
                f"past the limit of {MAX_ABSENT_CELLS:,} absent values. Choose some with columns=, or use "
                "read_examples.",
                path,
            )
        decoder = cls(schema, columns, sampled=sampled)
        decoder.optional_scalars = inference.optional_scalars()
        return decoder

    @cached_property
    def has_images(self) -> bool:
        return any(map(is_image, self.schema.values()))

    @cached_property
    def row_values(self) -> list[tuple[str, int, Any]]:
        """For each feature its name, its kind and `single.row_value`; nothing unless all have one."""
        values = [(name, spec.kind, row_value(spec)) for name, spec in self.schema.items()]
        return values if all(value for *_, value in values) else []

    def knows(self, features: Mapping[str, object]) -> bool:
        """Tell whether a record with these features has none that must be refused as new."""
        return not self._sampled or features.keys() <= self._features

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "row_values"}

    @cached_property
    def _most_rows(self) -> int:
        """Images, defaults and many rare features can make columns far larger than their block."""
        if self.has_images:
            return _IMAGES_AT_ONCE
        row_bytes = sum(
            8 + 8 * spec.size * (spec.default is not None) if isinstance(spec, Fixed) else 9
            for spec in self.schema.values()
        )
        return max(1, _MOST_FILLED_BYTES // max(row_bytes, 1))

    def pieces(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Yield the records of `blocks` in blocks whose columns are of a bounded size."""
        for block in blocks:
            step = len(block)
            if step > _IMAGES_AT_ONCE:
                step = min(
                    self._most_rows, -(-step * _MOST_DECODED_BYTES // int(block.nbytes * self._growth))
                )
            if step >= len(block):
                yield block
            else:
                yield from (block.slice(start, start + step) for start in range(0, len(block), step))

    def decode(self, block: Block) -> Columns:
        """Return the block's columns, or raise `SchemaError`."""
        stored = parse_block(block, self.wanted)
        if block.nbytes > _MOST_DECODED_BYTES // 256:
            integers = [
                feature[INT64].values.nbytes for feature in stored.features.values() if INT64 in feature
            ]
            self._growth = max(1.0, sum(integers) / block.nbytes)
        return self.shape(stored)

    def shape(self, stored: Stored) -> Columns:
        """Return the columns of parsed records, or raise `SchemaError`."""
        columns: Columns = {}
        for name, spec in self.schema.items():
            try:
                if isinstance(spec, Sequence):
                    feature_list = stored.feature_lists.get(stored_key(name, spec))
                    columns[name] = shape_feature_list(feature_list, spec, stored.size)
                else:
                    columns[name] = shape_feature(stored.features.get(name, {}), spec, stored.size)
            except Misfit as misfit:
                cause = misfit.cause + self._advice(name, misfit, stored)
                raise SchemaError(cause, *stored.locate(misfit.index), feature=name) from None
        if self._sampled:
            self._refuse_new_keys(stored)
        elif stored.skipped:
            self._refuse_other_part(stored)
        return columns

    def _advice(self, name: str, misfit: Misfit, stored: Stored) -> str:
        if self._sampled:
            return self.sample_fix
        if not isinstance(misfit, Absent) or name in stored.features:
            return ""
        if name in stored.skipped or name in stored.feature_lists:
            return " There is a feature list of that name: declare it Sequence(spec)."
        return " " + suggest_names(name, [*stored.features, *stored.feature_lists, *stored.skipped])

    def _refuse_other_part(self, stored: Stored) -> None:
        """A key that is only in the part of the record that its spec does not read would look missing."""
        for key in set(stored.skipped) - stored.features.keys() - stored.feature_lists.keys():
            if key not in self.schema or (key in self._features and key in self._feature_lists):
                continue
            if key in self._features:
                fix = "it is a feature list. Declare it Sequence(spec)."
            else:
                fix = "it is a plain feature, not a feature list. Declare it without Sequence."
            raise SchemaError(fix, stored.locate(0).path, feature=key)

    def _refuse_new_keys(self, stored: Stored) -> None:
        new = [
            *(
                (lists.rows[0], key)
                for key in stored.features.keys() - self._features
                for lists in stored.features[key].values()
            ),
            *(
                (stored.feature_lists[key].rows[0], key)
                for key in stored.feature_lists.keys() - self._feature_lists
            ),
        ]
        if new:
            row, key = min(new)
            raise SchemaError(
                "the schema lacks this feature." + self.sample_fix, *stored.locate(int(row)), feature=key
            )


def infer_from(parsed: Iterable[Stored]) -> Inference:
    inference = Inference()
    for stored in parsed:
        inference.add(stored)
    return inference
