"""From a block of payloads to its stored features."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.alike import decode_alike_entries, decode_alike_steps
from tfrcodec.example.keys import Groups, group_by_key
from tfrcodec.example.messages import usual_encoding
from tfrcodec.example.single import parse_few
from tfrcodec.example.stored import Feature, FeatureList, Stored
from tfrcodec.example.values import decode_features
from tfrcodec.example.walk import Ranges, Repeated, Unusual, repeated_fields, split_payloads
from tfrcodec.framing.block import Block, Locator, numbered
from tfrcodec.spans import PADDING, Array, lengths_of, offsets_of


class Wanted(NamedTuple):
    """The keys to decode. None means all."""

    features: Container[str] | None = None
    feature_lists: Container[str] | None = None


EVERYTHING = Wanted()
_FEW, _FEW_BYTES = 12, 2**18
_COMMON = 64


def parse_block(block: Block, wanted: Wanted = EVERYTHING) -> Stored:
    """Raises `SchemaError` for a payload that is neither an Example nor a SequenceExample."""
    if (
        len(block) <= _FEW
        and block.nbytes < _FEW_BYTES
        and (stored := parse_few(block.payloads(), wanted.features, block.locate))
    ):
        return stored
    try:
        return _parse(block.data, *block.payload_ranges(), wanted, block.locate)
    except Unusual as unusual:
        return parse_payloads(block.payloads(), wanted, block.locate, unusual.records.tolist())


def parse_payloads(
    payloads: Sequence[bytes],
    wanted: Wanted = EVERYTHING,
    locate: Locator = numbered,
    unusual_records: Sequence[int] = (),
) -> Stored:
    """Unusual payloads go through protobuf, and come back to the same decoder in the usual encoding."""
    if len(payloads) <= _FEW and (stored := parse_few(payloads, wanted.features, locate)):
        return stored
    payloads = list(payloads)
    rewritten: set[int] = set()
    while True:
        for record in sorted(set(unusual_records) - rewritten):
            try:
                payloads[record] = usual_encoding(payloads[record])
            except Misfit as misfit:
                raise misfit.at(locate(record)) from None
            rewritten.add(record)
        data = np.frombuffer(b"".join([*payloads, bytes(PADDING)]), np.uint8)
        bounds = offsets_of(lengths_of(payloads))
        try:
            return _parse(data, bounds[:-1], bounds[1:], wanted, locate)
        except Unusual as unusual:
            unusual_records = unusual.records.tolist()
            assert not rewritten.issuperset(unusual_records), "the usual encoding was refused"


def _parse(data: Array, starts: Array, ends: Array, wanted: Wanted, locate: Locator) -> Stored:
    size = len(starts)
    contexts, lists = split_payloads(data, Ranges(starts, ends, np.arange(size)))
    features, skipped = _features(data, repeated_fields(data, contexts), wanted.features)
    if lists is None:
        return Stored(size, features, {}, skipped, locate)
    entries = repeated_fields(data, lists)
    groups = group_by_key(data, entries.contents(data), size * entries.lock_step, wanted.feature_lists)
    return Stored(size, features, _feature_lists(data, groups), skipped + groups.skipped, locate)


def _features(
    data: Array, entries: Repeated, wanted: Container[str] | None
) -> tuple[dict[str, Feature], list[str]]:
    """Return the wanted features, and the names of the others."""
    count = len(entries.counts) * entries.lock_step
    alike = decode_alike_entries(data, entries, wanted)
    if alike is not None:
        features, skipped, rest = alike
        if not len(rest.positions):
            return features, skipped
        groups = group_by_key(data, rest.contents(data), count * rest.lock_step, wanted)
    if alike is None or not {*features, *skipped}.isdisjoint([*groups.names, *groups.skipped]):
        features, skipped, groups = {}, [], group_by_key(data, entries.contents(data), count, wanted)
    features.update(
        zip(groups.names, decode_features(data, groups.values, groups.values.records, groups.bounds))
    )
    return features, skipped + groups.skipped


def _feature_lists(data: Array, groups: Groups) -> dict[str, FeatureList]:
    feature_lists = {}
    for names, lists, bounds in _in_runs(groups):
        steps = repeated_fields(data, lists).by_message()
        step_bounds = offsets_of(steps.counts).take(bounds)
        features = decode_alike_steps(data, steps) if len(names) == 1 else None
        if features is None:
            numbers = np.arange(step_bounds[-1]) - step_bounds[:-1].repeat(np.diff(step_bounds))
            features = decode_features(data, steps.contents(data), numbers, step_bounds)
        for name, feature, (low, high) in zip(names, features, pairwise(bounds.tolist())):
            feature_lists[name] = FeatureList(lists.records[low:high], steps.counts[low:high], feature)
    return feature_lists


def _in_runs(groups: Groups) -> Iterator[tuple[list[str], Ranges, Array]]:
    """Yield each key that many records have alone, and the rare keys between them together."""
    common = (np.diff(groups.bounds) >= _COMMON).nonzero()[0].tolist()
    for low, high in pairwise(sorted({0, len(groups.names), *common, *(index + 1 for index in common)})):
        bounds = groups.bounds[low : high + 1]
        yield groups.names[low:high], groups.values.pick(slice(bounds[0], bounds[-1])), bounds - bounds[0]
