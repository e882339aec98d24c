"""Take the batches of a DataFrame, a table or a stream."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from tfrcodec.arrow.importing import from_record_batch
from tfrcodec.errors import SchemaError
from tfrcodec.example.columns import Columns
from tfrcodec.example.specs import Schema

_BATCH_BYTES = 2**24  # bounds the copies that categories and nulls need


def import_batches(data: Any, schema: Schema | None) -> tuple[Iterable[Columns], Schema | None, int | None]:
    """Return the batches of columns in `data`, their schema, and the number of rows if it is known."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        data = _from_pandas(data)
    try:
        # A reader is read directly, so that its errors keep their type.
        batches = data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as error:
        raise SchemaError(
            f"expected a table with named columns, not a {type(data).__name__}: {error}"
        ) from None
    return columns_of(batches, schema), schema, getattr(data, "num_rows", getattr(data, "height", None))


def columns_of(batches: Iterable[pa.RecordBatch], schema: Schema | None) -> Iterator[Columns]:
    first = 0
    for batch in batches:
        rows = max(1, len(batch) * _BATCH_BYTES // max(batch.nbytes, _BATCH_BYTES))
        for start in range(0, len(batch), rows):
            yield from_record_batch(batch.slice(start, rows), schema, first + start)
        first += len(batch)


def _from_pandas(frame: Any) -> pa.Table:
    """An index is kept, unless it has no name and only numbers the rows."""
    only_numbers_rows = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    if not only_numbers_rows:
        frame = frame.reset_index(allow_duplicates=True)
    arrays = []
    for name, series in frame.items():
        try:
            if series.dtype == object:  # only a whole cell is missing: a NaN inside a list is a value
                arrays.append(pa.array(series.to_numpy(), mask=series.isna().to_numpy(), from_pandas=False))
            else:
                arrays.append(pa.array(series))
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise SchemaError(
                f"Arrow cannot take this column ({error}). Give it one type, or write a dict of columns.",
                feature=str(name),
            ) from None
    return pa.Table.from_arrays(arrays, [str(name) for name in frame.columns])
