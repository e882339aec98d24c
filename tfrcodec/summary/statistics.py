"""Statistics of every feature, in one pass and bounded memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfrcodec.decoding import known_schema
from tfrcodec.errors import Misfit, SchemaError, suggest_names
from tfrcodec.example.columns import Ragged, concatenate
from tfrcodec.example.decoder import Decoder, column_names, wanted_keys
from tfrcodec.example.parse import Wanted, parse_block
from tfrcodec.example.shaping import shape_feature
from tfrcodec.example.specs import (
    LIST_PREFIX,
    TEXT_DTYPES,
    Raw,
    Schema,
    Sequence,
    Tensor,
    list_name,
    stored_key,
)
from tfrcodec.example.stored import Feature, Lists, Stored
from tfrcodec.example.wire import BYTES, KIND_NAMES, NO_KIND
from tfrcodec.framing.block import Block
from tfrcodec.limits import MAX_FEATURES
from tfrcodec.spans import Array, offsets_of, run_holding
from tfrcodec.storage import Source, StorageOptions, resolve
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.summary.sketches import Distribution, Numbers
from tfrcodec.summary.strings import StringCounter, Strings
from tfrcodec.threads import map_ahead

# Values wait until they take this many bytes, so that wide data also gives NumPy long arrays.
_ROUND_BYTES = 2**23
_ARRAY_BYTES = 400  # what a few array objects take, however short
# Distinct values that are told apart: at most so many for a feature, and about so many in all.
_MOST_TALLIED, _FEWEST_TALLIED, _TALLIED_IN_ALL = 2**16, 2**6, 2**19


@dataclass(frozen=True)
class FeatureStats:
    """One feature. A key whose kind changes between records has one of these for each kind.

    `kind` is None if no record gives it one. `present` counts the records that have it, empty lists
    included, and `missing` those with nothing under the key. `lengths` is of the lists, of which
    a feature list has one in each step; `steps` is None for any other feature.
    """

    name: str
    kind: str | None
    present: int
    missing: int
    lengths: Distribution
    steps: Distribution | None
    values: Distribution | Strings


@dataclass(frozen=True)
class Stats:
    """A whole source. `stats["label"]` is that feature's `FeatureStats`."""

    records: int
    record_bytes: Distribution
    features: list[FeatureStats]

    def __getitem__(self, name: str) -> FeatureStats:
        for feature in self.features:
            if feature.name == name:
                return feature
        raise KeyError(
            f"there is no feature {name!r}. {suggest_names(name, (f.name for f in self.features))}"
        )


def stats(
    source: Source,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Stats:
    """Return each feature's kind, presence, lengths, range, mean, NaNs, histogram and commonest values.

    A schema selects features, and opens its `Raw` and `Tensor` ones, so that their numbers are counted.
    """
    files = resolve(source, split, storage_options)
    collector = Collector(known_schema(files, schema), column_names(columns))
    for stored, sizes in collector.parse(read_blocks(files, on_corrupt), workers):
        collector.add(stored, sizes)
    return collector.result()


class _Key(NamedTuple):
    name: str
    is_sequence: bool
    kind: str | None


class Collector:
    """Collects `Stats` from parsed blocks."""

    def __init__(self, schema: Schema | None, columns: list[str] | None) -> None:
        self._columns = columns
        self._wanted: Wanted = wanted_keys(columns)
        self._packed: dict[tuple[str, bool], Raw | Tensor] = {}
        declared = []  # listed even if no record has them
        if schema is not None:
            decoder = Decoder(schema, columns)
            self._wanted, self._columns = decoder.wanted, None
            for name, spec in decoder.schema.items():
                step = spec.spec if isinstance(spec, Sequence) else spec
                declared.append(_Key(stored_key(name, spec), step is not spec, None))
                if isinstance(step, Raw | Tensor) and step.dtype not in (
                    *TEXT_DTYPES,
                    "complex64",
                    "complex128",
                ):
                    self._packed[stored_key(name, spec), step is not spec] = step
        self._skipped: set[str] = set()
        self._features: dict[_Key, tuple[Numbers, Numbers | StringCounter]] = {}  # lengths, values
        self._steps: defaultdict[str, Numbers] = defaultdict(Numbers)
        self._record_bytes = Numbers()
        self._records = self._waiting_bytes = 0
        self._waiting: defaultdict[_Key, list[Lists]] = defaultdict(list, {key: [] for key in declared})
        self._waiting_steps: defaultdict[str, list[Array]] = defaultdict(list)

    def parse(self, blocks: Iterable[Block], workers: int | None) -> Iterator[tuple[Stored, Array]]:
        """Yield the arguments for `add`: each block's features and its payloads' sizes."""
        return map_ahead(partial(_parse, self._wanted), blocks, workers, one_thread=True)

    def add(self, stored: Stored, sizes: Array) -> None:
        for name, feature in stored.features.items():
            try:
                for kind, lists in self._kinds(name, False, feature):
                    self._wait(_Key(name, False, kind), lists)
            except Misfit as misfit:
                raise SchemaError(misfit.cause, *stored.locate(misfit.index), feature=name) from None
        for name, (rows, counts, steps) in stored.feature_lists.items():
            try:
                for kind, lists in self._kinds(name, True, steps):
                    self._wait(_Key(name, True, kind), lists)
                self._waiting_steps[name].append(counts)
                self._waiting_bytes += counts.nbytes + _ARRAY_BYTES
            except Misfit as misfit:
                row = int(rows[run_holding(offsets_of(counts), misfit.index)])
                raise SchemaError(misfit.cause, *stored.locate(row), feature=name) from None
        if self._columns and len(self._skipped) < MAX_FEATURES:
            self._skipped.update(stored.skipped)
        self._records += stored.size
        self._record_bytes.add(sizes, _FEWEST_TALLIED)
        if self._waiting_bytes >= _ROUND_BYTES:
            self._count_waiting()

    def _wait(self, key: _Key, lists: Lists) -> None:
        self._waiting[key].append(lists)
        self._waiting_bytes += lists.values.nbytes + 2 * lists.rows.nbytes + _ARRAY_BYTES

    def _kinds(self, name: str, is_sequence: bool, feature: Feature) -> Iterator[tuple[str | None, Lists]]:
        for kind, lists in feature.items():
            spec = self._packed.get((name, is_sequence)) if kind == BYTES else None
            if spec is not None:
                yield spec.dtype, _unpacked(lists, spec)
            else:
                yield (None if kind == NO_KIND else KIND_NAMES[kind]), lists

    def _count_waiting(self) -> None:
        new = {
            *self._waiting,
            *(_Key(name, True, None) for name in self._waiting_steps),
        } - self._features.keys()
        if len(self._features) + len(new) > MAX_FEATURES:
            raise SchemaError(
                f"there are more than {MAX_FEATURES:,} different keys. Choose some with columns=."
            )
        self._features.update(
            (key, (Numbers(), StringCounter() if key.kind == "bytes" else Numbers())) for key in new
        )
        capacity = min(max(_TALLIED_IN_ALL // max(len(self._features), 1), _FEWEST_TALLIED), _MOST_TALLIED)
        while self._waiting:
            key, parts = self._waiting.popitem()
            if key.kind is not None:
                lengths, values = self._features[key]
                lengths.add(np.concatenate([lists.count_array() for lists in parts]), capacity)
                values.add(concatenate([lists.values for lists in parts]), capacity)
        while self._waiting_steps:
            name, counts = self._waiting_steps.popitem()
            self._steps[name].add(np.concatenate(counts), capacity)
        self._waiting_bytes = 0

    def result(self) -> Stats:
        self._count_waiting()
        typed = {key[:2] for key in self._features if key.kind}
        context = {key.name: None for key in self._features if not key.is_sequence}
        with_key: Counter[str] = Counter()
        for key, (lengths, _) in self._features.items():
            with_key[key.name] += 0 if key.is_sequence else lengths.count
        features = []
        for key, (lengths, values) in self._features.items():
            if key.kind is None and key[:2] in typed:
                continue
            name, steps, present, missing = key.name, None, lengths.count, self._records - with_key[key.name]
            if key.is_sequence:
                name, steps = list_name(key.name, context), self._steps[key.name].result()
                present, missing = steps.count, self._records - steps.count
            features.append(
                FeatureStats(name, key.kind, present, missing, lengths.result(), steps, values.result())
            )
        self._check_columns({feature.name for feature in features})
        features.sort(key=lambda feature: (feature.name, -feature.lengths.count, feature.kind or ""))
        return Stats(self._records, self._record_bytes.result(), features)

    def _check_columns(self, found: set[str]) -> None:
        for name in self._columns or ():
            if self._records and name not in found and name.removeprefix(LIST_PREFIX) not in found:
                known = suggest_names(name, found | self._skipped)
                raise SchemaError(f"no record has this feature. {known}", feature=name)


def _parse(wanted: Wanted, block: Block) -> tuple[Stored, Array]:
    starts, ends = block.payload_ranges()
    return parse_block(block, wanted), ends - starts


def _unpacked(lists: Lists, spec: Raw | Tensor) -> Lists:
    """Return the numbers inside bytes values, as lists of their own."""
    rows = lists.rows
    try:
        column: Any = shape_feature({BYTES: lists._replace(rows=np.arange(len(rows)))}, spec, len(rows))
    except Misfit as misfit:
        raise Misfit(misfit.cause, rows[misfit.index]) from None
    values = column.values if isinstance(column, Ragged) else column
    per_item = int(np.prod(values.shape[1:]))
    counts = column.lengths * per_item if isinstance(column, Ragged) else per_item
    wider = np.uint8 if spec.dtype == "bool" else np.float32 if "float16" in spec.dtype else values.dtype
    return Lists(rows, counts, values.reshape(-1).astype(wider, copy=False))
