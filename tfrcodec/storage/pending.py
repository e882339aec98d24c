"""A file on its way to its name. It appears whole or not at all."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from tfrcodec.storage.files import File
from tfrcodec.storage.local import DESCRIPTORS, absolute
from tfrcodec.storage.locations import Destination, StorageOptions, as_text, check_binary, locate
from tfrcodec.storage.names import hidden_name

_WRITE_BACK_BYTES = 4 << 20


def _write_all(raw: io.RawIOBase, view: memoryview) -> None:
    while view:
        view = view[raw.write(view) :]


class Pending:
    """Bytes that go straight to an open file, pipe or device, where nothing can be taken back."""

    file: BinaryIO
    kept_at: str | None = None  # the local file that has the bytes until they are published

    def __init__(self, file: Any, owned: bool = False) -> None:
        self.file = file
        self._owned = owned

    def write(self, data: Any) -> None:
        view = memoryview(data)
        if isinstance(self.file, io.RawIOBase):
            _write_all(self.file, view)
        else:
            self.file.write(view if isinstance(self.file, io.IOBase) else bytes(view))

    def flush(self) -> None:
        if hasattr(self.file, "flush") and not getattr(self.file, "closed", False):
            self.file.flush()

    def close(self) -> None:
        """Stop writing, and leave the bytes where they are."""
        if self._owned:
            self.file.close()

    def stage(self) -> str:
        """Store the bytes for good under a hidden name in the target's folder, and return that path."""
        raise ValueError("shards cannot be written to a pipe or device")

    def publish(self) -> None:
        self.flush()
        self.close()

    def discard(self) -> None:
        with suppress(OSError):
            self.close()
        if self.kept_at is not None:
            with suppress(OSError):
                os.remove(self.kept_at)


class HiddenFile(Pending):
    """A local file under a hidden name beside `target`."""

    kept_at: str

    def __init__(self, target: str, mode: int = 0o666) -> None:
        folder, name = os.path.split(target)
        self.target = target
        self.kept_at = os.path.join(folder, hidden_name(name, "tmp"))
        self._raw = io.FileIO(self.kept_at, "xb", opener=lambda path, flags: os.open(path, flags, mode))
        # The descriptor outlives `file`, which a caller's wrapper may close.
        self.file = open(self._raw.fileno(), "wb", closefd=False)  # noqa: SIM115
        self._size = self._written_back = 0

    def write(self, data: Any) -> None:
        """Bypass `file`'s buffer, which a forked process would write a second time as it exits."""
        _write_all(self._raw, memoryview(data))
        self._size += len(data)
        if self._size - self._written_back >= _WRITE_BACK_BYTES:
            self._start_write_back(self._written_back, self._size - self._written_back)
            self._written_back = self._size

    def _start_write_back(self, start: int, size: int) -> None:
        """Have the disk start on these bytes now, without waiting, so that the last fsync is short."""
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError):
                os.posix_fadvise(self._raw.fileno(), start, size, os.POSIX_FADV_DONTNEED)

    def close(self) -> None:
        try:
            self.file.close()
        finally:
            self._raw.close()

    def stage(self) -> str:
        if self._raw.closed:
            return self.kept_at
        self.file.close()
        try:
            os.fsync(self._raw.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # a mount without fsync
                raise
        self.close()
        return self.kept_at

    def publish(self) -> None:
        os.replace(self.stage(), self.target)


def create_local(path: str, like: File | None = None) -> Pending:
    """Start a file that ends up as a plain write would leave it: links followed, permissions kept."""
    target = absolute(path)
    if target.startswith(DESCRIPTORS):
        return Pending(open(target, "ab"), owned=True)
    if os.path.islink(target):
        target = os.path.realpath(target)
    old = _status(target)
    if not os.path.basename(target) or (old and stat.S_ISDIR(old.st_mode)):
        raise IsADirectoryError(errno.EISDIR, "This is a folder. Name a file in it", path)
    if old and not stat.S_ISREG(old.st_mode):
        return Pending(open(target, "wb"), owned=True)
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", path)
    try:
        if not old and not os.path.isdir(os.path.dirname(target)):
            os.makedirs(os.path.dirname(target), exist_ok=True)
        old = old or (_status(like.location) if like else None)
        pending = HiddenFile(target, 0o600 if old else 0o666)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None  # name the user's file, not ours
    if old:
        _copy_access(old, pending.kept_at)
    return pending


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _copy_access(old: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(path, *owner)
    with suppress(OSError):  # some mounts have no permissions
        os.chmod(path, old.st_mode & 0o777)


def to_file_object(file: Any) -> Pending:
    check_binary(file, "write", "a path, URL or binary file to write to")
    return Pending(file)


@contextmanager
def published(pending: Pending) -> Iterator[BinaryIO]:
    try:
        yield pending.file
        pending.publish()
    except BaseException:
        pending.discard()
        raise


@contextmanager
def atomic_file(path: Destination, storage_options: StorageOptions = None) -> Iterator[BinaryIO]:
    """Give a binary file that appears at `path`, whole, only if the block ends without an error."""
    if (text := as_text(path)) is None:
        pending = to_file_object(path)
    else:
        store, location = locate(text, storage_options)
        pending = store.create(location)
    with published(pending) as file:
        yield file
