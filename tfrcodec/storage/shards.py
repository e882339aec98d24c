"""Write a stream of blocks as one file or as numbered shards, in order."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from tfrcodec.errors import positive_int
from tfrcodec.framing.block import Block
from tfrcodec.spans import padded_buffer
from tfrcodec.storage.files import Folder
from tfrcodec.storage.inflate import Codec
from tfrcodec.storage.locations import Destination, StorageOptions, as_text, display_name
from tfrcodec.storage.names import MAX_SHARDS
from tfrcodec.storage.pending import Pending
from tfrcodec.storage.sink import BY_SUFFIX, BlockWriter, Compression, Sink, choose_codec
from tfrcodec.storage.swap import Target, swap
from tfrcodec.threads import Pool, thread_count

if TYPE_CHECKING:
    from concurrent.futures import Future

_SPOOL_IN_MEMORY = 16 << 20


def write_blocks(
    path: Destination,
    blocks: Iterable[Block],
    *,
    compression: Compression = BY_SUFFIX,
    shards: int | None = None,
    count: int | None = None,
    shard_bytes: int | None = None,
    fast_deflate: bool = False,
    workers: int | None = None,
    storage_options: StorageOptions = None,
) -> int:
    """Write `blocks` atomically, and return the number of records.

    `count` is that number if known: without it, `shards` takes a pass through a temporary file.
    `shard_bytes` bounds a shard's size before compression; a larger record gets a shard of its own.
    """
    for option, value in (("shards", shards), ("shard_bytes", shard_bytes), ("workers", workers)):
        if value is not None:
            positive_int(option, value)
    text, name = as_text(path), display_name(path)
    target = None if text is None else Target.of(text, storage_options)
    if target and target.total is not None:
        if shards not in (None, target.total):
            raise ValueError(f"{name} names {target.total} shards, but shards={shards}")
        shards = positive_int("shards", target.total)
    if shards is None and shard_bytes is None:
        options = {"fast_deflate": fast_deflate, "threaded": workers != 1}
        return _write_file(
            Sink(path, compression=compression, storage_options=storage_options, **options), blocks
        )
    if target is None:
        raise ValueError("shards need a path, not an open file")
    if shards is not None and shard_bytes is not None:
        raise ValueError("give shards or shard_bytes, not both")
    if shards is not None and shards > MAX_SHARDS:
        raise ValueError(f"shards must be at most {MAX_SHARDS:,}, not {shards:,}")
    if not target.family.prefix or isinstance(target.store.find(target.path), Folder):
        raise IsADirectoryError(f"{name} is a folder. Name the shards in it, as in {name.rstrip('/')}/train")
    with _ShardWriter(target, choose_codec(compression, name), fast_deflate, workers) as writer:
        if shards is None:
            assert shard_bytes is not None
            parts = _cut_by_size(blocks, shard_bytes)
        else:
            if count is None and shards > 1:
                blocks = spool = writer.spool(blocks)
                count = spool.count
            parts = _cut_by_count(blocks, count or 0, shards)
        return writer.write(parts, shards or 1)


def _write_file(sink: Sink, blocks: Iterable[Block]) -> int:
    count = 0
    try:
        for block in blocks:
            sink.write(block)
            count += len(block)
    except BaseException as error:
        sink.abort(error)
        raise
    sink.commit()
    return count


def _cut_by_count(blocks: Iterable[Block], count: int, shards: int) -> Iterator[tuple[int, Block]]:
    """Yield parts of blocks, each with its shard's number. The last shard takes any beyond `count`."""
    size, longer = divmod(count, shards)
    shard, room = 0, size + (longer > 0)
    for block in blocks:
        while len(block) > room and shard < shards - 1:
            yield shard, block.slice(0, room)
            block = block.slice(room, len(block))
            shard += 1
            room = size + (longer > shard)
        yield shard, block
        room -= len(block)


def _cut_by_size(blocks: Iterable[Block], limit: int) -> Iterator[tuple[int, Block]]:
    shard = used = 0
    for block in blocks:
        while len(block):
            fitting = int(block.bounds.searchsorted(int(block.bounds[0]) + limit - used, "right")) - 1
            if used and fitting < 1:
                shard, used = shard + 1, 0
                if shard == MAX_SHARDS:
                    raise ValueError(f"shard_bytes={limit} makes more than {MAX_SHARDS:,} shards")
                continue
            part = block.slice(0, max(fitting, 1))
            yield shard, part
            used += part.nbytes
            block = block.slice(len(part), len(block))


class _Spool:
    """Blocks set aside, in memory or an unnamed file, to be read back once."""

    def __init__(self, folder: str | None) -> None:
        import tempfile

        self.file = tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY, prefix=".", dir=folder)  # noqa: SIM115
        self.count = 0
        self._sizes: list[int] = []

    def add(self, block: Block) -> None:
        self.file.write((block.bounds - block.bounds[0]).astype(np.int64).data)
        self.file.write(block.framed().data)
        self._sizes.append(len(block))
        self.count += len(block)

    def __iter__(self) -> Iterator[Block]:
        with self.file as file:
            file.seek(0)
            for size in self._sizes:
                bounds = np.frombuffer(file.read(8 * (size + 1)), np.int64)
                data = padded_buffer(int(bounds[-1]))
                file.readinto(data[: bounds[-1]].data)
                yield Block(data, bounds)


class _ShardWriter(ExitStack):
    """Stages each shard under a hidden name, then swaps them all in.

    Records arrive in order, so to compress shards side by side each is first set aside as it is.
    """

    def __init__(self, target: Target, codec: Codec | None, fast_deflate: bool, workers: int | None) -> None:
        super().__init__()
        self.target, self.codec, self.fast_deflate = target, codec, fast_deflate
        self.workers = thread_count(workers)
        self.like = next(iter(target.existing()), None)
        self.started: list[Pending] = []
        self.spools: list[_Spool] = []
        self.stopping = False
        self.count = 0
        self.callback(self._clean_up)

    def _clean_up(self) -> None:
        for spool in self.spools:
            spool.file.close()
        for pending in self.started:
            pending.discard()

    def spool(self, blocks: Iterable[Block]) -> _Spool:
        self.spools.append(spool := _Spool(self.target.store.scratch_folder(self.target.folder)))
        for block in blocks:
            spool.add(block)
        return spool

    def write(self, parts: Iterator[tuple[int, Block]], at_least: int) -> int:
        pool = Pool(self.workers)
        self.callback(pool.stop)
        self.callback(setattr, self, "stopping", True)
        running: deque[Future[str]] = deque()
        staged: list[str] = []
        for blocks in self._each_shard(parts, at_least):
            if self.codec and self.workers > 1 and not self.fast_deflate:
                running.append(pool.submit(self._compress, self.spool(blocks)))
            else:
                running.append(pool.submit(self._fill(blocks, threaded=self.workers > 1).stage))
            if len(running) > self.workers:
                staged.append(running.popleft().result())
        staged += [future.result() for future in running]
        store, folder, family = self.target.store, self.target.folder, self.target.family
        swap(
            self.target,
            [(path, store.join(folder, family.shard(i, len(staged)))) for i, path in enumerate(staged)],
        )
        self.started.clear()
        return self.count

    def _each_shard(self, parts: Iterator[tuple[int, Block]], at_least: int) -> Iterator[Iterable[Block]]:
        def counted(group: Iterable[tuple[int, Block]]) -> Iterator[Block]:
            for _, block in group:
                self.count += len(block)
                yield block

        made = 0
        for _, group in groupby(parts, operator.itemgetter(0)):
            made += 1
            yield counted(group)
        yield from [()] * (at_least - made)

    def _compress(self, spool: _Spool) -> str:
        return self._fill(spool, threaded=False).stage()

    def _fill(self, blocks: Iterable[Block], threaded: bool) -> Pending:
        # The final name may not be known yet, and no file is at this one.
        path = self.target.store.join(self.target.folder, self.target.family.prefix + "-shard-to-be")
        self.started.append(pending := self.target.store.create(path, self.like))
        writer = BlockWriter(pending, self.codec, self.fast_deflate, threaded)
        try:
            for block in blocks:
                if self.stopping:
                    raise InterruptedError
                writer.write(block)
            writer.finish()
        finally:
            writer.stop()
        return pending
