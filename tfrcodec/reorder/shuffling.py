"""An exact shuffle in bounded memory: records are sorted by their lots, on disk where need be."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from itertools import chain, islice, pairwise

import numpy as np

from tfrcodec.errors import positive_int
from tfrcodec.framing.block import Block
from tfrcodec.reorder.lots import draw_lots
from tfrcodec.reorder.spilling import Batch, scratch_folder, spill, take_in_pieces, unspill
from tfrcodec.spans import Array, padded_buffer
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
    room = positive_int("memory", memory) // 2  # the rest is for blocks in transit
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
    pile = _Pile(room)
    names: set[str] = set()
    for batch in batches:
        if not pile.has_room_for(batch):
            names.update(_deal(pile.take_all(), folder(), prefix))
        pile.add(batch)
    block, lots = last = pile.take_all()
    if not names:
        yield from take_in_pieces(block, lots.argsort())
        return
    names.update(_deal(last, folder(), prefix))
    del pile, block, lots, last
    for name in sorted(names):
        with open(os.path.join(folder(), name), "rb") as file:
            yield from _sorted_by_lot(unspill(file), room, folder, name)
        os.remove(file.name)


def _deal(batch: Batch, folder: str, prefix: str) -> list[str]:
    """Append each record to the file that its lot's next byte names, and return those names."""
    names = []
    digits = (batch.lots >> np.uint64(56 - 4 * len(prefix))).astype(np.uint8)
    order = digits.argsort(kind="stable")
    edges = digits.take(order).searchsorted(np.arange(257)).tolist()
    for digit, (start, stop) in enumerate(pairwise(edges)):
        if start < stop:
            names.append(f"{prefix}{digit:02x}")
            with open(os.path.join(folder, names[-1]), "ab") as file:
                spill(file, batch.take(order[start:stop]))
    return names


class _Pile:
    """Records gathered in one buffer, which is used again after `take_all`."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._data = padded_buffer(room)  # the system backs only the pages that get used
        self._clear()

    def _clear(self) -> None:
        self._bounds: list[Array] = [np.zeros(1, np.int64)]
        self._lots: list[Array] = [np.empty(0, np.uint64)]
        self._bytes = self._records = 0

    def has_room_for(self, batch: Batch) -> bool:
        """An empty pile takes any batch."""
        bookkeeping = _BOOKKEEPING * (self._records + len(batch.block))
        return not self._records or self._bytes + batch.block.nbytes + bookkeeping <= self._room

    def add(self, batch: Batch) -> None:
        block, start = batch.block, self._bytes
        if block.nbytes > self._room:
            self._data = padded_buffer(block.nbytes)
        self._data[start : start + block.nbytes] = block.framed()
        self._bounds.append(block.bounds[1:] + (start - block.bounds[0]))
        self._lots.append(batch.lots)
        self._bytes += block.nbytes
        self._records += len(block)

    def take_all(self) -> Batch:
        batch = Batch(Block(self._data, np.concatenate(self._bounds)), np.concatenate(self._lots))
        self._clear()
        return batch
