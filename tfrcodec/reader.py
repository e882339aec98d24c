"""Read a source as columns, batches, rows or payloads."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from tfrcodec.errors import Misfit, SchemaError, positive_int, suggest_names
from tfrcodec.example.columns import Columns, Row, concatenate
from tfrcodec.example.decoder import Decoder, column_names, decode_all, infer_from, wanted_keys
from tfrcodec.example.parse import Wanted, parse_block
from tfrcodec.example.rows import OneByOne, rows_of, untyped_rows
from tfrcodec.example.specs import LIST_PREFIX, Schema, Spec
from tfrcodec.framing.block import Block
from tfrcodec.framing.pacing import Pacing
from tfrcodec.storage import File, Source, StorageOptions, resolve
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.stream.parts import count_if_sound
from tfrcodec.threads import map_ahead

Decoded: TypeAlias = tuple[int, Columns]
Result = TypeVar("Result")

_SAMPLE_BYTES = 2**24


class Batches(Iterator[Columns]):
    """What `read_batches` returns. `write` takes its items as batches, where it takes other dicts as rows."""

    yields_batches = True

    def __init__(self, batches: Generator[Columns, None, None]) -> None:
        self._next, self.close = batches.__next__, batches.close

    def __next__(self) -> Columns:
        return self._next()


def read(
    source: Source,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Columns:
    """Return the whole source as a dict of columns. With no schema, it is inferred from every record."""
    files = resolve(source, split, storage_options)
    schema = known_schema(files, schema)
    blocks = read_blocks(files, on_corrupt)
    return decode_all(blocks, schema, column_names(columns), _name(files), workers)


def read_batches(
    source: Source,
    schema: Schema | None = None,
    *,
    batch_size: int = 1024,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Iterator[Columns]:
    """Yield dicts of columns in file order, in bounded memory. Only the last may be short.

    With no schema, one is inferred from the first 16 MB, and a later record that does not fit it
    raises `SchemaError`. The records before any error are yielded first.
    """
    batch_size = positive_int("batch_size", batch_size)
    files = resolve(source, split, storage_options)

    def batches() -> Generator[Columns, None, None]:
        blocks: Iterator[Block] = read_blocks(files, on_corrupt, Pacing(batch_size))
        decoder, blocks = decoder_for(files, schema, columns, blocks)
        yield from rebatch(decode_blocks(decoder, blocks, workers), batch_size)

    return Batches(batches())


def read_examples(
    source: Source,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
) -> Iterator[Row]:
    """Yield one dict for each record. With no schema, every feature is a 1-D array or a list of bytes."""
    files = resolve(source, split, storage_options)
    schema = known_schema(files, schema)
    blocks: Iterator[Block] = read_blocks(files, on_corrupt)
    names = column_names(columns)
    if schema is None:
        if names is not None:
            blocks = _holding(names, blocks, _name(files))
        return chain.from_iterable(_map_blocks(partial(_untyped_rows, wanted_keys(names)), blocks, 1))
    decoded = decode_blocks(Decoder(schema, names), blocks)
    return chain.from_iterable(rows_of(decoded_columns, size) for size, decoded_columns in decoded)


def read_records(
    source: Source,
    *,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
) -> Iterator[bytes]:
    """Yield each record's payload, in file order, without decoding it."""
    blocks = read_blocks(resolve(source, split, storage_options), on_corrupt)
    return chain.from_iterable(map(Block.payloads, blocks))


def read_arrow(
    source: Source,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Any:
    """Return a `pyarrow.RecordBatchReader`, which pandas, Polars and DuckDB take."""
    from tfrcodec.arrow import export_stream

    files = resolve(source, split, storage_options)
    decoder, blocks = decoder_for(files, schema, columns, read_blocks(files, on_corrupt))
    return export_stream(decoder.schema, decode_blocks(decoder, blocks, workers), decoder.optional_scalars)


def count(
    source: Source,
    *,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> int:
    """Return the number of records, having verified every checksum."""
    files = resolve(source, split, storage_options)
    if workers is not None:
        positive_int("workers", workers)
    if len(files) == 1 and (records := count_if_sound(files[0], workers)) is not None:
        return records
    # Small files cost Python time, which threads cannot share; and losses are reported in order.
    if on_corrupt != "raise" or not all(file.size is not None and file.size >= 2**18 for file in files):
        return sum(map(len, read_blocks(files, on_corrupt)))
    return sum(
        map_ahead(lambda file: sum(map(len, read_blocks([file]))), files, workers, at_once=len(files) > 1)
    )


def infer_schema(
    source: Source,
    *,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> dict[str, Spec]:
    """Return the tightest schema that fits every record, or the one that a TFDS folder declares."""
    files = resolve(source, split, storage_options)
    if (declared := known_schema(files, None)) is not None:
        return dict(declared)
    return infer_from(
        map_ahead(parse_block, read_blocks(files, on_corrupt), workers, one_thread=True)
    ).schema()


def decoder_for(
    files: list[File], schema: Schema | None, columns: Iterable[str] | None, blocks: Iterable[Block]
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
            sample.append(block)
            if sampled := (size := size + block.nbytes) > _SAMPLE_BYTES:
                break
    except Exception as error:
        if not sample:
            raise
        blocks = _failing(error)
    inference = infer_from(map(partial(parse_block, wanted=wanted_keys(names)), sample))
    return Decoder.inferred(inference, names, _name(files), sampled=sampled), chain(_drain(sample), blocks)


def decode_blocks(decoder: Decoder, blocks: Iterable[Block], workers: int | None = None) -> Iterator[Decoded]:
    """Yield the size and the columns of each block. The records before a misfit come before its error."""
    threads = decoder.threads(workers)
    return _map_blocks(lambda block: (len(block), decoder.decode(block)), decoder.pieces(blocks), threads)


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


def _name(files: list[File]) -> str | None:
    return files[0].name if len(files) == 1 else None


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
    decode: Callable[[Block], Result], blocks: Iterable[Block], workers: int | None
) -> Generator[Result, None, None]:
    """Map `decode` over blocks. The records before a misfit come out before its error."""

    def decode_what_fits(block: Block) -> tuple[list[Result], SchemaError | None]:
        failure = None
        while len(block):
            try:
                return [decode(block)], failure
            except SchemaError as error:
                failure, place = error, (error.path, error.record, error.offset)
                block = block.slice(0, next((i for i in range(len(block)) if block.locate(i) == place), 0))
        return [], failure

    for results, failure in map_ahead(decode_what_fits, blocks, workers):
        yield from results
        if failure:
            raise failure
