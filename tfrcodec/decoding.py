"""A stream of blocks as columns, batches or rows. What comes before an error is delivered first."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeAlias, TypeVar

from tfrcodec.errors import Misfit, SchemaError, TFRecordError, suggest_names
from tfrcodec.example.columns import Columns, Row, concatenate
from tfrcodec.example.decoder import Decoder, column_names, infer_from, wanted_keys
from tfrcodec.example.parse import Wanted, parse_block, parse_payloads
from tfrcodec.example.rows import OneByOne, untyped_rows
from tfrcodec.example.specs import LIST_PREFIX, Schema
from tfrcodec.framing.block import Block
from tfrcodec.storage import File
from tfrcodec.stream import OnCorrupt
from tfrcodec.threads import map_ahead, map_fetching, thread_count

Decoded: TypeAlias = tuple[int, Columns]
Result = TypeVar("Result")

_SAMPLE_BYTES = 2**24
_WORTH_THREADS = 2**21


class Crew(NamedTuple):
    """The threads that work on a source's blocks. If `fetches`, they also read them."""

    workers: int | None
    fetches: bool = False

    @classmethod
    def of(cls, files: list[File], on_corrupt: OnCorrupt, workers: int | None) -> Crew:
        """A pipe can block, a URL reads ahead by itself, and a loss is reported on the caller's thread."""
        is_local = on_corrupt == "raise" and all(file.path for file in files)
        is_large = is_local and sum(file.size or 0 for file in files) >= _WORTH_THREADS
        return cls(workers, thread_count(workers) > 1 and is_large)

    def map(
        self, function: Callable[[Block], Result], blocks: Iterable[Block], has_images: bool = False
    ) -> Iterator[Result]:
        """Decoding is short NumPy calls that each hand over the GIL, so a third thread would slow it."""
        if has_images:
            return map_ahead(function, blocks, self.workers)
        if self.fetches:
            return map_fetching(function, blocks, 2)
        return map(function, blocks)


ALONE = Crew(1)


def decoder_for(
    files: list[File],
    schema: Schema | None,
    columns: Iterable[str] | None,
    blocks: Iterable[Block],
    crew: Crew = ALONE,
) -> tuple[Decoder, Iterator[Block]]:
    """Return the decoder for a schema that is given, declared or inferred from a sample, and all blocks."""
    names, blocks = column_names(columns), iter(blocks)
    schema = known_schema(files, schema)
    if schema is not None:
        return Decoder(schema, names), blocks
    sample: list[Block] = []
    sampled, size = False, 0
    try:
        for block in blocks:
            sample += _map_blocks(_verified, [block], ALONE)
            if sampled := (size := size + block.nbytes) > _SAMPLE_BYTES:
                break
    except Exception as error:
        if not sample:
            raise
        blocks = _failing(error)
    inference = infer_from(crew.map(partial(parse_block, wanted=wanted_keys(names)), sample))
    return Decoder.inferred(inference, names, single_name(files), sampled=sampled), chain(
        _drain(sample), blocks
    )


def decode_all(
    blocks: Iterable[Block], schema: Schema | None, columns: list[str] | None, path: str | None, crew: Crew
) -> Columns:
    """Return all blocks as one set of columns. With no schema, it is inferred from all of them."""
    if schema is None:
        parsed = list(crew.map(partial(parse_block, wanted=wanted_keys(columns)), blocks))
        decoder = Decoder.inferred(infer_from(parsed), columns, path, sampled=False)
        parts = [decoder.shape(parsed.pop(0)) for _ in range(len(parsed))]
    else:
        decoder = Decoder(schema, columns)
        parts = list(crew.map(decoder.decode, decoder.pieces(blocks), decoder.has_images))
    if len(parts) < 2:
        return parts[0] if parts else decoder.shape(parse_payloads([]))
    # Each column's parts are let go as it is joined.
    return {name: concatenate([part.pop(name) for part in parts]) for name in decoder.schema}


def decode_blocks(decoder: Decoder, blocks: Iterable[Block], crew: Crew = ALONE) -> Iterator[Decoded]:
    """Yield the size and the columns of each block. The records before a misfit come before its error."""
    return _map_blocks(
        lambda block: (len(block), decoder.decode(block)), decoder.pieces(blocks), crew, decoder.has_images
    )


def decode_rows(blocks: Iterator[Block], names: list[str] | None, path: str | None) -> Iterator[Row]:
    """Yield each record as it is stored, with no schema."""
    if names is not None:
        blocks = _holding(names, blocks, path)
    return chain.from_iterable(_map_blocks(partial(_untyped_rows, wanted_keys(names)), blocks, ALONE))


def rebatch(decoded: Iterable[Decoded], batch_size: int) -> Iterator[Columns]:
    """Yield batches of `batch_size` rows, and what is left when the input ends or fails."""
    parts: list[Columns] = []
    held = 0

    def joined() -> Columns:
        batch = {name: concatenate([part[name] for part in parts]) for name in parts[0]}
        parts.clear()
        return batch

    def cut(columns: Columns, start: int, stop: int) -> Columns:
        rows = slice(start, stop)
        return {name: column[rows] for name, column in columns.items()}

    try:
        for size, columns in decoded:
            start = 0
            if held:
                start = min(batch_size - held, size)
                parts.append(columns if start == size else cut(columns, 0, start))
                held = (held + start) % batch_size
                if not held:
                    yield joined()
            for stop in range(start + batch_size, size + 1, batch_size):
                yield cut(columns, start, stop)
                start = stop
            if start < size:
                parts.append(cut(columns, start, size) if start else columns)
                held = size - start
    except Exception:
        if parts:
            yield joined()
        raise
    if parts:
        yield joined()


def known_schema(files: list[File], schema: Schema | None) -> Schema | None:
    """Return the schema that is given, or else the one that a TFDS folder declares."""
    if schema is not None or not files or not files[0].in_tfds_folder:
        return schema
    from tfrcodec.tfds import declared_schema

    return declared_schema(files)


def single_name(files: list[File]) -> str | None:
    """Return the name for an error that is about no one record."""
    return files[0].name if len(files) == 1 else None


def _verified(block: Block) -> Block:
    return Block(block.data, block.bounds, block.locate)


def _failing(error: Exception) -> Iterator[Block]:
    raise error
    yield


def _drain(blocks: list[Block]) -> Iterator[Block]:
    while blocks:
        yield blocks.pop(0)


def _holding(names: list[str], blocks: Iterator[Block], path: str | None) -> Iterator[Block]:
    """Pass `blocks` on, and at their end refuse a name that no record had."""
    unseen, others = {name.removeprefix(LIST_PREFIX): name for name in names}, set[str]()
    for block in blocks:
        yield block
        if unseen:
            keys = parse_block(block, Wanted((), ())).skipped
            others.update(keys[:1000])
            unseen = {key: unseen[key] for key in unseen.keys() - keys if unseen[key] not in keys}
    if unseen and others:
        name = min(unseen.values())
        raise SchemaError(f"no record has this feature. {suggest_names(name, others)}", path, feature=name)


def _untyped_rows(wanted: Wanted, block: Block) -> Iterable[Row]:
    try:
        return untyped_rows(parse_block(block, wanted))
    except Misfit as misfit:
        if isinstance(misfit, OneByOne) and len(block) > 1:
            return chain.from_iterable(
                _untyped_rows(wanted, block.slice(i, i + 1)) for i in range(len(block))
            )
        raise misfit.at(block.locate(misfit.index)) from None


def _map_blocks(
    decode: Callable[[Block], Result], blocks: Iterable[Block], crew: Crew, has_images: bool = False
) -> Generator[Result, None, None]:
    """Map `decode` over blocks. The records before a misfit or damage come out before its error."""

    def decode_what_fits(block: Block) -> tuple[list[Result], TFRecordError | None]:
        failure = None
        while len(block):
            try:
                return [decode(block)], failure
            except TFRecordError as error:
                failure, place = error, (error.path, error.record, error.offset)
                block = block.slice(0, next((i for i in range(len(block)) if block.locate(i) == place), 0))
        return [], failure

    for results, failure in crew.map(decode_what_fits, blocks, has_images):
        yield from results
        if failure:
            raise failure
