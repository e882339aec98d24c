"""TFRecord to TFRecord."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Unpack

import numpy as np

from tfrcodec.convert.jobs import Converted, WriteOptions, check_names
from tfrcodec.errors import Misfit
from tfrcodec.example.decoder import column_names
from tfrcodec.example.keys import Groups, group_by_key
from tfrcodec.example.layout import lay_out
from tfrcodec.example.messages import usual_encoding
from tfrcodec.example.runs import Runs
from tfrcodec.example.specs import LIST_PREFIX
from tfrcodec.example.walk import Ranges, Unusual, repeated_fields, split_payloads
from tfrcodec.example.wire import STEPS
from tfrcodec.framing.block import Block, frame_payloads
from tfrcodec.spans import Array, pack_spans
from tfrcodec.storage import Destination, Source, resolve, write_blocks
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.threads import map_ahead


def copy_records(
    source: Source,
    path: Destination,
    *,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    **options: Unpack[WriteOptions],
) -> Converted:
    """Copy payloads of any kind, untouched, to other shards or another compression.

    With `columns`, the payloads must be Examples or SequenceExamples, and keep only those features.
    """
    blocks: Iterable[Block] = read_blocks(resolve(source, split, options.get("storage_options")), on_corrupt)
    if (names := column_names(columns)) is not None:
        blocks = _selected(blocks, names, options.get("workers"))
    return Converted(write_blocks(path, blocks, **options))


def _selected(blocks: Iterable[Block], names: list[str], workers: int | None) -> Iterator[Block]:
    seen: set[str] = set()
    for block, keys in map_ahead(partial(_select, set(names)), blocks, workers):
        seen.update(keys)
        yield block
    check_names(names if seen else None, seen, None)


def _select(names: set[str], block: Block) -> tuple[Block, list[str]]:
    """Return the records with only `names`, and all the names that they had."""
    try:
        return _select_usual(names, block)
    except Unusual:
        payloads = block.payloads()
        for index, payload in enumerate(payloads):
            try:
                payloads[index] = usual_encoding(payload)
            except Misfit as misfit:
                raise misfit.at(block.locate(index)) from None
        return _select_usual(names, frame_payloads(payloads))


def _select_usual(names: set[str], block: Block) -> tuple[Block, list[str]]:
    contexts, lists = split_payloads(block.data, Ranges(*block.payload_ranges(), np.arange(len(block))))
    features = _groups(block.data, contexts, names)
    keys, feature_lists = [*features.names, *features.skipped], {}
    if lists is not None:
        steps = _groups(block.data, lists, {name.removeprefix(LIST_PREFIX) for name in names})
        keys += [prefix + key for key in [*steps.names, *steps.skipped] for prefix in ("", LIST_PREFIX)]
        feature_lists = _as_stored(block.data, steps)
    return lay_out(len(block), _as_stored(block.data, features), feature_lists, block.locate), keys


def _groups(data: Array, maps: Ranges, wanted: set[str]) -> Groups:
    entries = repeated_fields(data, maps)
    return group_by_key(data, entries.contents(data), len(entries.counts) * entries.lock_step, wanted)


def _as_stored(data: Array, groups: Groups) -> dict[str, Runs]:
    """Return each key's messages as runs of steps, the one kind that is laid out as it is."""
    runs = {}
    for name, low, high in zip(groups.names, groups.bounds, groups.bounds[1:]):
        starts, ends, records = groups.values.pick(slice(low, high))
        runs[name] = Runs(STEPS, records, ends - starts, pack_spans(data, starts, ends - starts)[0])
    return runs
