"""A block: many records in one buffer. It is the unit of all work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tfrcodec.errors import Place, SchemaError
from tfrcodec.framing.checksum import FOOTER, HEADER, OVERHEAD, checksum, payload_checksums, record_header
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import (
    PADDING,
    Array,
    as_slice,
    copy_spans,
    each_span,
    headers_for,
    lengths_of,
    offsets_of,
    padded_buffer,
    run_holding,
    spans_of,
    split_spans,
    windows,
)

# From a record's index in its block to its place. It must not keep the block's bytes alive.
Locator: TypeAlias = Callable[[int], Place]


def numbered(index: int) -> Place:
    """Locate a record that came from no file."""
    return Place(record=index)


def in_file(name: str, record: int | None, offset: int, bounds: Array) -> Locator:
    """Locate records from number `record` on, if that is known, in a buffer that starts at `offset`."""
    return lambda index: Place(name, None if record is None else record + index, offset + int(bounds[index]))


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

    def each_payload(self) -> Iterator[bytes]:
        starts, ends = self.payload_ranges()
        return each_span(self.data, starts, ends - starts)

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


def frame_payloads(payloads: Sequence[bytes], locate: Locator = numbered) -> Block:
    """Frame payloads that are Python objects already, and so cost a Python step each in any case."""
    if len(payloads) > 32 and len(payloads[0]) < 1024:
        spans = spans_of(payloads)
        block = allocate(spans.lengths, locate)
        copy_spans(block.data, block.payload_ranges()[0], *spans)
        return seal(block, spans.lengths)
    parts: list[bytes] = []
    bounds = [0]
    for index, payload in enumerate(payloads):
        if len(payload) > MAX_RECORD_BYTES:
            raise _too_long(len(payload), locate(index))
        parts += record_header(len(payload)), payload, FOOTER.pack(checksum(payload))
        bounds.append(bounds[-1] + len(payload) + OVERHEAD)
    parts.append(bytes(PADDING))
    return Block(np.frombuffer(b"".join(parts), np.uint8), np.array(bounds), locate)


def allocate(lengths: Array, locate: Locator) -> Block:
    """Return a block with room for payloads of `lengths` bytes. Fill them in, then `seal` it."""
    if len(lengths) and lengths.max() > MAX_RECORD_BYTES:
        raise _too_long(int(lengths.max()), locate(int(lengths.argmax())))
    bounds = offsets_of(lengths + OVERHEAD)
    return Block(padded_buffer(int(bounds[-1])), bounds, locate)


def seal(block: Block, lengths: Array) -> Block:
    """Write the frame around each payload."""
    data, bounds = block.data, block.bounds
    copy_spans(data, bounds[:-1], *headers_for(lengths, record_header))
    checksums = payload_checksums(data, bounds[:-1] + HEADER.size, lengths)
    windows(data, "<u4")[as_slice(bounds[1:] - FOOTER.size)] = checksums
    return block


def _too_long(length: int, place: Place) -> SchemaError:
    return SchemaError(
        f"the record would have {length:,} bytes, and the limit is {MAX_RECORD_BYTES:,}. Split it up.", *place
    )
