"""The ways to read a column of CSV cells. Each gives typed values, or None if a cell does not allow it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfrcodec.arrow.exporting import to_array
from tfrcodec.arrow.importing import bytes_of, numbers_of
from tfrcodec.example.columns import BytesColumn

# Beside numbers or booleans these mean "missing". Beside text they are text, as NA is Namibia.
MISSING_MARKS = frozenset(["", "na", "n/a", "#n/a", "null", "none", "<na>", "?", "-", "\\n"])
NUMBER = r"[+-]?[.,]?[0-9][0-9.,]*(?:[eE][+-]?[0-9]+)?"

_ZERO, _NINE, _PLUS, _POINT, _COMMA = b"09+.,"
_THIN_GAPS = "\u00a0\u202f\u2009’"


def read_numbers(cells: pa.Array, mark: str, declared: str | None) -> pa.Array | None:
    """Return int64 or float64. `mark` starts decimals. Codes are numbers only if a dtype is `declared`."""
    plain = None if mark == "," else _plain_numbers(cells, declared)
    if plain is not None:
        return plain
    if declared:
        cells = _undressed(cells, mark)
    # One cell settles it for most columns of text, and costs far less than tidying them all.
    first = (cells[0].as_py() or "").strip().lower() if len(cells) else ""
    if first not in MISSING_MARKS and not re.match(r"[+\-−]?(?:[.,]?\d|inf|nan)", first):
        return None
    if mark == ",":
        if (bytes_of(cells).data == _POINT).any():
            if len(cells) > 64 and read_numbers(cells[:64], mark, declared) is None:
                return None
            cells = _ungrouped(_tidied(cells), ",", ".")
            if (bytes_of(cells).data == _POINT).any():
                return None
        cells = _with_points(cells)
        plain = _plain_numbers(cells, declared)
        return plain if plain is not None else _plain_numbers(_ungrouped(_tidied(cells), ".", ""), declared)
    return _plain_numbers(_ungrouped(_tidied(cells), ".", ","), declared)


def _undressed(cells: pa.Array, mark: str) -> pa.Array:
    """Take off a currency sign and a fraction of zeros, and put the minus of (5) or 5- in front."""
    cells = pc.replace_substring_regex(cells, rf"(\d)[{mark}]0+$", r"\1")
    cells = pc.replace_substring_regex(cells, r"[\s\pZ]*\p{Sc}[\s\pZ]*", "", max_replacements=1)
    return pc.replace_substring_regex(cells, r"^\s*(?:\(([\d.,]+)\)|([\d.,]+)-)\s*$", r"-\1\2")


def _with_points(cells: pa.Array) -> pa.Array:
    """Swap commas for points in the text buffer, which moves no offsets."""
    validity, offsets, data = cells.buffers()
    text = np.frombuffer(data or b"", np.uint8)
    swapped = pa.py_buffer(np.where(text == _COMMA, np.uint8(_POINT), text))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def nulls_where(mask: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.nulls(len(cells), cells.type), cells) if mask.true_count else cells


def _is_among(cells: pa.Array, *words: str) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells), to_array(BytesColumn.from_list(words), cells.type))


def _tidied(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    cells = nulls_where(_is_among(cells, *MISSING_MARKS), cells)
    return pc.replace_substring(cells, "−", "-") if bytes_of(cells).data.max(initial=0) > 0x7F else cells


def _ungrouped(cells: pa.Array, mark: str, separator: str) -> pa.Array:
    """Take the separators out of thousands. Plain spaces count only with decimals, unlike a phone number."""
    start, decimals = r"^[+-]?[1-9]\d{0,2}", rf"[{mark}]\d+"
    pattern = rf"{start}(?:(?:[{separator}{_THIN_GAPS}]\d{{3}})+(?:{decimals})?|(?:[ ']\d{{3}})+{decimals})$"
    grouped = pc.match_substring_regex(cells, pattern)
    if not grouped.true_count:
        return cells
    return pc.if_else(grouped, pc.replace_substring_regex(cells, f"[{separator}{_THIN_GAPS} ']", ""), cells)


def _plain_numbers(cells: pa.Array, declared: str | None) -> pa.Array | None:
    if cells.null_count == len(cells):
        return pa.nulls(len(cells))
    text = bytes_of(cells)
    data, highest = text.data, text.data.max(initial=0)
    if not len(data) or (highest > _NINE and ((data | 0x20) == ord("x")).any()):  # Arrow reads hexadecimal
        return None
    starts = text.offsets[:-1]
    firsts, lengths = data.take(starts, mode="clip"), text.offsets[1:] - starts
    after_zero = data.take(starts[(firsts == _ZERO) & (lengths > 1)] + 1)
    if not declared and (after_zero - _ZERO < 10).any():
        return None
    if (firsts == _PLUS).any():
        if not declared and _any_match(cells, r"^\+(?:\d{7,}$|0\d)"):  # a phone number
            return None
        cells = pc.replace_substring_regex(cells, r"^\+([\d.])", r"\1")
    is_whole = highest <= _NINE and not (data == _POINT).any()
    whole = pa.uint64() if declared == "uint64" else pa.int64()
    for target in [whole] * int(is_whole) + [pa.float64()] * int(bool(declared) or not is_whole):
        try:
            cells[:8].cast(target)  # a cast goes on after a failure, slowly
            numbers = cells.cast(target)
        except pa.ArrowInvalid:
            continue
        return numbers if target == whole or _is_faithful(cells, numbers, declared) else None
    return None


def _is_faithful(cells: pa.Array, floats: pa.Array, declared: str | None) -> bool:
    """Tell that no long integer lost digits, and that nothing overflowed to infinity."""
    sizes = np.abs(numbers_of(floats))
    if not (sizes >= 2**53).any():
        return True
    if _any_match(cells.filter(pc.is_inf(floats)), r"\d"):
        return False
    return "float" in declared if declared else not _any_match(cells, r"^-?\d{16,}$")


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).true_count > 0


def read_booleans(cells: pa.Array, declared: str | None) -> pa.Array | None:
    for part in (cells[:8], cells):
        words = _tidied(part)
        if _is_among(words, "true", "false").true_count + words.null_count < len(words):
            return None
    return words.cast(pa.bool_()) if words.null_count < len(words) else pa.nulls(len(words))


def read_lists(cells: pa.Array, declared: str | None) -> pa.Array | None:
    """Read cells such as `[1, 2]`, which hold JSON."""
    if pc.starts_with(cells, "[").false_count:
        return None
    try:
        return pa.array([cell and json.loads(cell) for cell in cells.to_pylist()])
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None


READINGS: dict[str, Callable[..., pa.Array | None]] = {
    ".": partial(read_numbers, mark="."),
    ",": partial(read_numbers, mark=","),
    "boolean": read_booleans,
    "list": read_lists,
}
