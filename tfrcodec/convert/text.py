"""Read and write text files, plain or gzipped, in chunks of whole lines."""

from __future__ import annotations

import codecs
import gzip
import io
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tfrcodec.convert.inputs import open_inflated
from tfrcodec.errors import TFRecordError
from tfrcodec.storage import Destination, File, StorageOptions, atomic_file, display_name

CHUNK_SIZE = 2**21
MAX_ROW_SIZE = 2**28  # characters in one line, or in one quoted cell


class Lines:
    """The text of a file. `line` is the number of the next line to be read."""

    def __init__(self, stream: io.TextIOWrapper, name: str) -> None:
        self._stream = stream
        self.name = name
        self.line = 1

    def read(self, size: int) -> str:
        """Return `size` characters and the rest of their last line, or nothing at the end."""
        try:
            text, rest = self._stream.read(size), self._stream.readline(MAX_ROW_SIZE)
        except UnicodeDecodeError as error:
            line = self.line + error.object.count(b"\n", 0, error.start)
            raise TFRecordError(
                f"near line {line:,}, the byte {error.object[error.start]:#04x} is not {error.encoding}. "
                'Save the file as UTF-8, or say what it is, such as encoding="cp1252" or encoding="utf-16".',
                self.name,
            ) from None
        text += rest
        self.line += count_lines(text)
        if len(rest) == MAX_ROW_SIZE:
            raise TFRecordError(
                f"line {self.line:,} is past the limit of {MAX_ROW_SIZE:,} characters.", self.name
            )
        return text


def count_lines(text: str) -> int:
    return text.count("\n") or text.count("\r")


@contextmanager
def open_lines(file: File, encoding: str) -> Iterator[Lines]:
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        "".encode(encoding)
    except LookupError:
        raise ValueError(f'there is no text encoding {encoding!r}. Use one such as "cp1252".') from None
    with open_inflated(file) as binary:
        text = io.TextIOWrapper(binary, "utf-8-sig" if is_utf8 else encoding, newline="")
        yield Lines(text, file.name)
        text.detach()


def write_lines(path: Destination, pieces: Iterable[tuple[int, Any]], storage_options: StorageOptions) -> int:
    """Write each piece's bytes, gzipped if the name ends in .gz, and return the sum of their row counts."""
    rows = 0
    with ExitStack() as stack:
        file: Any = stack.enter_context(atomic_file(path, storage_options))
        if display_name(path).lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        for size, content in pieces:
            file.write(content)
            rows += size
    return rows
