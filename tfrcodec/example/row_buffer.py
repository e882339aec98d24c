"""Take rows one at a time, and encode many of them at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.cells import cells_as_runs, take_cell
from tfrcodec.example.encoder import Encoder, block_bytes, encode_block
from tfrcodec.example.inputs import FLOATS, INTS, NO_STEPS, empty_spec, natural_spec
from tfrcodec.example.kinds import widen
from tfrcodec.example.rows import rows_of
from tfrcodec.example.scalars import Scalars, is_scalar
from tfrcodec.example.short_cuts import SHORT_CUT_ERRORS, Taker
from tfrcodec.example.specs import Sequence, Spec
from tfrcodec.example.takers import taker_for, takers_by_type
from tfrcodec.example.wire import BYTES
from tfrcodec.framing.block import Block

_CELL_BYTES = 20  # about what a cell takes in a block beside its content
_FEWEST_SCALARS = 4
_MOST_CELLS = 2**22  # rows times keys, which laying out spells in full
_OPEN_KIND_BYTES = 2**25  # how long a feature with only empty lists so far is waited for


class RowBuffer:
    """The cells of the rows since the last block, by feature and then by row."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._irregular: set[str] = set()  # features that some row of the last block lacked, or had as a list
        self._start()

    def _start(self) -> None:
        self.size = 0
        self._bytes = self._limit = 0
        self._lanes: dict[str, tuple[dict[type, Taker], dict[int, bytes]]] = {}
        self._specs: dict[str, Spec | None] = {}
        self._guesses: dict[str, Spec] = {}  # for the specs that are None
        self._scalars: Scalars | None = None
        self._others: list[str] = []

    def add(self, row: Mapping[str, Any]) -> bool:
        """Take a row, and tell whether it is time for a block. A row that is refused changes nothing."""
        index, lanes, scalars = self.size, self._lanes, self._scalars
        try:
            if scalars is None:
                size = 0
                items: Iterable[tuple[str, Any]] = row.items()
            elif type(row) is dict and len(row) == len(lanes):
                size = scalars.add(row)
                items = [(name, row[name]) for name in self._others] if self._others else ()
            else:
                raise KeyError
            for name, value in items:
                if value is not None:
                    takers, cells = lanes[name]
                    cells[index] = cell = takers[type(value)](value)
                    size += len(cell)
        except BaseException as error:
            self._take_back(row)
            if not isinstance(error, Exception):
                raise
            size = -1
        if size < 0:
            size = self._add_with_care(row)
        self.size = index + 1
        self._bytes += size + _CELL_BYTES * (len(row) + 1)
        return self._bytes > self._limit and self._is_full()

    def add_all(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Block]:
        """Yield the blocks that `rows` fill. The last rows stay in the buffer."""
        for _ in filter(None, map(self.add, rows)):
            yield self.take_block()

    def add_columns(
        self, columns: Mapping[str, Any], workers: int | None, check_first: bool
    ) -> Iterator[Block]:
        """Yield the blocks for a batch. While a feature has had only empty lists, its rows wait here."""
        if self.size and not self.waits_for_a_kind():
            yield self.take_block()
        batch = self._encoder.prepare(columns)
        as_rows = batch.is_open or self.size
        if check_first and (as_rows or len(batch.chunks) > 1):
            self._encoder.check(batch)
        if not as_rows:
            yield from self._encoder.encode(batch, workers)
            return
        for name, (_, spec) in batch.columns.items():
            if isinstance(spec, Sequence):  # a row's steps would not show it
                self._encoder.kinds.settle(name, spec)
        yield from self.add_all(
            rows_of({name: column for name, (column, _) in batch.columns.items()}, batch.size)
        )

    def waits_for_a_kind(self) -> bool:
        return None in self._specs.values()

    def take_block(self) -> Block:
        encoder = self._encoder
        features = dict(self._scalars.runs(self.size)) if self._scalars else {}
        self._irregular = set()
        for name, (_, cells) in self._lanes.items():
            spec = self._specs[name] or self._guesses[name]
            encoder.kinds.settle(name, spec)
            if name not in features:
                runs = features[name] = cells_as_runs(spec.kind, cells, list(cells.values()), self.size)
                if runs.rows is not None or (spec.kind != BYTES and len(runs.values) != self.size):
                    self._irregular.add(name)
        block = encode_block(self.size, features, encoder.locator(encoder.count))
        encoder.count += self.size
        self._start()
        return block

    def _take_back(self, row: Any) -> None:
        """Undo a row that was taken in part, and go on feature by feature for the rest of this block."""
        if self._scalars:
            for name, cells in self._scalars.cells(self.size):
                self._lanes[name][1].update(enumerate(cells))
            self._scalars = None
        for name in row if isinstance(row, Mapping) else ():
            if name in self._lanes:
                self._lanes[name][1].pop(self.size, None)

    def _expect_rows_like(self, row: Mapping[str, Any]) -> None:
        specs: Any = {
            n: spec for n, spec in self._specs.items() if n not in self._irregular and is_scalar(row[n], spec)
        }
        if len(specs) >= _FEWEST_SCALARS and len(row) == len(self._lanes):
            scalars = Scalars(row, specs)
            with contextlib.suppress(*SHORT_CUT_ERRORS):
                scalars.add(row)
                self._scalars, self._others = scalars, [name for name in row if name not in specs]

    def _is_full(self) -> bool:
        wanted = _OPEN_KIND_BYTES if self.waits_for_a_kind() else block_bytes(self._bytes // self.size)
        self._limit = min(wanted, self._bytes + self._bytes // 4)
        return self._bytes >= wanted or self.size * len(self._lanes) > _MOST_CELLS

    def _add_with_care(self, row: Mapping[str, Any]) -> int:
        """Take a row with a new feature, a rare type or a fault, and return its size."""
        if not isinstance(row, Mapping):
            raise TypeError(
                f"a row is a dict from feature name to value, not a {type(row).__name__}. "
                "For payloads that are encoded already, use Writer.write_record."
            )
        taken = []
        for name, value in row.items():
            try:
                if value is None:
                    self._encoder.kinds.spec(name)
                else:
                    taken.append((name, *self._take(name, value)))
            except Misfit as misfit:
                place = self._encoder.locator(self._encoder.count)(self.size)
                raise SchemaError(misfit.cause, *place, feature=name) from None
        for name, spec, cells, cell in taken:
            cells[self.size] = cell
            self._specs[name] = spec
            if spec is None:
                self._guesses.setdefault(name, empty_spec(row[name]))
            self._lanes[name] = (
                _EMPTY_ONLY if spec is None or spec is NO_STEPS else takers_by_type(spec),
                cells,
            )
        if not self.size:
            self._expect_rows_like(row)
        return sum(len(cell) for *_, cell in taken)

    def _take(self, name: str, value: Any) -> tuple[Spec | None, dict[int, bytes], bytes]:
        """Return the feature's spec and earlier cells as they must be with this value, and its cell."""
        cells = self._lanes[name][1] if name in self._lanes else {}
        spec = self._encoder.kinds.spec(name)
        if spec is None:
            spec = before = self._specs.get(name)
            if before in (None, INTS, NO_STEPS):
                spec = widen(before, natural_spec(value))
            if (before, spec) == (INTS, FLOATS):
                cells = {row: take_cell(FLOATS, np.frombuffer(cell, np.int64)) for row, cell in cells.items()}
        return spec, cells, b"" if spec is None else taker_for(spec)(value)


def _take_empty(value: list[Any]) -> bytes:
    if value:
        raise ValueError
    return b""


_EMPTY_ONLY: dict[type, Taker] = {list: _take_empty}
