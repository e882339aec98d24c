"""Gather what cells say about their column, and choose its type."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tfrcodec.arrow.importing import bytes_of
from tfrcodec.convert.csv_cells import READINGS
from tfrcodec.convert.csv_layout import Layout
from tfrcodec.errors import SchemaError
from tfrcodec.example.specs import TEXT_DTYPES

TEXT = "text"

# A number with a currency, a per cent sign, brackets or other digits, or a spreadsheet's error.
_DRESSED = r"^[\s\pZ(+\-\p{Sc}]*(?:[1-9]|0[.,]|[^\PN0-9])[\pN.,．]*[\s\pZ)%\-\p{Sc}]*$|^#[A-Z/0]+[!?]$"


@dataclass(frozen=True)
class Evidence:
    layout: Layout
    types: dict[str, pa.DataType]  # of each reading that all cells allow
    has_text: bool = False  # some cell is not empty
    marked: str | None = None  # a number with a point or a comma in it
    misfit: str | None = None  # a cell that is no number, among numbers

    def merged(self, later: Evidence) -> Evidence:
        types = {}
        for reading in self.types.keys() & later.types.keys():
            if (wider := _wider(self.types[reading], later.types[reading])) is not None:
                types[reading] = wider
        misfit = self.misfit or (later.misfit if self.has_numbers or not self.has_text else None)
        layout = later.layout if later.marked and not self.marked else self.layout
        return Evidence(layout, types, self.has_text or later.has_text, self.marked or later.marked, misfit)

    @property
    def has_numbers(self) -> bool:
        return any(self.types.get(mark, pa.null()) != pa.null() for mark in ".,")

    @property
    def proven_mark(self) -> str | None:
        """The decimal mark, if only one reads the cells, and reads decimals."""
        marks = [mark for mark in ".," if mark in self.types]
        if len(marks) != 1 or not self.marked:
            return None
        if self.types[marks[0]] != pa.float64() and marks[0] not in self.marked:
            return None
        # Where commas also part the cells, "1,5" is as likely to be a list.
        return None if marks == [","] and self.layout.delimiter == "," else marks[0]


class Choice(NamedTuple):
    reading: str
    type: pa.DataType


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    if first == second:
        return first
    try:
        both = [pa.schema([("", first)]), pa.schema([("", second)])]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowTypeError:
        return None


def examine(
    cells: pa.Array, layout: Layout, readings: list[str], declared: str | None
) -> tuple[Evidence, dict[str, pa.Array]]:
    """Return the evidence in `cells`, and their values under each of `readings` that they allow."""
    values: dict[str, Any] = {}
    data = bytes_of(cells).data
    has_mark = bool(readings) and bool(((data | 2) == ord(".")).any())  # a point or a comma
    for reading in readings:
        if reading == "," and "." in values and not has_mark:
            values[reading] = values["."]
        elif reading == layout.delimiter and values.get(".") is not None and ord(",") not in data:
            continue  # between commas, 1.234 is no thousand
        else:
            values[reading] = READINGS[reading](cells, declared=declared)
    values = {reading: array for reading, array in values.items() if array is not None}
    evidence = Evidence(layout, {reading: array.type for reading, array in values.items()}, len(data) > 0)
    if has_mark and evidence.has_numbers:
        evidence = replace(evidence, marked=_first(cells[:16], "[.,]") or _first(cells, "[.,]"))
    if readings and not values:
        evidence = replace(evidence, misfit=_misfit(cells, readings, declared))
    return evidence, values


def _first(cells: pa.Array, pattern: str) -> str | None:
    matches = pc.indices_nonzero(pc.match_substring_regex(cells, pattern))
    return cells[matches[0].as_py()].as_py() if len(matches) else None


def _misfit(cells: pa.Array, readings: list[str], declared: str | None) -> str | None:
    """Return the cell at which the last reading fails, unless the column starts with plain words."""
    fitting, failing = 0, len(cells)
    while failing - fitting > 1:
        middle = min(2 * fitting + 1, (fitting + failing) // 2)
        if any(READINGS[reading](cells[:middle], declared=declared) is not None for reading in readings):
            fitting = middle
        else:
            failing = middle
    is_remarkable = (
        declared or _first(cells[:fitting], r"\d") or _first(cells[fitting : fitting + 1], _DRESSED)
    )
    return cells[fitting].as_py() if is_remarkable else None


def choose(name: str, evidence: Evidence, file_mark: str | None, declared: str | None) -> Choice:
    """`file_mark` is the decimal mark that the user gave or that other columns prove."""
    types = {reading: kind for reading, kind in evidence.types.items() if kind != pa.null()}
    if not types:
        if declared in TEXT_DTYPES:
            return Choice(TEXT, pa.large_string())
        if evidence.types and (declared or not evidence.has_text):
            return Choice(min(evidence.types), pa.null())
        if declared:
            cell = "its cells are" if evidence.misfit is None else f"the cell {evidence.misfit!r} is"
            raise SchemaError(
                f"{cell} not {declared}. Correct it, or declare the column as str.",
                evidence.layout.path,
                feature=name,
            )
        if evidence.misfit == name:
            raise SchemaError(
                "the header comes again among the rows. Remove it or, if files were joined, convert them as "
                "several sources. If it is a value, declare the column as str.",
                evidence.layout.path,
                feature=name,
            )
        return Choice(TEXT, pa.large_string())
    if not evidence.has_numbers or not evidence.marked:
        return Choice(*min(types.items()))
    mark = evidence.proven_mark or file_mark
    expects_points = evidence.layout.delimiter != ";" or evidence.layout.is_export
    if mark is None and expects_points and types.get(".") == pa.float64():
        mark = "."
    if mark not in types:
        raise SchemaError(
            f"the cell {evidence.marked!r} is ambiguous: its mark may start decimals, or group "
            'thousands, or be text. Say decimal="." or decimal=",", or declare the column as str.',
            evidence.layout.path,
            feature=name,
        )
    return Choice(mark, types[mark])
