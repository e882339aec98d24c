"""What commands print. Text from a file passes through `safe`, so that it cannot steer the terminal."""

from __future__ import annotations

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tfrcodec.wording import printable

if TYPE_CHECKING:
    from tfrcodec.storage import File

safe = printable

_SECONDS_BEFORE_A_BAR = 0.5


def note(message: str) -> None:
    """Print a line for the person, not for the next program in the pipe."""
    if sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(message, sys.stderr)  # above any progress bar
    else:
        print(message, file=sys.stderr)


def print_json(value: Any, *, indent: int | None = 2) -> None:
    """Print strict JSON, all in ASCII."""
    print(json.dumps(value, indent=indent, allow_nan=False))


def print_table(rows: Iterable[Sequence[Any]], align: str = "", indent: str = "") -> None:
    """Print the cells, made safe, in columns. `align` has a `<` or `>` for each column."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells)]
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths)]
        sides = align.ljust(len(row), "<")
        padded = [gap + cell if side == ">" else cell + gap for cell, gap, side in zip(row, gaps, sides)]
        print((indent + "  ".join(padded)).rstrip())


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


@contextmanager
def progress_bar(
    total: int | None = None, unit: str = "B", label: str = ""
) -> Iterator[Callable[[int], Any]]:
    """Give a function that advances a bar, which is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(
        desc=label, total=total, unit=unit, unit_scale=True, leave=False, delay=_SECONDS_BEFORE_A_BAR
    ) as bar:
        yield bar.update


@contextmanager
def progress(files: Sequence[File], passes: int = 1, label: str = "") -> Iterator[list[File]]:
    """Give `files` back such that reading them, `passes` times over, fills a progress bar."""
    if not sys.stderr.isatty():
        yield list(files)
        return
    sizes = [file.size for file in files if file.size is not None]
    with progress_bar(passes * sum(sizes) if len(sizes) == len(files) else None, label=label) as advance:
        yield [file.watched(advance) for file in files]
