"""Take the batches of a DataFrame, a table or a stream."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from tfrcodec.arrow.importing import from_record_batch
from tfrcodec.errors import SchemaError
from tfrcodec.example.columns import Columns
from tfrcodec.example.specs import Schema

_SMALL_BYTES = 2**18  # under this, a batch costs more in calls than in data
_BATCH_BYTES, _MOST_ROWS = 2**24, 2**17  # these bound the copies that categories and nulls need


def import_batches(data: Any, schema: Schema | None) -> tuple[Iterable[Columns], Schema | None, int | None]:
    """Return the batches of columns in `data`, their schema, and the number of rows if it is known."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        return _frame_columns(data, schema), schema, len(data)
    try:
        # A reader is read directly, so that its errors keep their type.
        batches = data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
    except pa.ArrowInvalid as error:
        raise SchemaError(
            f"expected a table with named columns, not a {type(data).__name__}: {error}"
        ) from None
    count = getattr(data, "num_rows", getattr(data, "height", None))
    return (columns for columns, _ in _columns_of(batches, schema)), schema, count


def without_small(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield the same rows, with each run of small batches joined."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if len(batch) >= 4096 or (nbytes := batch.nbytes) >= _SMALL_BYTES:
            yield from (*_joined(held), batch)
            held, size = [], 0
            continue
        held.append(batch)
        if (size := size + nbytes + 256) >= 2 * _SMALL_BYTES:
            yield from _joined(held)
            held, size = [], 0
    yield from _joined(held)


def _joined(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    if len(batches) > 1 and batches[0].num_columns:
        with suppress(pa.ArrowException):  # not all dictionaries can be merged
            return pa.Table.from_batches(batches).combine_chunks().to_batches()
    return batches


def _columns_of(batches: Iterable[pa.RecordBatch], schema: Schema | None) -> Iterator[tuple[Columns, slice]]:
    first = 0
    for batch in without_small(batches):
        # `nbytes` is slow, and only needed where the buffers, which slices share, are large.
        size = batch.nbytes if batch.get_total_buffer_size() > _BATCH_BYTES else 0
        step = min(_MOST_ROWS, max(1, len(batch) * _BATCH_BYTES // max(size, _BATCH_BYTES)))
        for part in (batch.slice(start, step) for start in range(0, len(batch), step)):
            yield from_record_batch(part, schema, first), slice(first, first + len(part))
            first += len(part)


def _frame_columns(frame: Any, schema: Schema | None) -> Iterator[Columns]:
    table, others = _from_pandas(frame)
    if not table.num_columns:
        yield others
    for columns, rows in _columns_of(table.to_batches(), schema):
        yield columns | {name: cells[rows] for name, cells in others.items()}


def _from_pandas(frame: Any) -> tuple[pa.Table, Columns]:
    """Return the columns that Arrow takes, and the others, such as images, for the encoder to judge."""
    arrays, others = {}, {}
    for name, series in [*_index_columns(frame), *frame.items()]:
        if (name := str(name)) in arrays or name in others:
            raise SchemaError("two columns have this name. Rename one.", feature=name)
        try:
            arrays[name] = _from_objects(name, series) if series.dtype == object else pa.array(series)
        except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
            others[name] = series.to_numpy(object, na_value=None).tolist()
    return pa.table(arrays), others


def _from_objects(name: str, series: Any) -> pa.Array:
    """Only a whole cell is missing: a NaN inside a list is a value."""
    cells = series.to_numpy(object, na_value=None)
    if not {np.float16, np.ma.MaskedArray}.isdisjoint(map(type, cells)):
        raise TypeError("Arrow would cut a float16 among integers to one, and ignore a mask")
    array = pa.array(cells, from_pandas=False)
    if _holds_times(array.type):
        _check_times(name, cells, array)
    return array


def _holds_times(kind: pa.DataType) -> bool:
    inner = (kind.field(number).type for number in range(kind.num_fields))
    return pa.types.is_temporal(kind) or any(map(_holds_times, inner))


def _is_kept(cell: Any, stored: Any) -> bool:
    if isinstance(stored, list):
        return all(map(_is_kept, cell, stored))
    if isinstance(stored, dict):
        return all(_is_kept(cell.get(key), value) for key, value in stored.items())
    return not isinstance(stored, date | time | timedelta) or cell == stored


def _check_times(name: str, cells: Iterable[Any], times: pa.Array) -> None:
    """Arrow takes the type of the first cell, and cuts the others to fit, such as a time to its date."""
    for row, (cell, stored) in enumerate(zip(cells, times.to_pylist())):
        if not _is_kept(cell, stored):
            raise SchemaError(
                f"{cell!r} would be stored as {stored}. Give the column one type, with pandas.to_datetime.",
                record=row,
                feature=name,
            )


def _index_columns(frame: Any) -> Iterator[tuple[Any, Any]]:
    """An index is kept, unless it has no name and only numbers the rows, or repeats a column."""
    for number, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(number)
        if name is None and level.dtype.kind not in "iu":
            yield "index" if frame.index.nlevels == 1 else f"level_{number}", level
        elif name is not None and not (name in frame and np.array_equal(frame[name], level)):
            yield name, level
