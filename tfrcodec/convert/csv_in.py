"""CSV to TFRecord."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tfrcodec.arrow import from_record_batch, schema_from_arrow
from tfrcodec.arrow.exporting import to_array
from tfrcodec.arrow.importing import bytes_of, null_mask
from tfrcodec.convert.csv_cells import READINGS, nulls_where
from tfrcodec.convert.csv_guard import unguard
from tfrcodec.convert.csv_layout import Chunk, Dialect, Layout, chunks_of
from tfrcodec.convert.csv_types import TEXT, Choice, Evidence, choose, examine
from tfrcodec.convert.inputs import input_files, rereadable
from tfrcodec.convert.jobs import Converted, WriteOptions, check_names, encode, errors_in
from tfrcodec.convert.text import count_lines, open_lines
from tfrcodec.convert.widening import Examined, TextFormat, write_text
from tfrcodec.errors import SchemaError, TFRecordError
from tfrcodec.example.decoder import column_names
from tfrcodec.example.specs import TEXT_DTYPES, Schema, check_schema
from tfrcodec.framing.block import Block
from tfrcodec.storage import Destination, File, Source
from tfrcodec.wording import plural


def from_csv(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    defaults: Mapping[str, Any] | None = None,
    names: Sequence[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    keep_total: bool | None = None,
    encoding: str = "utf-8",
    **options: Unpack[WriteOptions],
) -> Converted:
    """Write one record for each row. A column that `schema` lacks gets a type that all its cells fit.

    An empty cell is missing, or takes its column's value in `defaults`. `names` are for a file with
    no header; with `header=True` they replace it. The delimiter, the decimal mark and title lines are
    found out unless given, and a file that leaves them in doubt is refused. So is a last row of totals,
    until `keep_total` says whether it is a record.
    """
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise ValueError(f"delimiter must be one ASCII character, not {delimiter!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    if skip_rows is not None and skip_rows < 0:
        raise ValueError(f"skip_rows must not be negative: {skip_rows}")
    check_schema(schema := schema or {})
    dialect = Dialect(column_names(names), header, delimiter, skip_rows, keep_total)
    with rereadable(input_files(source, "csv", options.get("storage_options"))) as files:
        table = _Csv(files, encoding, dialect, decimal, schema, column_names(columns), defaults or {})
        records, evidence = write_text(table, path, options)
    titles = dict.fromkeys((found.layout.path, found.layout.title) for found in evidence.values())
    notes = [f"{name}: passed over the title {title[:60]!r}" for name, title in titles if title]
    notes += [
        f"the column {name!r} is stored as text, because of the cell {found.misfit[:60]!r}"
        for name, found in evidence.items()
        if found.misfit and not found.types and name not in schema
    ]
    return Converted(records, notes)


class _Parsed(NamedTuple):
    layout: Layout
    rows: int
    values: dict[str, dict[str, pa.Array]]  # by column, then by reading


@dataclass
class _Csv(TextFormat[Evidence]):
    files: list[File]
    encoding: str
    dialect: Dialect
    decimal: str | None
    schema: Schema
    columns: list[str] | None
    defaults: Mapping[str, Any]
    _headers: set[str] = field(default_factory=set)  # the names in all files that were begun

    def chunks(self) -> Generator[Chunk, None, None]:
        for file in self.files:
            with open_lines(file, self.encoding) as lines:
                for chunk in chunks_of(lines, self.dialect):
                    self._headers = self._headers.union(filter(None, chunk.layout.names))
                    yield chunk

    def examine(self, chunk: Chunk, known: dict[str, Evidence]) -> Examined[Evidence]:
        layout, evidence, values = chunk.layout, {}, {}
        table = _without_blank_rows(_parse(chunk))
        for number, (name, cells) in enumerate(zip(layout.names, table), 1):
            if not name:
                if not bytes_of(pc.utf8_trim_whitespace(cells)).data.size:
                    continue  # what a delimiter at the end of each line leaves
                name = f"column{number}" + "_" * (f"column{number}" in layout.names)
            if self.columns is not None and name not in self.columns:
                continue
            cells = _empty_as_null(pc.utf8_trim_whitespace(cells) if layout.is_padded else cells)
            readings = [
                r for r in self._readings(name, layout) if name not in known or r in known[name].types
            ]
            evidence[name], values[name] = examine(cells, layout, readings, self._dtype(name))
            values[name][TEXT] = cells
        return Examined(evidence, len(table[0]), _Parsed(layout, len(table[0]), values))

    def _dtype(self, name: str) -> str | None:
        spec: Any = self.schema.get(name)
        return spec and getattr(spec, "spec", spec).dtype

    def _readings(self, name: str, layout: Layout) -> list[str]:
        if self._dtype(name) in TEXT_DTYPES:
            return ["list"] * layout.is_export
        return [*(self.decimal or ".,"), "boolean", *["list"] * (layout.is_export or name in self.schema)]

    def plan(self, evidence: dict[str, Evidence]) -> dict[str, Choice]:
        known = {*evidence, *self._headers}
        for names in (self.columns, self.schema, self.defaults):
            check_names(names, known, self.files[0].name)
        proven = {found.proven_mark for found in evidence.values()} - {None}
        mark = self.decimal or (proven.pop() if len(proven) == 1 else None)
        return {name: choose(name, found, mark, self._dtype(name)) for name, found in evidence.items()}

    def encode(self, parsed: _Parsed, plan: dict[str, Choice]) -> list[Block]:
        arrays, planned = {}, {}
        for name, (reading, kind) in plan.items():
            array = parsed.values[name][reading] if name in parsed.values else pa.nulls(parsed.rows)
            if array.type == pa.null() or reading == "list":
                array = array.cast(kind, safe=False)
            elif reading == TEXT and parsed.layout.is_export:
                array = unguard(array)
            if self.defaults.get(name) is not None:
                default = self._default(name, kind)
                if kind == pa.null() or default.type == pa.float64():
                    kind = default.type
                array = _filled(array, default, name)
            arrays[name], planned[name] = array, kind
        if not parsed.rows:
            return []
        with errors_in(parsed.layout.path):
            schema = schema_from_arrow(pa.schema(planned), self.schema)
            batch = pa.RecordBatch.from_arrays([*arrays.values()], [*arrays])
            return encode(from_record_batch(batch, schema), schema, parsed.rows)

    def _default(self, name: str, kind: pa.DataType) -> pa.Scalar:
        """Read the default as a cell is read, so that the shell and Python can give it alike."""
        value = self.defaults[name]
        cell = pa.array([value.decode() if isinstance(value, bytes) else str(value)], pa.large_string())
        if kind != pa.large_string():
            for reading in ("list",) if pa.types.is_nested(kind) else (".", "boolean"):
                found = READINGS[reading](cell, declared=None if kind == pa.null() else str(kind))
                if found is not None and not found.null_count:
                    return found[0]
            if kind != pa.null() or name in self.schema:
                raise SchemaError(
                    f"the default {value!r} does not fit its values, which are {kind}. Change it, or "
                    "declare the column as str.",
                    self.files[0].name,
                    feature=name,
                )
        return cell[0]


def _filled(array: pa.Array, default: pa.Scalar, name: str) -> pa.Array:
    try:
        if array.type in (pa.null(), pa.bool_()) or default.type == pa.float64():
            array = array.cast(default.type)
        return array.fill_null(default.cast(array.type))
    except pa.ArrowInvalid as error:
        raise SchemaError(
            f"the default {default} and the values have no exact type in common: {error}", feature=name
        ) from None


def _parse(chunk: Chunk) -> list[pa.Array]:
    """Return every cell as text. An empty cell is null, unless it has quotes."""
    layout, keys = chunk.layout, [str(number) for number in range(len(chunk.layout.names))]
    misfits = []

    def on_misfit(row: Any) -> str:
        if not row.text.replace(layout.delimiter, "").replace('"', "").strip():
            return "skip"
        misfits.append(row)
        return "error"

    text = chunk.text
    if layout.is_padded and '"' in text:  # Arrow sees a quote only right after the delimiter
        text = re.sub(rf'(?<![^{re.escape(layout.delimiter)}\r\n]) *+((?:"[^"]*+")++)', r"\1", text)
    # Arrow refuses an empty buffer, and takes a byte order mark off any. A blank line first prevents both.
    content = ("\n" + text if text[:1] in "\ufeff" else text).encode()
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=keys),
            csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_misfit
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(keys, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise TFRecordError(_describe(misfits[0], chunk) if misfits else str(error), layout.path) from None
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]


def _describe(row: Any, chunk: Chunk) -> str:
    found = re.search(rf"(?<![^\r\n]){re.escape(row.text)}(?![^\r\n])", chunk.text)
    line = chunk.line + count_lines(chunk.text[: found.start() if found else 0])
    return (
        f"line {line:,} has {plural(row.actual_columns, 'cell')}, but the table has {row.expected_columns}: "
        f"{row.text[:80]!r}. Correct or remove that line. If the header is not the first line, give "
        f"skip_rows=; if the delimiter is not {chunk.layout.delimiter!r}, give delimiter=."
    )


def _without_blank_rows(table: list[pa.Array]) -> list[pa.Array]:
    blank = np.ones(len(table[0]), bool)
    for cells in table:
        blank &= np.diff(bytes_of(pc.utf8_trim_whitespace(cells)).offsets) == 0
        if not blank.any():
            return table
    # A lone "" is how CSV writers spell a row with no values.
    spelt = sum(np.diff(bytes_of(cells).offsets) == 0 for cells in table) - sum(map(null_mask, table))
    kept = to_array(~blank | (spelt == 1), pa.bool_())
    return [cells.filter(kept) for cells in table]


def _empty_as_null(cells: pa.Array) -> pa.Array:
    empty = np.diff(bytes_of(cells).offsets) == 0
    return (
        cells
        if np.count_nonzero(empty) == cells.null_count
        else nulls_where(to_array(empty, pa.bool_()), cells)
    )
