"""Lay out the features of many records as one block.

A cell is one feature of one record. Cells are sized, a running sum gives each its place, and then
all contents and all headers are copied there. Features with small cells share each NumPy call.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfrcodec.example.runs import Runs, wire_content
from tfrcodec.example.wire import FIELD_1, FIELD_2, entry_header, field_header, key_order
from tfrcodec.framing.block import Block, Locator, allocate, seal
from tfrcodec.framing.checksum import HEADER, OVERHEAD
from tfrcodec.spans import Array, Spans, copy_spans, headers_for, offsets_of

_CLUSTER = 2**15  # cells that share each NumPy call: as many as stay in the cache
_SHARED_BYTES = 2**16  # a feature with more than this is laid out alone, which saves a copy


class _Cells(NamedTuple):
    rows: Array | slice
    places: Array | slice  # in the matrix of records by keys
    headers: Spans
    content: Spans


class _Map:
    """The entries of one map, the features or the feature lists, in every record."""

    def __init__(self, size: int, features: Mapping[str, Runs]) -> None:
        self._keys = sorted(features, key=key_order)
        self._groups = list(self._group(size, [features[key] for key in self._keys]))
        sizes = np.zeros(size * len(self._keys), np.int64)
        for cells in self._groups:
            sizes[cells.places] = cells.headers.lengths + cells.content.lengths
        self._offsets = offsets_of(sizes)
        self._firsts = self._offsets[:: len(self._keys)] if features else np.zeros(size + 1, np.int64)
        self.lengths = self._firsts[1:] - self._firsts[:-1]

    def fill(self, data: Array, starts: Array) -> None:
        # Content is followed by a header or by a record's frame. Both are written later, so it may run over.
        slack = min([OVERHEAD, *(int(cells.headers.lengths.min(initial=OVERHEAD)) for cells in self._groups)])
        shifts = starts - self._firsts[:-1]
        places = [self._offsets[:-1][cells.places] + shifts[cells.rows] for cells in self._groups]
        for at, cells in zip(places, self._groups):
            _place(data, at + cells.headers.lengths, cells.content, slack)
        for at, cells in zip(places, self._groups):
            copy_spans(data, at, *cells.headers)

    def _group(self, size: int, features: list[Runs]) -> Iterator[_Cells]:
        groups = defaultdict(list)
        for rank, runs in enumerate(features):
            alone = isinstance(runs.values, list) or runs.values.nbytes > _SHARED_BYTES
            groups[
                runs.kind, -1 - rank if alone else len(self._keys[rank]), len(runs.values) == len(runs.counts)
            ].append(rank)
        for (kind, *_), alike in groups.items():
            step = max(1, _CLUSTER // size)
            for ranks in (alike[first : first + step] for first in range(0, len(alike), step)):
                if len(ranks) == 1:
                    yield self._alone(ranks[0], features[ranks[0]])
                else:
                    yield self._together(size, kind, ranks, [features[rank] for rank in ranks])

    def _alone(self, rank: int, runs: Runs) -> _Cells:
        content = wire_content(runs.kind, runs.counts, runs.values)
        headers = headers_for(content.lengths, partial(entry_header, self._keys[rank], runs.kind))
        if runs.rows is None:
            return _Cells(slice(None), slice(rank, None, len(self._keys)), headers, content)
        return _Cells(runs.rows, runs.rows * len(self._keys) + rank, headers, content)

    def _together(self, size: int, kind: int, ranks: list[int], members: list[Runs]) -> _Cells:
        keys, width, every_row = self._keys, len(self._keys), np.arange(size)
        counts = np.concatenate([runs.counts for runs in members])
        content = wire_content(kind, counts, np.concatenate([runs.values for runs in members]))
        rows = np.concatenate([every_row if runs.rows is None else runs.rows for runs in members])
        cell_ranks = np.repeat(ranks, [len(runs.counts) for runs in members])
        headers = headers_for(
            content.lengths * width + cell_ranks,
            lambda code: entry_header(keys[code % width], kind, code // width),
        )
        return _Cells(rows, rows * width + cell_ranks, headers, content)


def _place(data: Array, starts: Array, content: Spans, slack: int) -> None:
    strings: Any = content.data
    if isinstance(strings, list):
        view = data.data
        for start, string in zip(starts.tolist(), strings):
            view[start : start + len(string)] = string
    else:
        copy_spans(data, starts, *content, slack)


def lay_out(
    size: int, features: Mapping[str, Runs], feature_lists: Mapping[str, Runs], locate: Locator
) -> Block:
    """Return `size` records. Those with a feature list leave out their context if it is empty."""
    maps = {FIELD_1: _Map(size, features)}
    present: dict[int, Array | slice] = {FIELD_1: slice(None)}
    if feature_lists:
        maps[FIELD_2] = _Map(size, feature_lists)
        has_lists = maps[FIELD_2].lengths > 0
        present = {
            FIELD_1: ((maps[FIELD_1].lengths > 0) | ~has_lists).nonzero()[0],
            FIELD_2: has_lists.nonzero()[0],
        }
    lengths = np.zeros(size, np.int64)
    parts = []
    for tag, entries in maps.items():
        rows = present[tag]
        headers = headers_for(entries.lengths[rows], partial(field_header, tag))
        header_starts = lengths[rows].copy()
        lengths[rows] += headers.lengths
        parts.append((entries, rows, headers, header_starts, lengths.copy()))
        lengths += entries.lengths
    block = allocate(lengths, locate)
    starts = block.bounds[:-1] + HEADER.size
    for entries, rows, headers, header_starts, entry_starts in parts:
        entries.fill(block.data, starts + entry_starts)
        copy_spans(block.data, starts[rows] + header_starts, *headers)
    return seal(block, lengths)
