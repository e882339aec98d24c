"""Find and open the files of other formats."""

from __future__ import annotations

import gzip
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from isal import igzip, isal_zlib

from tfrcodec.convert.suffixes import SUFFIXES, has_suffix_of
from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.storage import File, Source, StorageOptions, display_name, resolve
from tfrcodec.storage.files import Folder
from tfrcodec.storage.local import LocalFile
from tfrcodec.storage.locations import as_text, locate
from tfrcodec.storage.names import HIDDEN

_GZIP_MAGIC = b"\x1f\x8b\x08"


def is_folder(source: Any, storage_options: StorageOptions) -> bool:
    if (text := as_text(source)) is None:
        return False
    store, path = locate(text, storage_options)
    return isinstance(store.find(path), Folder)


def folder_entries(folder: Any, storage_options: StorageOptions) -> dict[str, Any]:
    store, path = locate(os.fspath(folder), storage_options)
    return store.entries(path)


def input_files(source: Source, format: str, storage_options: StorageOptions) -> list[File]:
    """Return the files of `source`. Of a folder, those count whose names suggest `format`."""
    if isinstance(source, list | tuple) and source:
        return [file for part in source for file in input_files(part, format, storage_options)]
    if not is_folder(source, storage_options):
        return resolve(source, None, storage_options)
    entries = sorted(folder_entries(source, storage_options).items())
    visible = [(name, entry) for name, entry in entries if not name.startswith(HIDDEN)]
    if parts := [name for name, entry in visible if "=" in name and isinstance(entry, Folder)]:
        raise TFRecordError(
            f"the folder is partitioned ({parts[0]}), and its files lack that column. In Python, give "
            'tfrcodec.write pyarrow.dataset.dataset(folder, partitioning="hive").scanner().to_reader().',
            display_name(source),
        )
    files = [entry for name, entry in visible if isinstance(entry, File) and has_suffix_of(name, format)]
    if not files:
        raise SourceNotFoundError(f"this folder holds no {SUFFIXES[format][0]} files.", display_name(source))
    is_test = {file.base_name.startswith(("test", "t10k")) for file in files}
    if len(is_test) > 1:
        raise TFRecordError(
            "this folder holds both test files and others, which should not be mixed by accident. "
            "Choose with a pattern, such as train*, data_batch_*.bin, or * for all.",
            display_name(source),
        )
    return files


@contextmanager
def rereadable(files: list[File]) -> Iterator[list[File]]:
    """Give `files` with each pipe replaced by a temporary copy."""
    if not any(file.is_stream for file in files):
        yield files
        return
    with tempfile.TemporaryDirectory(prefix="tfrcodec-") as folder:
        copies = list(files)
        for number, file in enumerate(files):
            if file.is_stream:
                with file.open() as stream, open(path := os.path.join(folder, str(number)), "wb") as copy:
                    shutil.copyfileobj(stream, copy)
                copies[number] = LocalFile(file.name, path, os.path.getsize(path))
        yield copies


@contextmanager
def open_buffered(file: File) -> Iterator[Any]:
    """Give a seekable file whose reads are short only at the end."""
    with file.open() as raw:
        buffered = io.BufferedReader(raw)  # type: ignore[type-var]
        try:
            yield buffered
        finally:
            if not buffered.closed:
                buffered.detach()


@contextmanager
def open_inflated(file: File) -> Iterator[Any]:
    """Give the content of a file that may be gzipped."""
    with open_buffered(file) as buffered:
        if not buffered.peek(3).startswith(_GZIP_MAGIC):
            yield buffered
            return
        with gzip_errors(file.name), igzip.open(buffered) as inflated:  # type: ignore[no-untyped-call]
            yield inflated


@contextmanager
def gzip_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise TFRecordError(f"the gzip stream is cut or damaged ({error}).", path) from None


class _Ranges(io.RawIOBase):
    """A remote file that fetches just what is read. `File.open` would read far ahead after each seek."""

    def __init__(self, file: File) -> None:
        self._file, self._size, self._position = file, file.size or 0, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if (size := min(len(buffer), self._size - self._position)) <= 0:
            return 0
        [buffer[:size]] = self._file.read_ranges([self._position], [size])
        self._position += size
        return size


def open_seekable(file: File) -> AbstractContextManager[Any]:
    """Open a file for a format that jumps about in it."""
    return open_buffered(file) if file.path else io.BufferedReader(_Ranges(file), 2**16)
