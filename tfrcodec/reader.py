"""Read a source as columns, batches, rows or payloads."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import Any

from tfrcodec.decoding import (
    Crew,
    decode_all,
    decode_blocks,
    decode_rows,
    decoder_for,
    known_schema,
    rebatch,
    single_name,
)
from tfrcodec.errors import positive_int
from tfrcodec.example.columns import Columns, Row
from tfrcodec.example.decoder import Decoder, column_names, infer_from
from tfrcodec.example.parse import parse_block
from tfrcodec.example.rows import rows_of
from tfrcodec.example.specs import Schema, Spec
from tfrcodec.framing.block import Block
from tfrcodec.framing.pacing import Pacing
from tfrcodec.storage import File, Source, StorageOptions, resolve
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.stream.parts import count_if_sound, map_files
from tfrcodec.threads import thread_count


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
    files, blocks, crew = _open(source, split, on_corrupt, storage_options, workers)
    schema = known_schema(files, schema)
    return decode_all(blocks, schema, column_names(columns), single_name(files), crew)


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
    files, paced, crew = _open(source, split, on_corrupt, storage_options, workers, Pacing(batch_size))

    def batches() -> Generator[Columns, None, None]:
        decoder, blocks = decoder_for(files, schema, columns, paced, crew)
        yield from rebatch(decode_blocks(decoder, blocks, crew), batch_size)

    return Batches(batches())


def read_examples(
    source: Source,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Iterator[Row]:
    """Yield one dict for each record. With no schema, every feature is a 1-D array or a list of bytes."""
    files = resolve(source, split, storage_options)
    # Making the dicts holds the GIL, so only images are worth threads.
    blocks, crew = read_blocks(files, on_corrupt), Crew(thread_count(workers))
    schema, names = known_schema(files, schema), column_names(columns)
    if schema is None:
        return decode_rows(blocks, names, single_name(files))
    decoded = decode_blocks(Decoder(schema, names), blocks, crew)
    return chain.from_iterable(rows_of(decoded_columns, size) for size, decoded_columns in decoded)


def read_records(
    source: Source,
    *,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
) -> Iterator[bytes]:
    """Yield each record's payload, in file order, without decoding it."""
    # Making the bytes holds the GIL, so threads would gain nothing; small blocks stay in the cache.
    blocks = read_blocks(resolve(source, split, storage_options), on_corrupt, Pacing(most_bytes=2**21))
    return chain.from_iterable(map(Block.each_payload, blocks))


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

    files, blocks, crew = _open(source, split, on_corrupt, storage_options, workers)
    decoder, blocks = decoder_for(files, schema, columns, blocks, crew)
    return export_stream(decoder.schema, decode_blocks(decoder, blocks, crew), decoder.optional_scalars)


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
    if len(files) == 1 and (records := count_if_sound(files[0], workers)) is not None:
        return records
    if on_corrupt != "raise":  # losses are reported in order, on the caller's thread
        return sum(map(len, read_blocks(files, on_corrupt)))
    return sum(map_files(lambda read: sum(map(len, read("raise"))), files, workers))


def infer_schema(
    source: Source,
    *,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> dict[str, Spec]:
    """Return the tightest schema that fits every record, or the one that a TFDS folder declares."""
    files, blocks, crew = _open(source, split, on_corrupt, storage_options, workers)
    if (declared := known_schema(files, None)) is not None:
        return dict(declared)
    return infer_from(crew.map(parse_block, blocks)).schema()


def _open(
    source: Source,
    split: str | None,
    on_corrupt: OnCorrupt,
    storage_options: StorageOptions,
    workers: int | None,
    pacing: Pacing | None = None,
) -> tuple[list[File], Iterator[Block], Crew]:
    files = resolve(source, split, storage_options)
    crew = Crew.of(files, on_corrupt, workers)
    return files, read_blocks(files, on_corrupt, pacing, defer=crew.fetches), crew
