"""Turn a column into runs: the reverse of `shaping`. `Misfit.index` is a row."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import numpy_dtype, to_text
from tfrcodec.example.cells import cells_as_runs
from tfrcodec.example.columns import BytesColumn, Column, Ragged
from tfrcodec.example.inputs import STRING_TYPES, as_numbers, check_raw_size, check_shape, stored_numbers
from tfrcodec.example.runs import Runs, join_steps, join_strings, string_runs
from tfrcodec.example.specs import TEXT_DTYPES, Fixed, Image, Raw, Sequence, Spec, StepSpec, Tensor, VarLen
from tfrcodec.example.takers import taker_for
from tfrcodec.example.tensors import tensor_header
from tfrcodec.example.wire import BYTES, ONE_STRING, STEPS
from tfrcodec.spans import Array, offsets_of, run_holding


def as_column(values: Any) -> Column | list[Any]:
    """Return one of our column types where that is exact and quick, and else a list of each row's value."""
    if isinstance(values, BytesColumn | Ragged):
        return values
    if (
        isinstance(values, (*STRING_TYPES, dict, set))
        or not hasattr(values, "__len__")
        or getattr(values, "ndim", 1) == 0
    ):
        raise Misfit(
            f"a column needs one value for each record, not {type(values).__name__} {values!r:.30}. "
            "To write a single record, put the dict in a list."
        )
    if hasattr(
        values, "to_pylist"
    ):  # Arrow. Like pandas and Polars, it would give NumPy floats beside nulls.
        values = values.to_pylist() if values.null_count else values.to_numpy(zero_copy_only=False)
    elif hasattr(values, "isna") and not isinstance(getattr(values, "dtype", np.dtype("O")), np.dtype):
        values = values.to_numpy(object, na_value=None)
    elif hasattr(values, "has_nulls") and values.has_nulls():
        values = values.to_list()
    elif isinstance(values, np.ndarray) and type(values) is not np.ndarray and np.ma.is_masked(values):
        return [None if np.ma.getmaskarray(row).all() else row for row in values]
    if not isinstance(values, list | tuple | range):
        values = np.asarray(values)
        if values.dtype.kind not in "OSUT":
            return as_numbers(values)
        values = values.tolist()
    rows = values if type(values) is list else list(values)
    if rows and isinstance(rows[0], int | float | np.number | np.bool_) and len(set(map(type, rows))) == 1:
        with contextlib.suppress(OverflowError):  # taking the rows one by one names the culprit
            return as_numbers(np.array(rows, np.int64 if isinstance(rows[0], int) else None))
    return rows


def _strings_in_bulk(rows: list[Any], spec: StepSpec) -> Runs | None:
    """Return the runs of a list that holds one string for each row, if the spec takes them as they are."""
    is_text = isinstance(spec, Fixed | VarLen) and spec.kind == BYTES and getattr(spec, "size", 1) == 1
    if not (is_text or isinstance(spec, Image)) or not rows or type(rows[0]) not in (bytes, str):
        return None
    types = set(map(type, rows))
    if types == {str} and is_text:
        with contextlib.suppress(UnicodeEncodeError):  # taking the rows one by one names the culprit
            return string_runs(ONE_STRING, None, list(map(str.encode, rows)))
    is_bytes = types == {bytes} and spec.dtype != "str"
    return string_runs(ONE_STRING, None, rows) if is_bytes else None


def flatten(column: Column | list[Any], spec: Spec) -> Runs:
    if (
        isinstance(column, list)
        and not isinstance(spec, Sequence)
        and (runs := _strings_in_bulk(column, spec))
    ):
        return runs
    if isinstance(column, list) or not _fits_in_bulk(column, spec):
        return _row_by_row(column, spec)
    values: Any = column.values if isinstance(column, Ragged) else column
    rows = None
    if isinstance(column, Ragged):
        counts, inner = column.lengths, getattr(values, "shape", (0,))[1:]
        if column.missing.any():
            rows = (~column.missing).nonzero()[0]
            counts = counts.take(rows)
    elif isinstance(spec, Sequence):
        counts, inner = np.full(len(column), column.shape[1]), column.shape[2:]
        values = values.reshape((len(column) * column.shape[1], *inner))
    else:
        counts, inner = np.full(len(column), math.prod(column.shape[1:])), ()
    try:
        if isinstance(spec, Sequence):
            return Runs(STEPS, rows, *join_steps(_within(counts, flatten, values, spec.spec), counts))
        if not isinstance(column, Ragged):
            if isinstance(values, BytesColumn) and isinstance(spec, Raw | Image):
                return _stored_already(values, spec)
            check_shape(column.shape[1:], spec)
        elif not isinstance(spec, VarLen):
            _check_each(counts, lambda count: check_shape((count, *inner), spec))
        return _plain_runs(rows, counts * math.prod(inner) if inner else counts, values, spec)
    except Misfit as misfit:
        raise Misfit(misfit.cause, misfit.index if rows is None else rows[misfit.index]) from None


def _fits_in_bulk(column: Column, spec: Spec) -> bool:
    values = column.values if isinstance(column, Ragged) else column
    if isinstance(values, np.ndarray) and (type(values) is not np.ndarray or values.dtype.kind in "OSUT"):
        return False
    if isinstance(column, Ragged) and column.shapes is not None:
        return False
    if isinstance(spec, Sequence):
        return isinstance(column, Ragged) or len(column.shape) > 1
    if isinstance(values, BytesColumn):
        if isinstance(spec, Raw | Image):
            return values is column and len(values.shape) == 1 and not values.text
        return isinstance(spec, Fixed | VarLen) and spec.kind == BYTES
    if isinstance(values, Ragged) or isinstance(spec, Image) or spec.dtype in TEXT_DTYPES:
        return False
    return values is column or not isinstance(spec, Tensor)


def _row_by_row(column: Any, spec: Spec) -> Runs:
    take, cells = taker_for(spec), {}
    for row, value in enumerate(column):
        if value is not None:
            try:
                cells[row] = take(value)
            except Misfit as misfit:
                raise Misfit(misfit.cause, row) from None
    return cells_as_runs(spec.kind, cells, list(cells.values()), len(column))


def _within(counts: Array, function: Any, *arguments: Any) -> Any:
    """Call a function of flat items, and blame a misfit on the run that holds the item."""
    try:
        return function(*arguments)
    except Misfit as misfit:
        raise Misfit(
            misfit.cause, min(run_holding(offsets_of(counts), misfit.index), len(counts) - 1)
        ) from None


def _check_each(sizes: Array, check: Any) -> None:
    distinct, firsts = np.unique(sizes, return_index=True)
    for first, size in sorted(zip(firsts.tolist(), distinct.tolist())):
        try:
            check(size)
        except Misfit as misfit:
            raise Misfit(misfit.cause, first) from None


def _stored_already(values: BytesColumn, spec: Raw | Image) -> Runs:
    lengths = values.offsets[1:] - values.offsets[:-1]
    if isinstance(spec, Raw):
        _check_each(lengths, lambda size: check_raw_size(size, spec))
    return Runs(ONE_STRING, None, lengths, values.data)


def _plain_runs(rows: Array | None, counts: Array, values: Array | BytesColumn, spec: StepSpec) -> Runs:
    if isinstance(values, BytesColumn):
        if spec.dtype == "str" and not values.text:
            _within(counts, to_text, values)
        offsets = values.offsets
        if len(offsets) == len(counts) + 1 and counts.all():
            return Runs(ONE_STRING, rows, offsets[1:] - offsets[:-1], values.data)
        return Runs(BYTES, rows, *join_strings(values.data, offsets, counts))
    numbers = np.ascontiguousarray(_within(counts, stored_numbers, values, spec)).reshape(-1)
    if spec.kind != BYTES:
        return Runs(spec.kind, rows, counts, numbers)
    lengths, data = counts * numpy_dtype(spec.dtype).itemsize, numbers.view(np.uint8)
    if isinstance(spec, Tensor) and len(counts):
        header = np.frombuffer(tensor_header(spec.dtype, values.shape[1:]), np.uint8)
        data = np.hstack([np.tile(header, (len(counts), 1)), data.reshape(len(counts), lengths[0])]).reshape(
            -1
        )
        lengths += len(header)
    return Runs(ONE_STRING, rows, lengths, data)
