"""Choose how to take the values of a feature or a feature list as cells."""

from __future__ import annotations

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.cells import cell_content, take_cell
from tfrcodec.example.columns import BytesColumn, Ragged
from tfrcodec.example.inputs import (
    STRING_TYPES,
    check_shape,
)
from tfrcodec.example.short_cuts import SHORT_CUT_ERRORS, Taker, short_cuts
from tfrcodec.example.specs import Sequence, Spec, StepSpec, VarLen
from tfrcodec.example.wire import (
    BYTES,
    FIELD_1,
    FLOAT,
    INT64,
    feature_header,
    field_header,
)


@lru_cache(maxsize=1024)
def taker_for(spec: Spec) -> Taker:
    """Return the function that takes any value for `spec`, or raises `Misfit`."""
    takers = takers_by_type(spec)
    general = partial(_take_steps, spec.spec) if isinstance(spec, Sequence) else partial(take_cell, spec)

    def take(value: Any) -> bytes:
        try:
            return takers[type(value)](value)
        except SHORT_CUT_ERRORS:
            return general(value)

    return take


def takers_by_type(spec: Spec) -> dict[type, Taker]:
    """Return takers for the commonest types of value. If one raises, ask `taker_for`."""
    if isinstance(spec, Sequence):
        return dict.fromkeys([list, tuple, np.ndarray, Ragged], partial(_take_steps, spec.spec))
    return short_cuts(spec)


def _take_steps(spec: StepSpec, steps: Any) -> bytes:
    if isinstance(steps, STRING_TYPES) or not (
        isinstance(steps, list | tuple | range | Ragged | BytesColumn) or np.ndim(steps)
    ):
        raise Misfit(f"a feature list needs a list of steps, not a {type(steps).__name__}.")
    kind = spec.kind
    if type(steps) is np.ndarray and steps.size and kind != BYTES and steps.dtype != object:
        check_shape(steps.shape[1:], spec)
        whole = _flat_taker(spec.dtype)(steps)
        whole = cell_content(kind, whole) if kind == FLOAT else whole
        width = len(whole) // len(steps)
        cells = np.frombuffer(whole, f"V{width}").tolist()
        if kind == FLOAT:
            header = feature_header(FIELD_1, FLOAT, width)
            return header + header.join(cells)
        return b"".join(map(_short_int_step if width <= 16 else _int_step, cells))
    parts = []
    take = taker_for(spec)
    for index, step in enumerate(steps):
        if step is None:
            parts.append(field_header(FIELD_1, 0))
            continue
        try:
            content = cell_content(kind, take(step))
        except Misfit as misfit:
            raise Misfit(f"step {index}: {misfit.cause}") from None
        parts += feature_header(FIELD_1, kind, len(content)), content
    return b"".join(parts)


@cache
def _flat_taker(dtype: str) -> Taker:
    return taker_for(VarLen(dtype))


@lru_cache(maxsize=2**15)
def _short_int_step(cell: bytes) -> bytes:
    return _int_step(cell)


def _int_step(cell: bytes) -> bytes:
    content = cell_content(INT64, cell)
    return feature_header(FIELD_1, INT64, len(content)) + content
