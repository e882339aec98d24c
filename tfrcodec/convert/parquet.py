"""Parquet to TFRecord and back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfrcodec.arrow import export_stream, from_record_batch, schema_from_arrow
from tfrcodec.arrow.exporting import to_array
from tfrcodec.arrow.importing import NO_KIND
from tfrcodec.arrow.tables import without_small
from tfrcodec.convert.inputs import input_files, open_seekable, rereadable
from tfrcodec.convert.jobs import (
    Converted,
    ReadOptions,
    WriteOptions,
    check_names,
    encode,
    errors_in,
)
from tfrcodec.convert.survey import open_export
from tfrcodec.errors import SchemaError, TFRecordError
from tfrcodec.example.decoder import column_names
from tfrcodec.example.specs import Schema, Sequence, Spec, check_schema
from tfrcodec.framing.block import Block
from tfrcodec.storage import Destination, File, Source, atomic_file, write_blocks
from tfrcodec.threads import map_ahead

_ROW_GROUP_BYTES = 2**23
_BATCH_BYTES = 2**21  # as stored; as records, several times that
_SAMPLE_ROWS, _MOST_ROWS = 16, 2**16


def from_parquet(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    **options: Unpack[WriteOptions],
) -> Converted:
    """Write one record for each row. Columns that `schema` does not name are stored by their Arrow type."""
    check_schema(schema := schema or {})
    columns = column_names(columns)
    with rereadable(input_files(source, "parquet", options.get("storage_options"))) as files:
        rows, specs = _read_footers(files, schema, columns)

        def convert(job: tuple[File, int, pa.RecordBatch]) -> list[Block]:
            file, first, batch = job
            with errors_in(file.name, first):
                found = from_record_batch(batch, specs)
                chosen = {name: found[name] for name in found if name in specs}
                return encode(chosen, specs, len(batch))

        batches = chain.from_iterable(_batches(file, columns) for file in files)
        blocks = chain.from_iterable(map_ahead(convert, batches, options.get("workers"), at_once=True))
        return Converted(write_blocks(path, blocks, count=rows, **options))


def to_parquet(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Converted:
    """Write one row for each record. With no schema, a feature with one value or none is a scalar column."""
    records = 0
    with open_export(source, schema, columns, options) as export:
        stream = export_stream(export.schema, export.batches(), export.scalars)
        with (
            atomic_file(path, options.get("storage_options")) as file,
            pq.ParquetWriter(file, stream.schema) as writer,
        ):
            for group in _row_groups(stream):
                if not group.num_columns:
                    raise SchemaError(
                        "the records have no features, and Parquet cannot hold rows without columns."
                    )
                writer.write_table(group)
                records += len(group)
                del group  # or it would be held while the next is gathered
    return Converted(records)


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES or not batch.num_columns:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)


@contextmanager
def _open(file: File) -> Iterator[pq.ParquetFile]:
    with open_seekable(file) as stream:
        try:
            # Locally a small buffer saves loading each row group whole; remotely, few requests matter more.
            yield pq.ParquetFile(
                stream, buffer_size=2**16, pre_buffer=not file.path, page_checksum_verification=True
            )
        except TFRecordError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise TFRecordError(f"it cannot be read as Parquet: {error}", file.name) from None


def _fields(parquet: pq.ParquetFile, columns: list[str] | None) -> list[pa.Field]:
    """Return the columns that hold the chosen features. Row numbers that pandas left are no feature."""
    fields = list(parquet.schema_arrow)
    if columns is None:
        return [
            f
            for f in fields
            if not (re.fullmatch(r"__index_level_\d+__", f.name) and pa.types.is_integer(f.type))
        ]
    return [f for f in fields if any(_is_within(name, f.name) for name in columns)]


def _named_ranges(parquet: pq.ParquetFile, columns: list[str] | None) -> dict[str, range]:
    """Return a pandas index of evenly spaced integers, such as IDs, which is saved only as its bounds."""
    schema = parquet.schema_arrow
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index["name"] is not None
    }
    # Rows that were cut after pandas saved them no longer match the bounds. pandas then drops it too.
    return {
        name: values
        for name, values in ranges.items()
        if len(values) == parquet.metadata.num_rows
        and name not in schema.names
        and (columns is None or name in columns)
    }


def _is_within(name: str, parent: str) -> bool:
    return name == parent or name.startswith(parent + "/")


def _read_footers(
    files: list[File], declared: Schema, columns: list[str] | None
) -> tuple[int, dict[str, Spec]]:
    """Return the number of rows in all files, and one schema that fits them all."""
    rows, schemas, known = 0, [], set()
    for file in files:
        with _open(file) as parquet:
            rows += parquet.metadata.num_rows
            ranges = [(name, pa.int64()) for name in _named_ranges(parquet, columns)]
            schemas.append(pa.schema([*_fields(parquet, columns), *ranges]))
            known.update(parquet.schema_arrow.names)
    # File by file, so that a type with no stored form names its file.
    specs: dict[str, Spec] = {}
    for file, fields in zip(files, schemas):
        with errors_in(file.name):
            for name, spec in schema_from_arrow(fields, declared).items():
                if columns is None or any(_is_within(name, parent) for parent in columns):
                    specs[name] = _common(name, specs.get(name, spec), spec)
    for names in (columns, declared):
        check_names(names, known | specs.keys(), files[0].name)
    return rows, specs


def _common(name: str, first: Any, second: Any) -> Spec:
    if second in (first, NO_KIND):
        return first
    if first == NO_KIND:
        return second
    if isinstance(first, Sequence) and isinstance(second, Sequence):
        return Sequence(_common(name, first.spec, second.spec))  # type: ignore[arg-type]
    if type(first) is not type(second) or "bytes" in (first.dtype, second.dtype):
        raise SchemaError(
            f"it is {second} here, but {first} in an earlier file. Convert them apart.", feature=name
        )
    return type(first)("float64" if "float" in first.dtype + second.dtype else "int64")


def _batches(file: File, columns: list[str] | None) -> Iterator[tuple[File, int, pa.RecordBatch]]:
    with _open(file) as parquet:
        fields, first = _fields(parquet, columns), 0
        ranges = _named_ranges(parquet, columns)
        for batch in without_small(_read_groups(parquet, fields)):
            for name, values in ranges.items():
                index = values.start + values.step * np.arange(first, first + len(batch))
                batch = batch.append_column(name, to_array(index, pa.int64()))
            yield file, first, batch
            first += len(batch)


def _read_groups(parquet: pq.ParquetFile, fields: list[pa.Field]) -> Iterator[pa.RecordBatch]:
    names, string_bytes = [field.name for field in fields], _string_bytes(parquet, fields)
    for number in range(parquet.num_row_groups):
        group = parquet.metadata.row_group(number)
        values = sum(group.column(index).num_values for index in range(group.num_columns))
        size = max(group.total_byte_size, 8 * values, string_bytes * group.num_rows, 1)
        rows = min(_MOST_ROWS, max(1, group.num_rows * _BATCH_BYTES // size))
        yield from parquet.iter_batches(rows, [number], names, use_threads=False)


def _string_bytes(parquet: pq.ParquetFile, fields: list[pa.Field]) -> int:
    """Return the bytes of strings in a row, from a sample. The stored size hides those that repeat."""
    names = [field.name for field in fields if not pa.types.is_primitive(field.type)]
    if not names or parquet.metadata.num_rows <= _SAMPLE_ROWS:
        return 0
    sample = next(parquet.iter_batches(_SAMPLE_ROWS, [0], names, use_threads=False), None)
    return sample.nbytes // len(sample) if sample else 0
