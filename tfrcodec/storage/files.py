"""The two contracts of this package: a `File` that can be read, and a `Store` that holds files."""

from __future__ import annotations

import copy
import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeAlias

from tfrcodec.errors import TFRecordError
from tfrcodec.threads import map_ahead

if TYPE_CHECKING:
    from tfrcodec.storage.pending import Pending

_FILES_AHEAD = 8


class File:
    """One file of a source. `name` is for messages; `location` is its path within `store`."""

    name: str
    location: str
    store: Store
    size: int | None = None
    path: str | None = None
    url: str | None = None
    is_stream = False
    in_tfds_folder = False
    _advance: Callable[[int], object] | None = None

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    def open(self) -> AbstractContextManager[BinaryIO]:
        """Give the stored bytes. The file has no buffer, so a read may return less than was asked for."""
        return self._open() if self._advance is None else _watch(self._open(), self._advance)

    def _open(self) -> AbstractContextManager[Any]:
        raise NotImplementedError

    def watched(self, advance: Callable[[int], object]) -> Self:
        """Return a copy that calls `advance` with the size of each read."""
        watched = copy.copy(self)
        watched._advance = advance
        return watched

    def preloaded(self) -> File:
        """Return the file with its first bytes at hand, where fetching them takes a while."""
        return self

    def read_ranges(self, starts: Iterable[int], sizes: Iterable[int]) -> list[bytes]:
        """Return the stored bytes of each range, in the order given."""
        raise TypeError(f"{self.name} is a stream, which can only be read in order")

    def stamp(self) -> str:
        """Return a text that changes when the file does."""
        raise TypeError(f"{self.name} is a stream, which can only be read once")

    def identity(self) -> object:
        """Return a value that two names of one file share."""
        return self.url

    def sibling(self, name: str) -> File | None:
        """Return the file called `name` in the same folder, if it is there."""
        if self.is_stream:
            return None
        try:
            found = self.store.find(self.store.beside(self.location, name))
        except PermissionError:  # how a store answers for an absent file, without the right to list
            return None
        return found if isinstance(found, File) else None

    def beside(self, name: str) -> str:
        """Return the path or URL for a new file called `name` in the same folder."""
        return self.store.address(self.store.beside(self.location, name))

    @property
    def base_name(self) -> str:
        """The name without its folder."""
        return self.name if self.is_stream else self.store.split(self.location)[1]


def changed_error(file: File) -> TFRecordError:
    return TFRecordError("the file changed after the source was opened. Open it again.", file.name)


def refuse_if_cut_behind(file: File, raw: Any) -> None:
    """At the end of a read: a local file that was cut below the position has only seemed to end there."""
    if file.path and raw.seek(0, os.SEEK_CUR) > raw.seek(0, os.SEEK_END):
        raise changed_error(file)


class FileObject(File):
    """A caller's open file. It is read from its position and left open."""

    is_stream = True

    def __init__(self, file: Any, name: str) -> None:
        self.file = file
        self.name = name

    def _open(self) -> AbstractContextManager[BinaryIO]:
        return nullcontext(self.file)

    def identity(self) -> object:
        try:
            return inode_of(self.file.fileno())
        except (AttributeError, OSError):  # it is no file of the system's
            return id(self.file)


def inode_of(path: str | int) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


class _WatchedReader(io.RawIOBase):
    def __init__(self, raw: Any, advance: Callable[[int], object]) -> None:
        self._raw, self._advance = raw, advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._advance(size := self._raw.readinto(buffer))
        return size

    def seekable(self) -> bool:
        return self._raw.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._raw.seek(offset, whence)


@contextmanager
def _watch(opened: AbstractContextManager[Any], advance: Callable[[int], object]) -> Iterator[Any]:
    with opened as raw:
        yield _WatchedReader(raw, advance)


def read_ahead(files: Iterable[File]) -> Iterable[File]:
    """Give `files` in order. Of a list of remote files, the next few are fetched meanwhile."""
    if not isinstance(files, Sequence) or len(files) < 2 or files[0].url is None:
        return files
    return map_ahead(lambda file: file.preloaded(), files, _FILES_AHEAD)


class Folder:
    """What a store finds at a path that holds more paths."""


Entry: TypeAlias = File | Folder


class Store:
    """A tree of files: the local disks, or what is behind a URL."""

    def split(self, path: str) -> tuple[str, str]:
        return os.path.split(path)

    def join(self, folder: str, name: str) -> str:
        return os.path.join(folder, name)

    def address(self, path: str) -> str:
        """Return what a user would type for `path`, credentials included."""
        return path

    def beside(self, path: str, name: str) -> str:
        return self.join(self.split(path)[0], name)

    def describe(self, path: str) -> str:
        """Return how messages name `path`."""
        return path

    def find(self, path: str) -> Entry | None:
        raise NotImplementedError

    def entries(self, folder: str, prefix: str = "") -> dict[str, Entry]:
        """Return what is in `folder` and starts with `prefix`, by name; nothing if it is no folder."""
        raise NotImplementedError

    def may_hold(self, folder: str, prefix: str) -> bool:
        """Tell, at a cost that does not grow with the folder, whether to look for names with `prefix`."""
        return True

    def glob(self, pattern: str) -> dict[str, Entry]:
        """Return what `pattern` matches, by path."""
        raise NotImplementedError

    def create(self, path: str, like: File | None = None) -> Pending:
        """Start the file that will replace `path`, no more widely readable than it or `like`."""
        raise NotImplementedError

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        """Move each first path over the second."""
        raise NotImplementedError

    def remove(self, paths: Sequence[str]) -> None:
        """Remove those of `paths` that exist."""
        raise NotImplementedError

    def sync(self, folder: str) -> None:
        """Make the renames and removals so far outlast a power cut."""

    def lock(self, folder: str) -> AbstractContextManager[object]:
        """Keep out other writers who ask for the same lock, where the store has locks."""
        return nullcontext()

    def scratch_folder(self, folder: str) -> str | None:
        """Return the local folder for large temporary files on their way to `folder`."""
        return None
