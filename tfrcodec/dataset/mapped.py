"""Copy thousands of scattered records out of the page cache in one system call, on Linux.

Touching a memory-mapped file after it has shrunk kills the process. So this process never touches
its maps: it hands the kernel a list of addresses in them, and the kernel copies, or reports an error.
That is about ten times as fast as one read for each small record, and holds no GIL and no descriptor.
Whatever goes wrong here, the caller falls back on plain reads, which find the cause.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Sequence
from ctypes import c_int, c_long, c_size_t, c_ssize_t, c_ulong, c_void_p
from functools import cache

import numpy as np

from tfrcodec.dataset.index import Extents, files_among
from tfrcodec.dataset.ranges import stamp_of
from tfrcodec.spans import Array

_MOST_FILES = 2**14  # a process has about 65,000 maps in all
_RANGES_PER_CALL = 1024  # IOV_MAX


def can_map(files: int, size: int) -> bool:
    """Tell whether maps pay. A page fault reads far more than a record, so the data must stay cached."""
    if sys.platform != "linux" or ctypes.sizeof(c_void_p) != 8 or files > _MOST_FILES:
        return False
    return size <= os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 4


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    if not hasattr(libc, "process_vm_writev"):
        raise OSError("this C library has no process_vm_writev")
    libc.mmap.argtypes, libc.mmap.restype = [c_void_p, c_size_t, c_int, c_int, c_int, c_long], c_ssize_t
    libc.munmap.argtypes = [c_void_p, c_size_t]
    libc.process_vm_writev.argtypes = [c_int, c_void_p, c_ulong, c_void_p, c_ulong, c_ulong]
    libc.process_vm_writev.restype = c_ssize_t
    return libc


def _unmap(libc: ctypes.CDLL, maps: list[tuple[int, int]]) -> None:
    for address, size in maps:
        libc.munmap(address, size)


class MappedFiles:
    """Files that are known to have `sizes`. A path may occur more than once. Raises `OSError`."""

    def __init__(self, paths: Sequence[str], sizes: Sequence[int]) -> None:
        self._maps: list[tuple[int, int]] = []
        weakref.finalize(self, _unmap, _libc(), self._maps).atexit = False  # threads may be copying then
        self._paths = paths
        self._stamps = list(map(stamp_of, paths))
        found = {path: self._map(path, size) for path, size in dict(zip(paths, sizes)).items()}
        self._addresses = np.array([found[path] for path in paths], np.int64)

    def _map(self, path: str, size: int) -> int:
        address = 0
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size != size:
                raise OSError("the file's size has changed")
            if size:
                # Python's own mmap would keep a descriptor open for each file.
                address = _libc().mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
                if address == -1:
                    raise OSError(ctypes.get_errno(), "the file cannot be mapped")
                self._maps.append((address, size))
        return address

    def copy(self, extents: Extents, data: Array, bounds: Array) -> None:
        """Copy the records to their `bounds` in `data`."""
        files, positions, sizes = extents
        sources = np.column_stack([self._addresses.take(files) + positions, sizes])
        edges = np.append(bounds[:-1:_RANGES_PER_CALL], bounds[-1])
        targets = np.column_stack([data.ctypes.data + edges[:-1], np.diff(edges)])
        source, target, process = sources.ctypes.data, targets.ctypes.data, os.getpid()
        for first, size in zip(range(0, len(sizes), _RANGES_PER_CALL), targets[:, 1].tolist()):
            count = min(_RANGES_PER_CALL, len(sizes) - first)
            if _libc().process_vm_writev(process, source, count, target, 1, 0) != size:
                raise OSError(ctypes.get_errno(), "the records cannot be copied")
            source, target = source + count * sources.strides[0], target + targets.strides[0]
        for file in files_among(files):
            if stamp_of(self._paths[file]) != self._stamps[file]:
                raise OSError("the file has been written to")
