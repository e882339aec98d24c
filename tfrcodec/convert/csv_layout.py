"""Find the delimiter and the header of a CSV file, and cut it into chunks that Arrow can parse alone."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from tfrcodec.convert.csv_cells import MISSING_MARKS, NUMBER
from tfrcodec.convert.csv_guard import unguard_name
from tfrcodec.convert.text import CHUNK_SIZE, MAX_ROW_SIZE, Lines, count_lines
from tfrcodec.errors import TFRecordError

_DELIMITERS = "\t;|,"  # where two fit, commas are the likeliest to be content
_SAMPLE_ROWS = 100
_LONG_RUN = re.compile(r'([^\t;|,"\r\n]{999})[^\t;|,"\r\n]+')
_ALL_QUOTED = re.compile(r'(?:(?:"[^"]*+")++[\t;|,]?)++\r?\n')
_TOTAL = r"(?:Grand |GRAND )?(?:(?i:totals?)|Sum|SUM|Summe|Gesamt):?"


@dataclass(frozen=True)
class Dialect:
    """What the user says about a file. None means that it is found out."""

    names: Sequence[str] | None = None
    header: bool | None = None
    delimiter: str | None = None
    skip_rows: int | None = None
    keep_total: bool | None = None


@dataclass(frozen=True)
class Layout:
    path: str
    delimiter: str
    names: list[str]  # one for each cell of a row; empty where the header has none
    is_padded: bool  # spaces around the delimiters
    is_export: bool  # the header is as `to_csv` writes it, though R and others quote every name too
    title: str  # the text above the header


class Chunk(NamedTuple):
    layout: Layout
    text: str
    line: int  # of its start


class _Row(NamedTuple):
    cells: list[str]
    start: int  # in lines
    end: int
    filled: list[str]  # the cells that are not blank, stripped


def chunks_of(lines: Lines, dialect: Dialect) -> Iterator[Chunk]:
    for _ in range(dialect.skip_rows or 0):
        if not lines.read(0):
            break
    line, text = lines.line, lines.read(CHUNK_SIZE)
    layout, above = _find_layout(text, lines.name, dialect)
    line, text = line + count_lines(text[:above]), text[above:] or lines.read(CHUNK_SIZE)
    chunk = _closed(Chunk(layout, text, line), lines)
    size = CHUNK_SIZE * min(16, 1 + len(layout.names) // 400)  # each column of a chunk has a fixed cost
    while (following := Chunk(layout, line=lines.line, text=lines.read(size))).text:
        if not following.text.isspace():
            yield chunk
            chunk = _closed(following, lines)
    yield chunk if dialect.keep_total else _without_total(chunk, dialect)


def _without_total(last: Chunk, dialect: Dialect) -> Chunk:
    """A last row of "Total" and numbers is no record, unless the user says so."""
    text = last.text.rstrip(f"\r\n {last.layout.delimiter}")
    start = max(text.rfind("\n"), text.rfind("\r")) + 1
    rows = _sample_rows([text[start:]], last.layout.delimiter)
    label, *sums = rows[0].filled if rows else [""]
    if not (re.fullmatch(_TOTAL, label) and sums and all(map(_is_number, sums))):
        return last
    if last.layout.is_export and not text.endswith('"'):  # `to_csv` never quotes a number
        return last
    if dialect.keep_total is None:
        raise TFRecordError(
            f"line {last.line + count_lines(text[:start]):,} looks like a row of totals: "
            f"{text[start:][:80]!r}. Say keep_total=False to leave it out, or keep_total=True to keep it.",
            last.layout.path,
        )
    return last._replace(text=text[:start])


@cache
def _sound_quoting(delimiter: str) -> re.Pattern[str]:
    """Matches as far as each quote either encloses a whole cell, or lies inside an unquoted one."""
    edge = re.escape(delimiter) + r"\r\n"
    return re.compile(
        rf'[^"]*+(?:(?:(?<![^{edge}])(?:"[^"]*+")++(?= *+(?![^{edge}]))|(?<=[^{edge}])")[^"]*+)*+'
    )


def _closed(chunk: Chunk, lines: Lines) -> Chunk:
    """Read on until the chunk ends outside quotes. Arrow lets a stray quote swallow rows in silence."""
    text, position = chunk.text, chunk.text.find('"')
    while position >= 0:
        match = _sound_quoting(chunk.layout.delimiter).match(text, position)
        assert match
        if (position := match.end()) == len(text):
            break
        is_open = re.compile(r'"(?:[^"]++|"")*+\Z').match(text, position)
        more = lines.read(len(text) - position) if is_open and len(text) < MAX_ROW_SIZE else ""
        if not more:
            raise TFRecordError(
                f"line {chunk.line + count_lines(text[:position]):,}: the quote that opens "
                f"{text[position : position + 30]!r} is not closed at the end of its cell. Put the "
                "whole cell in quotes, and write each quote inside it twice.",
                lines.name,
            )
        text += more
    return chunk._replace(text=text)


def _sample_rows(lines: list[str], delimiter: str) -> list[_Row]:
    """Return the first rows that are not blank."""
    # The csv module limits a cell's size, and the layout shows in far less.
    reader = csv.reader(
        (line if len(line) < 2**16 else _LONG_RUN.sub(r"\1", line) for line in lines), delimiter=delimiter
    )
    rows, start = [], 0
    try:
        for cells in reader:
            if (row := _Row(cells, start, reader.line_num, [*filter(None, map(str.strip, cells))])).filled:
                rows.append(row)
            if len(rows) == _SAMPLE_ROWS:
                break
            start = reader.line_num
    except csv.Error:
        pass
    return rows


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """Return how many rows have the commonest number of cells, and that number."""
    return max(
        ((count, width) for width, count in Counter(len(row.cells) for row in rows).items()), default=(0, 1)
    )


def _choose_delimiter(lines: list[str]) -> tuple[str, list[_Row]]:
    sample = "".join(lines[:_SAMPLE_ROWS])
    splits = {mark: _sample_rows(lines, mark) for mark in _DELIMITERS if mark in sample or mark == ","}

    def fit(delimiter: str) -> float:
        count, width = _usual_width(splits[delimiter])
        return count / len(splits[delimiter]) if width > 1 else 0.01 * (delimiter == ",")

    best = max(splits, key=fit)
    return best, splits[best]


def _find_layout(text: str, path: str, dialect: Dialect) -> tuple[Layout, int]:
    """Return the layout, and how many characters come before the first row of values."""
    lines = list(islice(io.StringIO(text, newline=""), 100 * _SAMPLE_ROWS))
    if "\0" in "".join(lines[:1]):
        raise TFRecordError('this is not UTF-8 CSV: its first line holds NULs. Try encoding="utf-16".', path)
    if dialect.delimiter:
        delimiter, rows = dialect.delimiter, _sample_rows(lines, dialect.delimiter)
    else:
        delimiter, rows = _choose_delimiter(lines)
    if not rows:
        if dialect.names is None:
            raise TFRecordError("the file has no header and no rows.", path)
        return Layout(path, delimiter, list(dialect.names), False, False, ""), 0

    titles = 0 if dialect.skip_rows is not None else _count_titles(rows, lines, dialect)
    title = " ".join(rows[0].filled) if titles else ""
    first, *body = rows[titles:]
    is_export = bool(_ALL_QUOTED.fullmatch("".join(lines[first.start : first.end])))
    names = [unguard_name(cell) if is_export else _header_name(cell) for cell in first.cells]
    has_header = dialect.header
    if has_header is None:
        has_header = dialect.names is None or names == list(dialect.names)
        if dialect.names is None:
            if titles:
                _refuse_doubtful_title(rows[titles - 1], first, body, path)
            _refuse_values_as_names(first, path)
    if dialect.skip_rows is None and not is_export:
        _refuse_second_header(body if has_header else [first, *body], path)
    if dialect.names is not None:
        names = list(dialect.names)
    elif not has_header:
        names = [f"column{number}" for number in range(1, len(names) + 1)]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise TFRecordError(
            f"two columns have the name {twice[0]!r}. Rename one, or give names= and header=True.",
            path,
        )
    padded = [cell != cell.strip() for cell in first.cells[1:] if cell.strip()]
    is_padded = has_header and not is_export and 2 * sum(padded) > len(padded)
    above = sum(map(len, lines[: first.end if has_header else first.start]))
    return Layout(path, delimiter, names, is_padded, is_export, title), above


def _count_titles(rows: list[_Row], lines: list[str], dialect: Dialect) -> int:
    """Return how many of the first rows are a title or a comment, and no part of the table."""
    width = len(dialect.names) if dialect.names else _usual_width(rows)[1]
    is_table = any(len(row.filled) > 1 for row in rows)
    for number, (row, following) in enumerate(pairwise(rows)):
        stands_alone = is_table and row.filled == [row.cells[0].strip()]
        if len(row.cells) == width:
            # Without a header, such a row is one with missing values.
            is_title = stands_alone and dialect.names is None and dialect.header is not False
        else:
            is_title = stands_alone or following.start > row.end or lines[row.start].startswith(("#", "sep="))
        if not is_title:
            return number
    return len(rows) - 1


def _header_name(cell: str) -> str:
    return cell.strip().strip('"') if cell.startswith(" ") else cell.strip()


def _refuse_doubtful_title(title: _Row, header: _Row, body: list[_Row], path: str) -> None:
    """Only a gap below it, or numbers in the table, tell a title from the header of one column of text."""
    has_numbers = any(_is_number(cell) for row in body for cell in row.filled)
    if not (has_numbers or header.start > title.end or title.cells[0].startswith(("#", "sep="))):
        raise TFRecordError(
            f"line {title.end}, {title.filled[0]!r:.40}, may be a title or the header. For a title, say "
            f'skip_rows={header.start}. For a single column, say skip_rows=0 and delimiter="|".',
            path,
        )


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell.strip()))


def _refuse_values_as_names(header: _Row, path: str) -> None:
    numbers = [cell for cell in header.filled if _is_number(cell)]
    if numbers:
        raise TFRecordError(
            f"line {header.end} holds the number {numbers[0]!r:.40}, so it may be values and not a header. "
            "If there is no header, give the column names with names=. If this is one, say header=True.",
            path,
        )


def _refuse_second_header(rows: list[_Row], path: str) -> None:
    """A row of words above columns of numbers is a header under a title, or a row of units."""
    if len(rows) < 3 or any(_is_number(cell) for cell in rows[0].cells):
        return
    words = []
    for top, *cells in zip(*(row.cells for row in rows)):
        values = [cell for cell in cells if cell.strip().lower() not in MISSING_MARKS]
        if len(values) > 1 and all(map(_is_number, values)) and top.strip().lower() not in MISSING_MARKS:
            words.append(top)
    if words := [word for word in words if not re.search(r"\d", word)]:  # with digits, it is a code
        raise TFRecordError(
            f"line {rows[0].end} has {words[0]!r:.40} above a column of numbers, so it may be units, "
            f"or the header under a title. Remove a row of units. For a header, say "
            f"skip_rows={rows[0].start}. If it holds values, say skip_rows=0.",
            path,
        )
