"""From a block of payloads to its stored features."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.keys import Groups, group_by_key
from tfrcodec.example.messages import usual_encoding
from tfrcodec.example.stored import FeatureList, Stored
from tfrcodec.example.values import decode_features
from tfrcodec.example.walk import Ranges, Unusual, repeated_fields, split_payloads
from tfrcodec.framing.block import Block, Locator, numbered
from tfrcodec.spans import PADDING, Array, lengths_of, offsets_of


class Wanted(NamedTuple):
    """The keys to decode. None means all."""

    features: Container[str] | None = None
    feature_lists: Container[str] | None = None


EVERYTHING = Wanted()


def parse_block(block: Block, wanted: Wanted = EVERYTHING) -> Stored:
    """Raises `SchemaError` for a payload that is neither an Example nor a SequenceExample."""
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
    groups = group_by_key(data, contexts, wanted.features)
    features = dict(
        zip(groups.names, decode_features(data, groups.values, groups.values.records, groups.bounds))
    )
    if lists is None:
        return Stored(size, features, {}, groups.skipped, locate)
    list_groups = group_by_key(data, lists, wanted.feature_lists)
    return Stored(
        size, features, _feature_lists(data, list_groups), groups.skipped + list_groups.skipped, locate
    )


def _feature_lists(data: Array, groups: Groups) -> dict[str, FeatureList]:
    steps = repeated_fields(data, groups.values)
    bounds = offsets_of(steps.counts).take(groups.bounds)
    step_numbers = np.arange(bounds[-1]) - bounds[:-1].repeat(np.diff(bounds))
    features = decode_features(data, steps.by_message(), step_numbers, bounds)
    edges = groups.bounds.tolist()
    return {
        name: FeatureList(groups.values.records[low:high], steps.counts[low:high], feature)
        for name, feature, low, high in zip(groups.names, features, edges, edges[1:])
    }
