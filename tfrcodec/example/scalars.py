"""Take all the scalars of a row in a few C calls, where a Python step for each would be the whole cost."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from tfrcodec.example.casts import SAFE_FLOAT
from tfrcodec.example.cells import ITEM_DTYPES
from tfrcodec.example.runs import Runs, string_runs
from tfrcodec.example.short_cuts import short_cuts, take_float
from tfrcodec.example.specs import Fixed, Spec, VarLen
from tfrcodec.example.wire import BYTES, FIELD_1, FLOAT, INT64, ONE_STRING, field

_FLOAT_TYPES = {float, int, np.float64, np.float32, np.float16}


def is_scalar(value: Any, spec: Spec | None) -> bool:
    return (
        isinstance(spec, Fixed | VarLen)
        and spec.dtype in ("int64", "float32", "float64", "bytes", "str")
        and isinstance(value, int | float | bytes | str | np.number)
        and type(value) in short_cuts(spec)
    )


class Scalars:
    """The values of some features that every row so far has, as one number or one string."""

    def __init__(self, row: Mapping[str, Any], specs: Mapping[str, Spec]) -> None:
        def names(kind: int, text: bool = False) -> list[str]:
            return [
                name
                for name, spec in specs.items()
                if spec.kind == kind and isinstance(row[name], str) == text
            ]

        self._numbers = {INT64: names(INT64), FLOAT: names(FLOAT)}
        self._string_names = names(BYTES) + names(BYTES, text=True)
        self._pack = struct.Struct(f"<{len(self._numbers[INT64])}q{len(self._numbers[FLOAT])}f").pack
        self._get = _getter([*self._numbers[INT64], *self._numbers[FLOAT]])
        self._floats = slice(len(self._numbers[INT64]), None)
        self._get_bytes = _getter(names(BYTES))
        self._get_text = _getter(names(BYTES, text=True)) if names(BYTES, text=True) else None
        self._string_types = [bytes] * len(self._string_names)
        self._packed: list[bytes] = []
        self._strings: list[bytes] = []

    def add(self, row: Mapping[str, Any]) -> int:
        """Take a row's scalars and return their size. In any doubt, raise and take nothing."""
        numbers = self._get(row)
        packed = self._pack(*numbers)
        floats = numbers[self._floats]
        if not _FLOAT_TYPES.issuperset(map(type, floats)):  # struct would take anything with __float__
            raise TypeError
        if not math.hypot(*floats) < SAFE_FLOAT:
            for number in floats:
                take_float(number)
        size = len(packed)
        if self._string_names:
            strings = self._get_bytes(row)
            if self._get_text:
                strings += tuple(map(str.encode, self._get_text(row)))
            if list(map(type, strings)) != self._string_types:
                raise TypeError
            size += sum(map(len, strings))
            self._strings += strings
        self._packed.append(packed)
        return size

    def runs(self, size: int) -> Iterator[tuple[str, Runs]]:
        """Yield the features of the first `size` rows."""
        ones = np.ones(size, np.int64)
        layout = [(str(kind), ITEM_DTYPES[kind], (len(names),)) for kind, names in self._numbers.items()]
        if any(self._numbers.values()):
            table = np.frombuffer(b"".join(self._packed), layout, size)
            for kind, names in self._numbers.items():
                for name, values in zip(names, table[str(kind)].T.copy()):
                    yield name, Runs(kind, None, ones, values)
        for name, strings in self._each_string_column(size):
            yield (
                name,
                string_runs(ONE_STRING, None, strings),
            )

    def cells(self, size: int) -> Iterator[tuple[str, list[bytes]]]:
        """Yield the same as one cell for each row."""
        for name, runs in self.runs(size):
            if runs.kind != ONE_STRING:
                yield name, runs.values.view(f"V{runs.values.itemsize}").tolist()
        for name, strings in self._each_string_column(size):
            yield name, [field(FIELD_1, string) for string in strings]

    def _each_string_column(self, size: int) -> Iterator[tuple[str, list[bytes]]]:
        width = len(self._string_names)
        for index, name in enumerate(self._string_names):
            yield name, self._strings[index : size * width : width]


def _getter(names: list[str]) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
    """Like `itemgetter`, but giving a tuple for any number of names."""
    return (
        itemgetter(*names) if len(names) > 1 else (lambda row: (row[names[0]],)) if names else lambda row: ()
    )
