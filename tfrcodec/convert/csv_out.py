"""TFRecord to CSV. Arrow's writer would quote the floats that we format, so its kernels join the cells."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfrcodec.arrow.exporting import to_array
from tfrcodec.arrow.importing import bytes_of
from tfrcodec.convert.csv_guard import guard
from tfrcodec.convert.floats import short_doubles
from tfrcodec.convert.jobs import Converted, ReadOptions
from tfrcodec.convert.plain_values import plain_rows
from tfrcodec.convert.survey import Export, open_export
from tfrcodec.convert.text import write_lines
from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.columns import BytesColumn, Column, Ragged
from tfrcodec.example.specs import Schema
from tfrcodec.framing.block import Block
from tfrcodec.storage import Destination, Source, display_name
from tfrcodec.threads import map_ahead

_TEXT = pa.large_string()


def to_csv(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    delimiter: str | None = None,
    **options: Unpack[ReadOptions],
) -> Converted:
    """Write a header, and one row for each record. A missing feature is an empty cell, and a list is JSON.

    Text that a spreadsheet would take for a formula or a number starts with an apostrophe, which
    `from_csv` takes off again. The delimiter is a comma, or a tab if the name ends in .tsv.
    """
    delimiter = delimiter or (
        "\t" if display_name(path).lower().removesuffix(".gz").endswith(".tsv") else ","
    )
    if delimiter not in ("\t", ";", "|", ","):
        raise ValueError(f"delimiter must be a comma, a semicolon, a tab or |, not {delimiter!r}")
    with open_export(source, schema, columns, options) as export:
        names = _quoted(guard(pa.array(list(export.schema), _TEXT))).to_pylist()
        header = [(0, (delimiter.join(names) + "\n").encode())] if names else []
        rows = map_ahead(partial(_lines, export, delimiter), export.blocks(), options.get("workers"))
        return Converted(write_lines(path, chain(header, rows), options.get("storage_options")))


def _lines(export: Export, delimiter: str, block: Block) -> tuple[int, Any]:
    size, columns = len(block), export.decoder.decode(block)
    if not columns:
        raise SchemaError("the records have no features, and CSV cannot hold rows without columns.")
    cells = []
    for name, column in columns.items():
        try:
            cells.append(_cells(column, name in export.scalars))
        except (Misfit, UnicodeDecodeError):
            raise SchemaError(
                "it holds bytes that are not UTF-8 text, which CSV cannot hold. Leave it out with columns=, "
                "or convert to JSON Lines or Parquet.",
                feature=name,
            ) from None
    # A row with no values at all must differ from a blank line.
    has_no_values = cells[0].is_null()
    for other in cells[1:] if has_no_values.true_count else ():
        has_no_values = pc.and_(has_no_values, other.is_null())
    cells[0] = pc.if_else(has_no_values, _text('""'), cells[0])
    rows = pc.binary_join_element_wise(*cells, _text(delimiter), null_handling="replace")
    return size, bytes_of(pc.binary_join_element_wise(rows, _text(""), _text("\n"))).data.data


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, _TEXT)


def _quoted(texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(
        _text('"'), pc.replace_substring(texts, '"', '""'), _text('"'), _text("")
    )


def _cells(column: Column, is_scalar: bool) -> pa.Array:
    if isinstance(column, Ragged) and is_scalar:
        return _cells(column.values, False).take(pa.array(column.offsets[:-1], mask=column.missing))
    if isinstance(column, Ragged) or len(column.shape) > 1:
        rows = plain_rows(column, bytes.decode, float)
        return _quoted(
            pa.array([row if row is None else json.dumps(row, ensure_ascii=False) for row in rows], _TEXT)
        )
    if isinstance(column, BytesColumn):
        return _quoted(guard(to_array(column, _TEXT)))
    if column.dtype.kind in "biu":
        return pa.array(column).cast(_TEXT)
    doubles = short_doubles(column)
    texts = pa.array(doubles).cast(_TEXT)
    if (np.floor(doubles) == doubles).any():
        return pc.replace_substring_regex(texts, r"^(-?\d+)$", r"\1.0")  # or it would come back as an integer
    return texts
