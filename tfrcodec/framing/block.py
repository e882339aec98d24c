"""A block: many records in one buffer. It is the unit of all work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tfrcodec.errors import Place
from tfrcodec.framing.checksum import FOOTER, HEADER, OVERHEAD, payload_checksums, record_header
from tfrcodec.spans import (
    PADDING,
    Array,
    Spans,
    as_slice,
    headers_for,
    join_spans,
    lengths_of,
    offsets_of,
    run_holding,
    split_spans,
    windows,
)

# From a record's index in its block to its place. It must not keep the block's bytes alive.
Locator: TypeAlias = Callable[[int], Place]


def numbered(index: int) -> Place:
    """Locate a record that came from no file."""
    return Place(record=index)


@dataclass(slots=True)
class Block:
    """Framed, verified records, back to back: record i is `data[bounds[i]:bounds[i + 1]]`.

    `data` is uint8, and goes on for at least `spans.PADDING` bytes after the last record.
    """

    data: Array
    bounds: Array
    locate: Locator = numbered

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def nbytes(self) -> int:
        return int(self.bounds[-1] - self.bounds[0])

    def framed(self) -> Array:
        """Return the records as a file holds them."""
        return self.data[self.bounds[0] : self.bounds[-1]]

    def payload_ranges(self) -> tuple[Array, Array]:
        return self.bounds[:-1] + HEADER.size, self.bounds[1:] - FOOTER.size

    def payloads(self) -> list[bytes]:
        starts, ends = self.payload_ranges()
        return split_spans(self.data, starts, ends - starts)

    def slice(self, start: int, stop: int) -> Block:
        locate = self.locate
        return Block(self.data, self.bounds[start : stop + 1], lambda index: locate(start + index))


def join_blocks(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    data = np.concatenate([*(block.framed() for block in blocks), np.zeros(PADDING, np.uint8)])
    bounds = offsets_of(np.concatenate([block.bounds[1:] - block.bounds[:-1] for block in blocks]))
    firsts, locators = offsets_of(lengths_of(blocks)), [block.locate for block in blocks]

    def locate(index: int) -> Place:
        part = run_holding(firsts, index)
        return locators[part](index - int(firsts[part]))

    return Block(data, bounds, locate)


def frame(pieces: Sequence[Spans], lengths: Array, locate: Locator = numbered) -> Block:
    """Return the block whose payloads are the rows of `pieces`, of `lengths` bytes each."""
    data, bounds = join_spans([headers_for(lengths, record_header), *pieces], lengths + OVERHEAD)
    checksums = payload_checksums(data, bounds[:-1] + HEADER.size, lengths)
    windows(data, "<u4")[as_slice(bounds[1:] - FOOTER.size)] = checksums
    return Block(data, bounds, locate)
