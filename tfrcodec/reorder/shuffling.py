"""An exact shuffle in bounded memory: records are sorted by their lots, on disk where need be."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from itertools import chain, islice, pairwise

import numpy as np

from tfrcodec.errors import positive_int
from tfrcodec.framing.block import Block, join_blocks
from tfrcodec.reorder.lots import draw_lots
from tfrcodec.reorder.spilling import Batch, scratch_folder, spill, take_in_pieces, unspill
from tfrcodec.storage import (
    BY_SUFFIX,
    Compression,
    Destination,
    Source,
    StorageOptions,
    resolve,
    write_blocks,
)
from tfrcodec.stream import OnCorrupt, read_blocks

MEMORY = 64 * 2**20

_BOOKKEEPING = 40  # bytes for each record in memory: its bounds, lot and rank, and their copies


def shuffle(
    source: Source,
    path: Destination,
    *,
    seed: int = 0,
    memory: int = MEMORY,
    temp_dir: str | os.PathLike[str] | None = None,
    progress: Callable[[int], object] | None = None,
    compression: Compression = BY_SUFFIX,
    shards: int | None = None,
    shard_bytes: int | None = None,
    fast_deflate: bool = False,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> int:
    """Write the records in a random order, and return their number.

    The order depends only on `seed` and that number. Records beyond about `memory` bytes wait in
    `temp_dir`, or beside the output. `progress` is called with each count of records written.
    """
    room = positive_int("memory", memory) // 3  # the rest is for their joined copy and for blocks in transit
    draw_lots(seed, 0, 0)  # refuses a seed that is no integer
    blocks = read_blocks(resolve(source, split, storage_options), on_corrupt)
    count = 0

    def with_lots() -> Iterator[Batch]:
        nonlocal count
        for block in blocks:
            lots = draw_lots(seed, count, len(block))
            count += len(block)
            yield Batch(block, lots)

    def watched(ordered: Iterator[Block]) -> Iterator[Block]:
        for block in ordered:
            yield block
            if progress:
                progress(len(block))

    with ExitStack() as stack:
        folder = cache(lambda: stack.enter_context(scratch_folder(temp_dir, path, storage_options)))
        ordered = _sorted_by_lot(with_lots(), room, folder, "")
        stack.callback(ordered.close)  # type: ignore[attr-defined]
        # The first block out needs every record in, so from then on the count is known. Only shards
        # need it; otherwise the output is opened first, and a bad one is refused at once.
        first = list(islice(ordered, 1 if shards else 0))
        return write_blocks(
            path,
            watched(chain(first, ordered)),
            compression=compression,
            shards=shards,
            count=count if shards else None,
            shard_bytes=shard_bytes,
            fast_deflate=fast_deflate,
            workers=workers,
            storage_options=storage_options,
        )


def _sorted_by_lot(
    batches: Iterator[Batch], room: int, folder: Callable[[], str], prefix: str
) -> Iterator[Block]:
    """Sort `batches`, whose lots all start with the hex digits `prefix`.

    What does not fit in `room` is dealt out to 256 files by the lots' next byte, and each is then
    sorted in turn. So one round takes 256 times the room, and two take 65,536 times.
    """
    shift = np.uint64(56 - 4 * len(prefix))
    names: set[str] = set()
    held: list[Batch] = []
    size = 0

    def deal() -> None:
        batch = _joined(held)
        digits = (batch.lots >> shift).astype(np.uint8)
        order = digits.argsort(kind="stable")
        edges = digits.take(order).searchsorted(np.arange(257)).tolist()
        for digit, (start, stop) in enumerate(pairwise(edges)):
            if start < stop:
                names.add(name := f"{prefix}{digit:02x}")
                with open(os.path.join(folder(), name), "ab") as file:
                    spill(file, batch.take(order[start:stop]))

    for batch in batches:
        weight = batch.block.nbytes + _BOOKKEEPING * len(batch.block)
        if held and size + weight > room:
            deal()
            size = 0
        held.append(batch)
        size += weight
    if not names:
        if held:
            block, lots = _joined(held)
            yield from take_in_pieces(block, lots.argsort())
        return
    deal()
    for name in sorted(names):
        with open(os.path.join(folder(), name), "rb") as file:
            yield from _sorted_by_lot(unspill(file), room, folder, name)
        os.remove(file.name)


def _joined(held: list[Batch]) -> Batch:
    """Empty `held` into one batch."""
    blocks, lots = zip(*held)
    held.clear()
    return Batch(join_blocks(blocks), np.concatenate(lots))
