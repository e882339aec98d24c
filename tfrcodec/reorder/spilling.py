"""Records set aside on disk, and picked out of blocks."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from tfrcodec.framing.block import Block
from tfrcodec.spans import Array, copy_spans, offsets_of, padded_buffer
from tfrcodec.storage import Destination, StorageOptions
from tfrcodec.storage.locations import as_text
from tfrcodec.storage.swap import Target

_PIECE_BYTES = 2**20


class Batch(NamedTuple):
    """Records with their lots."""

    block: Block
    lots: Array

    def take(self, rows: Array) -> Batch:
        return Batch(take_records(self.block, rows), self.lots.take(rows))


def take_records(block: Block, rows: Array) -> Block:
    starts = block.bounds.take(rows)
    sizes = block.bounds[1:].take(rows) - starts
    bounds = offsets_of(sizes)
    data = padded_buffer(int(bounds[-1]))
    copy_spans(data, bounds[:-1], block.data, starts, sizes)
    return Block(data, bounds)


def take_in_pieces(block: Block, rows: Array) -> Iterator[Block]:
    """Yield the records in small blocks, since a few of them wait in each writer's queue."""
    step = max(1, _PIECE_BYTES * len(block) // max(block.nbytes, 1))
    return (take_records(block, rows[start : start + step]) for start in range(0, len(rows), step))


def spill(file: BinaryIO, batch: Batch) -> None:
    block, lots = batch
    file.writelines(
        [len(block).to_bytes(8), (block.bounds - block.bounds[0]).data, lots.data, block.framed().data]
    )


def unspill(file: BinaryIO) -> Iterator[Batch]:
    while count := int.from_bytes(file.read(8)):
        bounds = np.frombuffer(file.read(8 * (count + 1)), np.int64)
        lots = np.frombuffer(file.read(8 * count), np.uint64)
        data = padded_buffer(int(bounds[-1]))
        if file.readinto(data[: bounds[-1]].data) != bounds[-1]:  # type: ignore[attr-defined]
            raise OSError(f"the temporary file {file.name} was cut short")
        yield Batch(Block(data, bounds), lots)


def scratch_folder(
    temp_dir: str | os.PathLike[str] | None, output: Destination, storage_options: StorageOptions | None
) -> tempfile.TemporaryDirectory[str]:
    """Return a hidden folder, by default beside a local output: the system's own may be in memory."""
    if temp_dir is None and (text := as_text(output)) is not None:
        target = Target.of(text, storage_options)
        temp_dir = target.store.scratch_folder(target.folder)
    return tempfile.TemporaryDirectory(prefix=".tfrcodec-", suffix=".tmp", dir=temp_dir)
