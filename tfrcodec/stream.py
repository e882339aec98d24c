"""Files as a stream of blocks of verified records."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from typing import Any, Literal, TypeAlias

import numpy as np

from tfrcodec.errors import CorruptRecordError, Place
from tfrcodec.framing.block import Block, Locator, join_blocks
from tfrcodec.framing.scan import scan
from tfrcodec.spans import Array, padded_buffer
from tfrcodec.storage import File, StreamDamage, open_records

OnCorrupt: TypeAlias = Literal["raise", "skip"] | Callable[[Any], object]

# The first block is small, so that the first record comes soon. Later ones hold enough records
# to spread NumPy's cost per call, and few enough bytes to stay in the cache.
_FIRST_BYTES = 2**18
_FEWEST_BYTES, _MOST_BYTES = 2**21, 2**23
_RECORDS = 4096


def read_blocks(files: Iterable[File], on_corrupt: OnCorrupt = "raise") -> Generator[Block, None, None]:
    """Yield the records of `files` in order. Those before any damage come before its error."""
    small: list[Block] = []
    held = 0
    try:
        for file in files:
            is_small = file.size is not None and file.size < _FEWEST_BYTES // 4
            for block in file_blocks(file, on_corrupt):
                if small and (not is_small or held >= _FEWEST_BYTES):
                    joined, small, held = join_blocks(small), [], 0
                    yield joined
                if is_small:
                    small.append(block)
                    held += block.nbytes
                else:
                    yield block
    except Exception:
        if small:
            yield join_blocks(small)
        raise
    if small:
        yield join_blocks(small)


def file_blocks(file: File, on_corrupt: OnCorrupt = "raise") -> Generator[Block, None, None]:
    """Yield the records of one file. Each block has a buffer of its own."""
    record = offset = 0
    rest = np.empty(0, np.uint8)
    with open_records(file) as stream:
        capacity = _FIRST_BYTES
        if file.size is not None and stream.compression is None and file.size < _FEWEST_BYTES:
            capacity = file.size + 1
        while True:
            data = padded_buffer(capacity)
            data[: len(rest)] = rest
            filled, failure = _fill(stream, data.data[:capacity], len(rest))
            bounds, damage, needed = scan(data, 0, filled)
            count, used = len(bounds) - 1, int(bounds[-1])
            if count:
                yield Block(data, bounds, _locator(file.name, record, offset, bounds))
            record, offset, rest = record + count, offset + used, data[used:filled]
            if filled < capacity and len(rest) and not failure:
                failure = "the file is cut inside this record"
            if damage or failure:
                fix = "`tfrcodec repair` saves every intact record."
                raise CorruptRecordError(f"{damage or failure}. {fix}", file.name, record, offset)
            if filled < capacity:
                return
            usual = min(max(_RECORDS * used // max(count, 1), _FEWEST_BYTES), _MOST_BYTES)
            # A length is believed only as far as bytes have come, so a false one allocates little.
            capacity = max(usual, min(needed + usual // 8, 8 * filled))


def _fill(stream: Any, view: memoryview, filled: int) -> tuple[int, str | None]:
    try:
        while filled < len(view) and (got := stream.readinto(view[filled:])):
            filled += got
    except StreamDamage as damage:
        return filled, str(damage)
    return filled, None


def _locator(name: str, record: int, offset: int, bounds: Array) -> Locator:
    return lambda index: Place(name, record + index, offset + int(bounds[index]))
