"""The local disks. Sources may hold many small files, so each costs few system calls."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO

from tfrcodec.storage.files import Entry, File, Folder, Store, changed_error, inode_of
from tfrcodec.storage.names import parse_shard

if TYPE_CHECKING:
    from tfrcodec.storage.pending import Pending

# These name a descriptor of this process, even when a regular file is behind it.
DESCRIPTORS = ("/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
_GLANCE = 1000  # names that a write of one file looks through for stale shards


def absolute(path: str) -> str:
    """Unlike `abspath`, keep "..", whose meaning depends on links."""
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


class LocalStore(Store):
    def __reduce__(self) -> str:
        return "LOCAL"

    def find(self, path: str) -> Entry | None:
        try:
            return _entry(path, absolute(path), os.stat(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            if getattr(error, "winerror", None) == 123:  # Windows calls a name with * or ? invalid
                return None
            raise

    def entries(self, folder: str, prefix: str = "") -> dict[str, Entry]:
        shown, real = os.path.join(folder, ""), os.path.join(absolute(folder), "")
        try:
            names = os.listdir(real)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        return {name: _listed(shown + name, real + name) for name in names if name.startswith(prefix)}

    def may_hold(self, folder: str, prefix: str) -> bool:
        try:
            with os.scandir(folder or os.curdir) as listing:
                return any(entry.name.startswith(prefix) for entry in islice(listing, _GLANCE))
        except OSError:
            return False

    def glob(self, pattern: str) -> dict[str, Entry]:
        import glob

        # The folders that exist as typed are no pattern, whatever characters they have.
        root = os.path.dirname(pattern)
        while root != os.path.dirname(root) and not os.path.isdir(root):
            root = os.path.dirname(root)
        paths = glob.glob(glob.escape(root) + pattern[len(root) :], recursive=True)
        return {path: _listed(path, absolute(path)) for path in paths}

    def create(self, path: str, like: File | None = None) -> Pending:
        from tfrcodec.storage.pending import create_local

        return create_local(path, like)

    def rename(self, moves: Sequence[tuple[str, str]]) -> None:
        for source, target in moves:
            os.replace(source, target)

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError):
                os.remove(path)

    def sync(self, folder: str) -> None:
        with suppress(OSError), _opened(folder) as descriptor:  # not every system can
            os.fsync(descriptor)

    @contextmanager
    def lock(self, folder: str) -> Iterator[None]:
        with ExitStack() as stack:
            if sys.platform != "win32":
                import fcntl

                with suppress(OSError):  # some network file systems have no locks
                    descriptor = stack.enter_context(_opened(folder))
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                    stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)  # a fork may share it
            yield

    def scratch_folder(self, folder: str) -> str:
        os.makedirs(folder, exist_ok=True)
        return folder


LOCAL = LocalStore()


class LocalFile(File):
    store = LOCAL
    path: str

    def __init__(self, name: str, path: str, size: int) -> None:
        self.name = name
        self.path = self.location = path
        self.size = size

    def _open(self) -> BinaryIO:
        return open(self.path, "rb", 0)

    def read_ranges(self, starts: Iterable[int], sizes: Iterable[int]) -> list[bytes]:
        pieces = []
        with open(self.path, "rb") as file:
            for start, size in zip(starts, sizes):
                file.seek(start)
                pieces.append(file.read(size))
        return pieces

    def identity(self) -> object:
        return inode_of(self.path)

    def stamp(self) -> str:
        status = os.stat(self.path)
        return f"{status.st_size}-{status.st_mtime_ns}"


class LocalShard(LocalFile):
    """Refuses to open once it has been replaced, since the shards read before it were of the old set."""

    def __init__(self, name: str, path: str, status: os.stat_result) -> None:
        super().__init__(name, path, status.st_size)
        self._found = os.getpid(), status.st_ino, status.st_mtime_ns

    def _open(self) -> BinaryIO:
        file = super()._open()
        process, inode, modified = self._found
        now = os.fstat(file.fileno())
        # Either alone can change harmlessly, and both differ for a copy on another machine.
        if now.st_ino != inode and now.st_mtime_ns != modified and process == os.getpid():
            file.close()
            raise changed_error(self)
        return file


class SpecialFile(File):
    """A named pipe or a device."""

    store = LOCAL
    is_stream = True

    def __init__(self, name: str, path: str) -> None:
        self.name = name
        self.location = path

    def _open(self) -> BinaryIO:
        return open(self.location, "rb", 0)

    def identity(self) -> object:
        return inode_of(self.location)


def _entry(name: str, path: str, status: os.stat_result) -> Entry:
    if stat.S_ISREG(status.st_mode) and not path.startswith(DESCRIPTORS):
        is_shard = "-of-" in path and parse_shard(os.path.basename(path))
        return LocalShard(name, path, status) if is_shard else LocalFile(name, path, status.st_size)
    return Folder() if stat.S_ISDIR(status.st_mode) else SpecialFile(name, path)


def _listed(name: str, path: str) -> Entry:
    try:
        return _entry(name, path, os.stat(path))
    except OSError:  # a broken link, say: an error when it is opened, and not a silent gap
        return LocalFile(name, path, 0)


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
