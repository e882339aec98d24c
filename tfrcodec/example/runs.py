"""A feature's content in many records, ready to be laid out in a block."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfrcodec.example.casts import quiet_nans
from tfrcodec.example.varint import encode_runs
from tfrcodec.example.wire import FIELD_1, FLOAT, INT64, feature_header, field_header
from tfrcodec.spans import Array, Spans, copy_spans, copy_spans_in_order, headers_for, lengths_of, offsets_of

_LONG_STRING = 1024


class Runs(NamedTuple):
    """`counts` items of `values` for each of `rows` (None means every row).

    Items are int64 or float32 for those kinds. For the others they are bytes in their wire form,
    which may be left as a list with one `bytes` for each run.
    """

    kind: int
    rows: Array | None
    counts: Array
    values: Any


def string_runs(kind: int, rows: Array | None, strings: list[bytes]) -> Runs:
    """Long strings are not joined, since they are copied into the block one by one in any case."""
    counts = lengths_of(strings)
    is_long = counts.sum() > _LONG_STRING * len(strings)
    return Runs(kind, rows, counts, strings if is_long else np.frombuffer(b"".join(strings), np.uint8))


def wire_content(kind: int, counts: Array, values: Any) -> Spans:
    """Return the bytes of each run."""
    if kind == INT64:
        return Spans(*encode_runs(values, offsets_of(counts)))
    if kind == FLOAT:
        values, counts = quiet_nans(values).view(np.uint8), counts * 4
    return Spans(values, offsets_of(counts)[:-1], counts)


def join_strings(data: Array, offsets: Array, counts: Array) -> tuple[Array, Array]:
    """Return the size of each bytes list of `counts` strings, and their wire form."""
    lengths = offsets[1:] - offsets[:-1]
    return _join(
        headers_for(lengths, partial(field_header, FIELD_1)), Spans(data, offsets[:-1], lengths), counts
    )


def join_steps(steps: Runs, counts: Array) -> tuple[Array, Array]:
    """Return the size of each feature list of `counts` steps, and their wire form."""
    values = (
        np.frombuffer(b"".join(steps.values), np.uint8) if isinstance(steps.values, list) else steps.values
    )
    content = wire_content(steps.kind, steps.counts, values)
    if steps.rows is None:
        return _join(
            headers_for(content.lengths, partial(feature_header, FIELD_1, steps.kind)), content, counts
        )
    # A missing step keeps its place, as a Feature with no kind.
    sizes = np.full(counts.sum(), -1)
    sizes[steps.rows] = content.lengths
    headers = headers_for(
        sizes,
        lambda size: field_header(FIELD_1, 0) if size < 0 else feature_header(FIELD_1, steps.kind, size),
    )
    return _join(headers, content, counts, steps.rows)


def _join(
    headers: Spans, content: Spans, counts: Array, rows: Array | slice = slice(None)
) -> tuple[Array, Array]:
    """Every item has a header, and those at `rows` have content."""
    sizes = headers.lengths.copy()
    sizes[rows] += content.lengths
    offsets = offsets_of(sizes)
    joined = np.empty(offsets[-1], np.uint8)
    bounds = offsets.take(offsets_of(counts))
    starts = offsets[:-1] + headers.lengths
    copy_spans_in_order(joined, starts[rows], *content)
    copy_spans(joined, offsets[:-1], *headers)
    return bounds[1:] - bounds[:-1], joined
