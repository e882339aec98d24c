"""The two contracts of this package: a `File` that can be read, and a `Store` that holds files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

if TYPE_CHECKING:
    from tfrcodec.storage.pending import Pending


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

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    def open(self) -> AbstractContextManager[BinaryIO]:
        """Give the stored bytes. The file has no buffer, so a read may return less than was asked for."""
        raise NotImplementedError

    def read_ranges(self, starts: Iterable[int], sizes: Iterable[int]) -> Sequence[bytes | memoryview]:
        """Return the stored bytes of each range, in the order given."""
        raise TypeError(f"{self.name} is a stream, which can only be read in order")

    def stamp(self) -> str:
        """Return a text that changes when the file does."""
        raise TypeError(f"{self.name} is a stream, which can only be read once")

    def sibling(self, name: str) -> File | None:
        """Return the file called `name` in the same folder, if it is there."""
        if self.is_stream:
            return None
        found = self.store.find(self.store.beside(self.location, name))
        return found if isinstance(found, File) else None

    @property
    def base_name(self) -> str:
        """The name without its folder."""
        return self.name if self.is_stream else self.store.split(self.location)[1]


class FileObject(File):
    """A caller's open file. It is read from its position and left open."""

    is_stream = True

    def __init__(self, file: Any, name: str) -> None:
        self.file = file
        self.name = name

    def open(self) -> AbstractContextManager[BinaryIO]:
        return nullcontext(self.file)


class Folder:
    """What a store finds at a path that holds more paths."""


Entry: TypeAlias = File | Folder


class Store:
    """A tree of files: the local disks, or what is behind a URL."""

    split = staticmethod(os.path.split)
    join = staticmethod(os.path.join)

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
