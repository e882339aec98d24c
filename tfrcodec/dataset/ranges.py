"""Read scattered byte ranges from a local file or a URL."""

from __future__ import annotations

import os
import weakref
from contextlib import suppress
from typing import BinaryIO, ClassVar

import numpy as np

from tfrcodec.dataset.index import Extents
from tfrcodec.spans import Array, offsets_of
from tfrcodec.storage import File

_MOST_KEPT = 128
_WIDEST_GAP = 4096  # reading this much more costs about as much as one more read


def stamp_of(path: str) -> tuple[int, ...]:
    """Return a value that changes whenever a local file may have, even if its times were put back."""
    status = os.stat(path)
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


class KeptFile:
    """A file that stays open for single reads, which take less time than opening it would."""

    _all: ClassVar[weakref.WeakSet[KeptFile]] = weakref.WeakSet()

    def __init__(self, path: str, size: int) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._size, self._links = size, os.fstat(self._descriptor).st_nlink
        self._all.add(self)

    @classmethod
    def has_room(cls) -> bool:
        """All Datasets together take at most an eighth of the descriptors that the process may have."""
        return hasattr(os, "pread") and len(cls._all) < min(os.sysconf("SC_OPEN_MAX") // 8, _MOST_KEPT)

    def read(self, start: int, size: int) -> bytes | None:
        """Return None if the file has been resized, replaced or removed."""
        data, status = os.pread(self._descriptor, size, start), os.fstat(self._descriptor)
        same = status.st_size == self._size and status.st_nlink == self._links
        return data if same and len(data) == size else None


def join_near(extents: Extents) -> tuple[Extents, Array]:
    """Return fewer ranges that cover sorted `extents`, and where each extent starts once they are packed."""
    files, positions, sizes = extents
    gaps = positions[1:] - positions[:-1] - sizes[:-1]
    # A gap is also at most twice its record, which bounds the memory that gaps take.
    apart = (files[1:] != files[:-1]) | (gaps > np.minimum(2 * sizes[1:], _WIDEST_GAP))
    firsts = np.append(0, apart.nonzero()[0] + 1)
    ends = np.append(firsts[1:], len(sizes))
    starts = positions.take(firsts)
    lengths = (positions + sizes).take(ends - 1) - starts
    packed = positions + (offsets_of(lengths)[:-1] - starts).repeat(ends - firsts)
    return Extents(files.take(firsts), starts, lengths), packed


def blocks_read() -> int:
    """Return how much this process has fetched from storage, or 0 where `announce` would not work."""
    if not hasattr(os, "posix_fadvise"):
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def announce(path: str, starts: list[int], targets: list[memoryview]) -> None:
    """Have the system fetch all the ranges side by side, where reads would wait for each in turn."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        for start, target in zip(starts, targets):
            os.posix_fadvise(file.fileno(), start, len(target), os.POSIX_FADV_WILLNEED)


def read_local(path: str, size: int, starts: list[int], targets: list[memoryview]) -> bool:
    """Fill each target from its start. Return False if the file no longer has its `size`."""
    with open(path, "rb", buffering=0) as file:
        for start, target in zip(starts, targets):
            while (got := _read_at(file, target, start)) < len(target):
                if not got:
                    return False
                start, target = start + got, target[got:]
        return file.seek(0, os.SEEK_END) == size


def read_remote(file: File, starts: list[int], targets: list[memoryview]) -> bool:
    """Fill each target from its start. Return False if the file has too few bytes."""
    for target, piece in zip(targets, file.read_ranges(starts, list(map(len, targets)))):
        if len(piece) != len(target):
            return False
        target[:] = piece
    return True


if hasattr(os, "preadv"):

    def _read_at(file: BinaryIO, target: memoryview, start: int) -> int:
        return os.preadv(file.fileno(), (target,), start)

else:

    def _read_at(file: BinaryIO, target: memoryview, start: int) -> int:
        file.seek(start)
        return file.readinto(target)  # type: ignore[attr-defined]
