"""Where each record is and what its checksum was, in 8 bytes a record."""

from __future__ import annotations

import hashlib
from array import array
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tfrcodec.spans import Array

_LOW = 2**32 - 1
_RUN_BITS = 31
_PROBES = 4


class Extents(NamedTuple):
    """For each of some records: the number of its file, and where its bytes are kept."""

    files: Array
    positions: Array
    sizes: Array


def probes(count: int) -> Array:
    """Return the few of a file's `count` records whose checksums are known even from a saved index."""
    return np.arange(count) if count <= _PROBES else np.arange(_PROBES) * (count - 1) // (_PROBES - 1)


def files_among(files: Array) -> list[int]:
    return np.bincount(files).nonzero()[0].tolist()


def _extended(used: Array, more: Array, growth: float) -> Array:
    """Return `used` and then `more`, as the start of a larger array whose rest is untouched, and so free."""
    room, size = used if used.base is None else used.base, len(used) + len(more)
    if size > len(room):
        room = np.empty(int(size * growth), used.dtype)
        room[: len(used)] = used
    room[len(used) : size] = more.astype(used.dtype)
    return room[:size]


class RecordIndex:
    """Records are numbered across files, and grouped in runs that lie back to back in one file.

    Only the low 32 bits of each record's start are kept. A run ends at a file's end, at damage that
    was skipped, and at every 2 GiB, so the distance from the run's start supplies the rest.
    A record's `offset` is in its uncompressed file. Its `position` is where we read it, which
    differs only for a file that was copied to the spool.
    """

    def __init__(self, expected_bytes: int = 0) -> None:
        self.nbytes = 0
        self._expected_bytes = expected_bytes
        self._starts: Array = np.zeros(1, np.uint32)
        self._checksums: Array = np.zeros(0, np.uint32)
        self._run_firsts, self._run_files = array("q"), array("q")
        self._run_offsets, self._run_positions = array("q"), array("q")
        self._file_firsts = array("q", [0])
        self._next_offset = -1
        # For each file, whether all of its checksums are known.
        self._complete = array("B")

    def __len__(self) -> int:
        return len(self._checksums)

    def add(self, bounds: Array, checksums: Array, position: int) -> None:
        """Add the records at the offsets `bounds` to the current file. The first is kept at `position`."""
        offset, zones = int(bounds[0]), bounds[:-1] >> _RUN_BITS
        firsts = [0] if zones[0] == zones[-1] else np.unique(zones, return_index=True)[1].tolist()
        if offset == self._next_offset and zones[0] == self._run_offsets[-1] >> _RUN_BITS:
            del firsts[0]
        for first in firsts:
            self._run_firsts.append(len(self) + first)
            self._run_files.append(len(self._complete))
            self._run_offsets.append(int(bounds[first]))
            self._run_positions.append(int(bounds[first]) - offset + position)
        self._next_offset = int(bounds[-1])
        starts = bounds[1:] + (self.nbytes - offset)
        self.nbytes += self._next_offset - offset
        # Outgrown arrays stay in the heap, so grow in a few large steps, to the size that the files suggest.
        growth = min(max(1.1 * self._expected_bytes / self.nbytes, 1.5), 16)
        self._starts = _extended(self._starts, starts, growth)
        self._checksums = _extended(self._checksums, checksums, growth)

    def end_file(self, *, complete: bool) -> None:
        self._file_firsts.append(len(self))
        self._complete.append(complete)
        self._next_offset = -1

    def extent(self, record: int) -> tuple[int, int, int]:
        """Return one record's file, position and size."""
        start_of, run = self._starts.item, bisect_right(self._run_firsts, record) - 1
        start = start_of(record)
        position = self._run_positions[run] + ((start - start_of(self._run_firsts[run])) & _LOW)
        return self._run_files[run], position, (start_of(record + 1) - start) & _LOW

    def extents(self, records: Array) -> Extents:
        starts, firsts = self._starts, np.asarray(self._run_firsts)
        runs = firsts[1:].searchsorted(records, "right")
        low = starts.take(records)
        positions = np.asarray(self._run_positions).take(runs) + (low - starts.take(firsts.take(runs)))
        sizes = (starts[1:].take(records) - low).astype(np.int64)
        return Extents(np.asarray(self._run_files).take(runs), positions, sizes)

    def place(self, record: int) -> tuple[int, int, int]:
        """Return one record's file, and its number and offset in that file."""
        file, position, _ = self.extent(record)
        run = bisect_right(self._run_firsts, record) - 1
        return (
            file,
            record - self._file_firsts[file],
            position + self._run_offsets[run] - self._run_positions[run],
        )

    def agrees(self, record: int, file: int, checksum: int) -> bool:
        """Tell whether a record still has the checksum that it had, if that is known."""
        return self._checksums.item(record) == checksum or not self._complete[file]

    def disagreeing(self, records: Array, files: Array, checksums: Array) -> Array:
        changed = (self._checksums.take(records) != checksums).nonzero()[0]
        return records[changed[np.asarray(self._complete).take(files[changed]) != 0]]

    def checksums_in(self, file: int) -> Array:
        return self._checksums[self._file_firsts[file] : self._file_firsts[file + 1]]

    @property
    def is_complete(self) -> bool:
        return all(self._complete)

    @cached_property
    def fingerprints(self) -> tuple[str, str | None]:
        """Digests of the records in order, whatever their files are called and however they are compressed.

        The first covers all sizes and a few checksums. The second covers all checksums, if all are known.
        """
        layout = hashlib.sha256(self._starts.astype("<u4", copy=False).data)
        for checksums in map(self.checksums_in, range(len(self._complete))):
            layout.update(checksums.take(probes(len(checksums))).astype("<u4").tobytes())
        content = hashlib.sha256(self._checksums.astype("<u4", copy=False).data)
        return layout.hexdigest()[:16], content.hexdigest()[:16] if self.is_complete else None
