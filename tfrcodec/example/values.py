"""Decode the Feature messages of many keys. Keys with like content share each NumPy call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tfrcodec.example.columns import BytesColumn
from tfrcodec.example.stored import Feature, Lists, Values, no_values
from tfrcodec.example.varint import decode_runs
from tfrcodec.example.walk import Ranges, Unusual, only_field, repeated_fields
from tfrcodec.example.wire import BYTES, FIELD_1, FLOAT, INT64, NO_KIND
from tfrcodec.spans import Array, offsets_of, pack_spans

_SHARED_BYTES = 2**17  # a key with more than this is decoded alone, which saves a copy
_SIZE_CLASSES = [5, 8, 14]  # Feature sizes: one byte of content, a float or a short varint, any varint


def decode_features(data: Array, features: Ranges, rows: Array, bounds: Array) -> list[Feature]:
    """Return one `Feature` for each group of `features` between `bounds`. `rows` numbers their rows."""
    decoded: list[Feature] = [{} for _ in range(len(bounds) - 1)]
    if not len(rows):
        return decoded
    kinds = data.take(features.starts)
    sizes = features.ends - features.starts
    if sizes.min() == 0:
        features.require((kinds != NO_KIND) | (sizes == 0))
        kinds[sizes == 0] = NO_KIND
    elif kinds.min() == NO_KIND:
        features.require(kinds != NO_KIND)

    owners = (bounds[1:] > bounds[:-1]).nonzero()[0]
    firsts = bounds.take(owners)
    if not np.array_equal(np.minimum.reduceat(kinds, firsts), np.maximum.reduceat(kinds, firsts)):
        labels = np.arange(len(decoded)).repeat(np.diff(bounds)) * 256 + kinds
        order = labels.argsort(kind="stable")
        labels, firsts = np.unique(labels.take(order), return_index=True)
        owners, features, rows = labels // 256, features.pick(order), rows.take(order)
        kinds, sizes = kinds.take(order), sizes.take(order)

    clusters = defaultdict(list)
    size_classes = np.searchsorted(_SIZE_CLASSES, np.maximum.reduceat(sizes, firsts)).tolist()
    alone = (np.add.reduceat(sizes, firsts) > _SHARED_BYTES).tolist()
    edges = [*firsts.tolist(), len(rows)]
    for i, (owner, kind) in enumerate(zip(owners.tolist(), kinds.take(firsts).tolist())):
        clusters[kind, -1 - i if alone[i] else size_classes[i]].append((owner, slice(edges[i], edges[i + 1])))

    for (kind, _), members in clusters.items():
        parts = [part for _, part in members]
        if len(parts) == 1:
            cluster = features.pick(parts[0])
        else:
            cluster = Ranges(*(np.concatenate([array[part] for part in parts]) for array in features))
        values, counts = _decode_kind(data, cluster, kind)
        for (owner, part), share in zip(members, _share_out(values, counts, parts)):
            decoded[owner][kind] = Lists(rows[part], *share)
    return decoded


def _share_out(values: Values, counts: Array, parts: list[slice]) -> Iterator[tuple[Array | int, Values]]:
    """Yield the counts and values of each part. They are copies, so no column keeps another alive."""
    edges = offsets_of(np.array([part.stop - part.start for part in parts]))
    fewest, most = np.minimum.reduceat(counts, edges[:-1]), np.maximum.reduceat(counts, edges[:-1])
    value_edges = offsets_of(np.add.reduceat(counts, edges[:-1])).tolist()
    for i, (low, high) in enumerate(zip(fewest.tolist(), most.tolist())):
        share = values if len(parts) == 1 else values[value_edges[i] : value_edges[i + 1]].copy()
        yield (low if low == high else counts[edges[i] : edges[i + 1]]), share


def _decode_kind(data: Array, features: Ranges, kind: int) -> tuple[Values, Array]:
    if kind == NO_KIND:
        return no_values(kind), np.zeros(len(features.starts), np.int64)
    if kind not in (BYTES, FLOAT, INT64):
        raise Unusual(features.records)
    lists, usual = only_field(data, features, kind)
    features.require(usual)
    runs, usual = only_field(data, lists, FIELD_1)
    if kind == BYTES:
        counts = np.ones(len(usual), np.int64)
        if not (usual & (lists.starts < lists.ends)).all():
            repeated = repeated_fields(data, lists)
            runs, counts = repeated.by_message(), repeated.counts
        return BytesColumn.trusted(*pack_spans(data, runs.starts, runs.ends - runs.starts)), counts
    lists.require(usual)
    lengths = runs.ends - runs.starts
    if kind == FLOAT:
        runs.require((lengths & 3) == 0)
        return pack_spans(data, runs.starts, lengths)[0].view("<f4"), lengths >> 2
    decoded = decode_runs(data, runs.starts, lengths)
    if decoded is None:
        raise Unusual(runs.records)
    return decoded
