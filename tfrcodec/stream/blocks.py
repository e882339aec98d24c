"""Turn a stream's pieces into blocks, and its damage into an error or into losses."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Literal, NoReturn, TypeAlias

from tfrcodec.errors import CorruptRecordError, Place
from tfrcodec.framing.block import Block, in_file
from tfrcodec.framing.checksum import HEADER, header_is_valid
from tfrcodec.framing.gaps import Break, Lost, Run
from tfrcodec.framing.losses import DataLossWarning, Loss
from tfrcodec.framing.pacing import Pacing
from tfrcodec.framing.resync import resynchronise
from tfrcodec.spans import Array
from tfrcodec.storage import File, open_records, read_ahead
from tfrcodec.storage.files import refuse_if_cut_behind
from tfrcodec.stream.deferred import deferred_blocks
from tfrcodec.stream.pieces import split_stream
from tfrcodec.stream.rescue import Rescue
from tfrcodec.stream.small import grouped, joining_small, read_together

OnCorrupt: TypeAlias = Literal["raise", "skip"] | Callable[[Loss], object]
Blocks: TypeAlias = Generator[Block, None, None]

_FIX = '`tfrcodec repair` saves every intact record, and on_corrupt="skip" reads past damage.'


def read_blocks(
    files: Iterable[File], on_corrupt: OnCorrupt = "raise", pacing: Pacing | None = None, defer: bool = False
) -> Blocks:
    """Yield the records of `files` in order. Those before any damage come before its error.

    With `defer`, for local files and "raise", the error may instead come from a `DeferredBlock`.
    """
    _check_option(on_corrupt)
    pacing = pacing or Pacing()

    def blocks() -> Blocks:
        for group in grouped(read_ahead(files)):
            if block := read_together(group):
                pacing.keep(block.bounds, may_wait=False)
                yield block
                continue
            for file in group:
                yield from _deferring(file, pacing) if defer else file_blocks(file, on_corrupt, pacing)

    return joining_small(blocks())


def _deferring(file: File, pacing: Pacing) -> Blocks:
    with file.open() as raw:
        if file.size and header_is_valid(raw.read(HEADER.size)):
            record, offset = yield from deferred_blocks(raw, file.name, file.size, pacing, _refuse)
            raw.seek(offset)
            yield from stream_blocks(
                raw, file.name, offset=offset, record=record, size=file.size - offset, pacing=pacing
            )
            refuse_if_cut_behind(file, raw)
            return
    yield from file_blocks(file, "raise", pacing)


def _refuse(record: Array, place: Place) -> NoReturn:
    next(
        stream_blocks(io.BytesIO(record.data), str(place.path), offset=place.offset or 0, record=place.record)
    )
    raise AssertionError("a damaged record was accepted")


def file_blocks(file: File, on_corrupt: OnCorrupt = "raise", pacing: Pacing | None = None) -> Blocks:
    """Yield the records of one file. Each block is one unbroken range of it."""
    if on_corrupt != "raise":
        yield from _reporting(salvage(file, pacing=pacing), on_corrupt)
        return
    with open_records(file) as stream:
        size = None if stream.compression else file.size
        yield from stream_blocks(stream, file.name, size=size, pacing=pacing)


def stream_blocks(
    stream: Any,
    name: str,
    on_corrupt: OnCorrupt = "raise",
    *,
    offset: int = 0,
    record: int | None = None,
    size: int | None = None,
    pacing: Pacing | None = None,
) -> Blocks:
    """Yield the records of anything with `readinto`, which starts at a record, `offset` bytes into a file."""
    pieces = split_stream(stream.readinto, name, offset, size, pacing)
    record = record if offset else 0
    if on_corrupt != "raise":
        yield from _reporting(_numbered(resynchronise(pieces), name, record), on_corrupt)
        return
    for piece in pieces:
        if isinstance(piece, Break):
            raise CorruptRecordError(f"{piece.cause}. {_FIX}", name, record, piece.offset)
        assert isinstance(piece, Run)
        yield _block(piece, name, record)
        record = _advanced(record, piece)


def salvage(
    file: File, keep_ambiguous: bool = False, pacing: Pacing | None = None
) -> Generator[Block | Loss, None, None]:
    """Yield all the intact records of a file, and each loss in its place among them."""
    for assume_compressed in (False, True):
        with Rescue(file, assume_compressed) as stream:
            pieces = split_stream(stream.readinto, file.name, 0, stream.size, pacing)
            items = _numbered(resynchronise(pieces, keep_ambiguous), file.name, 0)
            first = list(islice(items, 0 if stream.starts_well else 2))
            match first:
                case [Loss(kind="junk" | "zeros") as everything]:
                    if not assume_compressed and stream.may_hide_compression():
                        continue
                    yield stream.explain(everything)
                case _:
                    yield from chain(first, items)
                    if stream.damage:
                        yield stream.damage
            return


def _numbered(items: Iterable[Run | Lost], name: str, record: int | None) -> Iterator[Block | Loss]:
    for item in items:
        if isinstance(item, Run):
            yield _block(item, name, record)
            record = _advanced(record, item)
        else:
            yield Loss(name, record, item.start, item.end - item.start, item.kind, item.cause)


def _check_option(on_corrupt: object) -> None:
    if on_corrupt not in ("raise", "skip") and not callable(on_corrupt):
        raise ValueError(f'on_corrupt must be "raise", "skip" or a function, not {on_corrupt!r}')


def _reporting(items: Iterable[Block | Loss], on_corrupt: OnCorrupt) -> Blocks:
    _check_option(on_corrupt)
    for item in items:
        if isinstance(item, Block):
            yield item
        elif callable(on_corrupt):
            on_corrupt(item)
        else:
            warnings.warn(DataLossWarning(item), stacklevel=1)


def _advanced(record: int | None, run: Run) -> int | None:
    return None if record is None else record + len(run.bounds) - 1


def _block(run: Run, name: str, record: int | None) -> Block:
    base, data, bounds = run
    return Block(data, bounds, in_file(name, record, base, bounds))
