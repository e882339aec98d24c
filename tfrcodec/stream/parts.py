"""Check a source on several threads: its files side by side, or the parts of one large file.

In one file, each thread starts at the first header in its part. Such a start is only a guess, so
the result counts only if every part ends just where the next one began.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise, takewhile
from threading import Event
from typing import TypeAlias, TypeVar

from tfrcodec.framing.block import Block
from tfrcodec.framing.gaps import Run
from tfrcodec.framing.pacing import Pacing
from tfrcodec.spans import Array
from tfrcodec.storage import File, read_ahead
from tfrcodec.stream.blocks import OnCorrupt, read_blocks
from tfrcodec.stream.pieces import split_stream
from tfrcodec.stream.small import grouped, is_small
from tfrcodec.threads import map_ahead, thread_count

Result = TypeVar("Result")
Read: TypeAlias = Callable[[OnCorrupt], Iterator[Block]]

_FEWEST_BYTES, _MOST_BYTES = 2**22, 2**24  # in a part
_BUFFER = 2**21
_MOST_THREADS = 4
_MOST_JUNK = 16  # pieces before a first record: about 3 MB


def map_files(job: Callable[[Read], Result], files: list[File], workers: int | None) -> list[Result]:
    """Run `job` on each portion of `files`. After an error or Ctrl-C, the others stop at their next block."""
    threads, has_ended = thread_count(workers), Event()

    def read(portion: list[File], on_corrupt: OnCorrupt) -> Iterator[Block]:
        return takewhile(lambda _: not has_ended.is_set(), read_blocks(portion, on_corrupt))

    # Small files cost Python time, which threads cannot share; and a pipe could block one for good.
    if len(files) == 1 or all(map(is_small, files)) or any(file.is_stream for file in files):
        return [job(partial(read, files))]
    reads = (partial(read, portion) for portion in grouped(read_ahead(files)))
    try:
        return list(map_ahead(job, reads, threads, at_once=True))
    finally:
        has_ended.set()


class _UpTo(Pacing):
    """Buffers that stay in the cache, and that reach little past the end of a part."""

    def keep(self, bounds: Array, may_wait: bool) -> int:
        return len(bounds) - 1

    def leave(self, size: int) -> None:
        self.size = min(size + 2**12, _BUFFER)


def count_if_sound(file: File, workers: int | None = None) -> int | None:
    """Return the number of records of a large, plain, local file. None means: read it in order to know."""
    threads = thread_count(workers, _MOST_THREADS)
    if file.path is None or file.size is None or file.size < 2 * _FEWEST_BYTES or threads < 2:
        return None
    parts = min(file.size // _FEWEST_BYTES, threads * -(-file.size // (threads * _MOST_BYTES)))
    edges = [file.size * part // parts for part in range(parts + 1)]
    records = reached = 0
    with closing(map_ahead(partial(_check, file), pairwise(edges), threads, at_once=True)) as results:
        for result in results:
            if result is None or result[0] != reached:
                return None
            reached, records = result[1], records + result[2]
    return records if reached == file.size else None


def _check(file: File, part: tuple[int, int]) -> tuple[int, int, int] | None:
    """Return where the records that start in `part` begin and end, and their number."""
    (start, stop), pacing = part, _UpTo()
    first, records = None, 0
    with file.open() as raw:
        raw.seek(start)
        pieces = split_stream(raw.readinto, file.name, start, None, pacing)  # type: ignore[attr-defined]
        for number, piece in enumerate(pieces):
            if not isinstance(piece, Run):
                if first is not None or not start or number > _MOST_JUNK:
                    return None
                continue
            first = piece.start if first is None else first
            count = min(int(piece.bounds.searchsorted(stop - piece.base)), len(piece.bounds) - 1)
            records += count
            if piece.end >= stop:
                return first, piece.base + int(piece.bounds[count]), records
            pacing.leave(stop - piece.end)
    return None
