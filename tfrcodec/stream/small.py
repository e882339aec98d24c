"""Many small files, or short runs, as few blocks. NumPy's cost per call would outweigh their records."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator

import numpy as np

from tfrcodec.errors import Place
from tfrcodec.framing.block import Block, join_blocks
from tfrcodec.framing.checksum import header_is_valid
from tfrcodec.framing.scan import scan
from tfrcodec.spans import padded_buffer, run_holding
from tfrcodec.storage import File
from tfrcodec.stream.pieces import SMALL_RUN

_BLOCK_BYTES = 2**21
_SMALL_FILE = 2**18
_MOST_FILES = 1024


def is_small(file: File) -> bool:
    return file.path is not None and file.size is not None and file.size < _SMALL_FILE


def grouped(files: Iterable[File]) -> Iterator[list[File]]:
    """Yield small local files a block's worth at a time, and the others one by one."""
    group: list[File] = []
    held = 0
    for file in files:
        if group and (not is_small(file) or held >= _BLOCK_BYTES or len(group) == _MOST_FILES):
            yield group
            group, held = [], 0
        if is_small(file):
            group.append(file)
            held += file.size or 0
        else:
            yield [file]
    if group:
        yield group


def read_together(files: list[File]) -> Block | None:
    """Return the records of small files, or None unless all of them are plain and whole."""
    if not is_small(files[0]):
        return None
    data = padded_buffer(sum(file.size or 0 for file in files))
    view, edges = data.data, [0]
    for file in files:
        start, end = edges[-1], edges[-1] + (file.size or 0)
        try:
            with file.open() as raw:
                size = raw.readinto(view[start : end + 1])  # type: ignore[attr-defined]
        except OSError:
            return None
        if size != file.size or not (start or header_is_valid(view[:end])):
            return None
        edges.append(end)
    bounds = scan(data, 0, edges[-1]).bounds
    firsts = bounds.searchsorted(edges)
    if not np.array_equal(bounds.take(firsts, mode="clip"), edges):
        return None

    def locate(index: int) -> Place:
        part = run_holding(firsts, index)
        return Place(files[part].name, index - int(firsts[part]), int(bounds[index]) - edges[part])

    return Block(data, bounds, locate)


def joining_small(blocks: Iterable[Block]) -> Generator[Block, None, None]:
    """Yield `blocks` with small neighbours joined. Those before an error come before it."""
    small: list[Block] = []
    held = 0
    try:
        for block in blocks:
            is_small_block = block.nbytes < SMALL_RUN and type(block) is Block
            if small and (not is_small_block or held >= _BLOCK_BYTES):
                joined, small, held = join_blocks(small), [], 0
                yield joined
            if is_small_block:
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
