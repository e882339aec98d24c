"""Share files out among tasks, and read one task's share. It needs neither Spark nor a JVM."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from tfrcodec.errors import CorruptRecordError, TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.framing.checksum import HEADER
from tfrcodec.spark.boundaries import LOOK_AHEAD, Boundaries, read_range
from tfrcodec.spark.folders import Labels, Listed
from tfrcodec.storage import File, detect
from tfrcodec.storage.ranges import ChunkReader
from tfrcodec.stream import OnCorrupt, file_blocks, read_blocks, stream_blocks
from tfrcodec.threads import map_ahead
from tfrcodec.wording import byte_size

# Below the first, a task costs more to start than to run. At the second, looking ahead adds an eighth.
_SMALLEST_SPLIT, _LARGEST_SPLIT = 2**24, 2**28
_OPEN_COST = 2**20  # what opening a file counts as, in bytes
_LOCAL_CHUNK, _REMOTE_CHUNK, _REMOTE_CHUNKS_AHEAD = 2**18, 2**23, 4
_STAMPS_AT_ONCE = 32
_MOST_TASKS = 10_000_000
_COMPRESSED_SUFFIXES = (".gz", ".zlib", ".deflate")


class Split(NamedTuple):
    """The records of a file whose headers start in `start:stop`, when the file had this `stamp`."""

    listed: Listed
    start: int
    stop: int
    stamp: str


Task = Split | list[Listed]


def plan(
    files: Sequence[Listed], split_size: int | None = None, cores: int = 1, whole_files: bool = False
) -> list[Task]:
    """Return tasks in file order: large files cut into splits, and small ones packed. No file is opened."""
    total = sum(_size(file) + _OPEN_COST for file, _ in files)
    split_size = split_size or min(max(-(-total // cores), _SMALLEST_SPLIT), _LARGEST_SPLIT)
    if not whole_files and sum(_size(file) for file, _ in files) > _MOST_TASKS * split_size:
        raise ValueError(
            f"splits of {byte_size(split_size)} would make over {_MOST_TASKS:,} tasks. Raise splitSize."
        )

    def is_cut(file: File) -> bool:
        return (
            _size(file) > split_size and not whole_files and not file.base_name.endswith(_COMPRESSED_SUFFIXES)
        )

    stamps = map_ahead(
        lambda file: file.stamp(), [file for file, _ in files if is_cut(file)], _STAMPS_AT_ONCE
    )
    tasks: list[Task] = []
    room = 0
    for listed in files:
        size = _size(listed.file)
        if is_cut(listed.file):
            count, stamp = -(-size // split_size), next(stamps)
            cuts = (size * index // count for index in range(count + 1))
            tasks += [Split(listed, start, stop, stamp) for start, stop in pairwise(cuts)]
            room = 0
            continue
        if size >= room:
            pack: list[Listed] = []
            tasks.append(pack)
            room = split_size
        pack.append(listed)
        room -= size + _OPEN_COST
    return tasks


def read_task(task: Task, on_corrupt: OnCorrupt = "raise") -> Iterator[tuple[Labels, Iterator[Block]]]:
    """Yield the task's blocks, in runs that share their partition folder."""
    if isinstance(task, Split):
        yield task.listed.labels, read_split(task)
        return
    for labels, run in groupby(task, lambda listed: listed.labels):
        yield labels, read_blocks([file for file, _ in run], on_corrupt)


def read_split(split: Split, look_ahead: int = LOOK_AHEAD) -> Iterator[Block]:
    """Yield the split's records. See `boundaries` for why each record is in exactly one split."""
    file, size = split.listed.file, _size(split.listed.file)
    _check_unchanged(split)
    head = bytes(read_range(file, 0, min(HEADER.size, size)))
    if detect(head, file.name):  # compressed, though its name did not say so
        yield from file_blocks(file) if split.start == 0 else ()
        return
    boundaries = Boundaries(file, head, look_ahead)
    start, stop = boundaries.first_record(split.start), boundaries.first_record(split.stop)
    try:
        if start > stop:
            raise CorruptRecordError("the records here do not follow one another.", file.name, offset=stop)
        with ChunkReader(lambda _: _chunks(file, start, stop), stop - start) as stream:
            yield from stream_blocks(stream, file.name, offset=start, size=stop - start)
    except CorruptRecordError as error:
        if size > boundaries.look_ahead:
            error.cause += (
                f" If `tfrcodec verify` finds no damage, a record of over {boundaries.look_ahead >> 20} MiB "
                "holds framed records, and the file cannot be split: set the option wholeFiles=true."
            )
        raise
    _check_unchanged(split)


def _chunks(file: File, start: int, stop: int) -> Generator[Any, None, None]:
    """Yield just these bytes. `File.open` would read far ahead, into the next split."""
    chunk, requests = (_LOCAL_CHUNK, 1) if file.path else (_REMOTE_CHUNK, _REMOTE_CHUNKS_AHEAD)
    edges = pairwise([*range(start, stop, chunk), stop])
    return map_ahead(lambda edge: read_range(file, *edge), edges, requests, at_once=True)


def _size(file: File) -> int:
    return file.size or 0


def _check_unchanged(split: Split) -> None:
    if split.listed.file.stamp() != split.stamp:
        raise TFRecordError(
            "it has changed since Spark planned this read. Load it again.", split.listed.file.name
        )
