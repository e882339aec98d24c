"""Pass a batch from a worker process to its parent, which must take it while the worker lives.

A pipe moves large arrays slowly, and new shared memory for each batch costs a page fault every 4 KB
on both sides. So on Linux a worker keeps a few files in memory and refills them. The first byte of
each says whether its content is still to be taken. Only one thread of a process may call `pack`.
"""

from __future__ import annotations

import copyreg
import io
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

_SMALL = 2**14  # an array below this size goes through the pipe
_FULL, _TAKEN = b"\1", b"\0"


def pack(value: Any, reducers: Mapping[type, Callable[[Any], Any]]) -> tuple[Any, ...]:
    """Return what `__reduce__` would, for one unpickling. `reducers` says how to pickle some types."""
    large: list[memoryview] = []

    def stays_in_pickle(buffer: pickle.PickleBuffer) -> bool:
        if sys.platform != "linux" or buffer.raw().nbytes < _SMALL:
            return True
        large.append(buffer.raw())
        return False

    pickled = io.BytesIO()
    pickler = pickle.Pickler(pickled, 5, buffer_callback=stays_in_pickle)
    pickler.dispatch_table = {**copyreg.dispatch_table, **reducers}
    pickler.dump(value)
    if not large:
        return pickle.loads, (pickled.getvalue(),)
    slot = _free_slot()
    with open(slot, "wb", closefd=False) as file:
        file.seek(0)
        file.writelines([_FULL, *large])
    return _unpack, (pickled.getvalue(), f"/proc/{os.getpid()}/fd/{slot}", list(map(len, large)))


def _unpack(pickled: bytes, path: str, sizes: list[int]) -> Any:
    buffers = [np.empty(size, np.uint8).data for size in sizes]
    with open(path, "r+b") as slot:
        if slot.read(1) != _FULL or list(map(slot.readinto, buffers)) != sizes:
            raise pickle.UnpicklingError("this batch has been taken from its worker already")
        os.pwrite(slot.fileno(), _TAKEN, 0)
    return pickle.loads(pickled, buffers=buffers)


@cache
def _slots(process: int) -> list[int]:
    return []


def _free_slot() -> int:
    slots = _slots(os.getpid())
    for slot in slots:
        if os.pread(slot, 1, 0) == _TAKEN:
            return slot
    slots.append(os.memfd_create("tfrcodec batch"))
    return slots[-1]
