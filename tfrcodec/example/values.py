"""Decode the Feature messages of many keys. Keys with like content share each NumPy call."""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate, pairwise

import numpy as np

from tfrcodec.example.columns import BytesColumn
from tfrcodec.example.stored import Feature, Lists, Values, no_values
from tfrcodec.example.varint import decode_runs
from tfrcodec.example.walk import Ranges, Unusual, only_field, repeated_fields
from tfrcodec.example.wire import BYTES, FIELD_1, FLOAT, INT64, NO_KIND
from tfrcodec.spans import Array, pack_spans, windows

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
        shares = share_out(*_decode_kind(data, cluster, kind), [part.stop - part.start for part in parts])
        for (owner, part), share in zip(members, shares):
            decoded[owner][kind] = Lists(rows[part], *share)
    return decoded


def share_out(values: Values, counts: Array | int, sizes: list[int]) -> list[tuple[Array | int, Values]]:
    """Return the counts and values of each key that was decoded with others, given their `sizes` in rows."""
    edges = list(accumulate(sizes, initial=0))
    if isinstance(counts, int):
        if len(sizes) == 1:
            return [(counts, values)]
        return [(counts, values[low * counts : high * counts]) for low, high in pairwise(edges)]
    firsts = np.array(edges[:-1])
    fewest, most = np.minimum.reduceat(counts, firsts).tolist(), np.maximum.reduceat(counts, firsts).tolist()
    shares = [values]
    if len(sizes) > 1:
        value_edges = accumulate(np.add.reduceat(counts, firsts).tolist(), initial=0)
        shares = [values[low:high] for low, high in pairwise(value_edges)]
    return [
        (low if low == high else counts[start:end], share)
        for low, high, (start, end), share in zip(fewest, most, pairwise(edges), shares)
    ]


def _decode_kind(data: Array, features: Ranges, kind: int) -> tuple[Values, Array | int]:
    if kind == NO_KIND:
        return no_values(kind), 0
    if kind not in (BYTES, FLOAT, INT64):
        raise Unusual(features.records)
    lists, usual = only_field(data, features, kind)
    features.require(usual)
    runs, usual = only_field(data, lists, FIELD_1)
    if kind == BYTES and not (usual & (lists.starts < lists.ends)).all():
        strings = repeated_fields(data, lists).by_message()
        starts = strings.starts(data)
        return BytesColumn.trusted(*pack_spans(data, starts, strings.ends - starts)), strings.counts
    lists.require(usual)
    decoded = decode_content(data, kind, runs.starts, runs.ends - runs.starts)
    if decoded is None:
        raise Unusual(runs.records)
    return decoded


def decode_content(
    data: Array, kind: int, starts: Array, lengths: Array
) -> tuple[Values, Array | int] | None:
    """Return the values and counts of packed runs or of lone strings, or None if a run is malformed."""
    if kind == BYTES:
        return BytesColumn.from_spans(data, starts, lengths), 1
    if kind == INT64:
        return decode_runs(data, starts, lengths)
    width = int(lengths[0])
    if 0 < width < 2**24 and not width & 3 and not np.count_nonzero(lengths != width):
        return windows(data, width)[starts].view("<f4"), width >> 2
    return None if (lengths & 3).any() else (pack_spans(data, starts, lengths)[0].view("<f4"), lengths >> 2)
