"""The verified bytes of any records of a source, by their numbers.

What a read returns has passed its checksums, and has the checksum that it had when the source was
opened. So a file that changes gives an error, and never another record's data.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from tfrcodec.dataset.index import Extents, RecordIndex
from tfrcodec.dataset.mapped import MappedFiles, can_map
from tfrcodec.dataset.ranges import announce, blocks_read, join_near, read_local, read_remote
from tfrcodec.dataset.saved_index import SavedIndex, file_bounds, load_index
from tfrcodec.dataset.spool import Spool
from tfrcodec.errors import CorruptRecordError, Place, SourceNotFoundError, TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.framing.checksum import FOOTER, HEADER, count_valid, header_is_valid, record_is_valid
from tfrcodec.spans import Array, copy_spans, offsets_of, padded_buffer, windows
from tfrcodec.storage import File
from tfrcodec.stream import OnCorrupt, file_blocks
from tfrcodec.threads import map_ahead

_REMOTE_FILES_AT_ONCE = 16
_LARGE_RECORD = 2**14  # from here on, a read for each record costs little beside the copying
# A page fault costs as much as several reads, so maps pay only once records come back to the same pages.
_SHARE_BEFORE_MAPPING = 1 / 64
_REOPEN = "Open the Dataset again."


@dataclass(slots=True)
class _Part:
    """One file of the source. `file` is None for a stream, which cannot be read again."""

    name: str
    file: File | None
    spooled: bool
    stamp: str | None = None  # kept where not every checksum is known


def _is_plain(file: File) -> bool:
    if file.is_stream or file.size is None:
        return False
    return not file.size or header_is_valid(file.read_ranges([0], [HEADER.size])[0])


class Records:
    """Threads can share it. A copy, in any process, works without the original."""

    def __init__(self, files: list[File], on_corrupt: OnCorrupt) -> None:
        self.index = RecordIndex()
        self.nbytes = 0
        self.is_remote = False  # whether any read goes over a network
        self._parts: list[_Part] = []
        self._spool: Spool | None = None
        self._skips = on_corrupt != "raise"
        self._start_afresh()
        threads = _REMOTE_FILES_AT_ONCE if any(file.url for file in files) else 1
        for part, found in map_ahead(self._examine, files, threads):
            self._parts.append(part)
            self.is_remote |= not part.spooled and part.file is not None and part.file.path is None
            if isinstance(found, SavedIndex):
                self.index.add(found.bounds, found.checksums, 0)
                self.nbytes += int(found.bounds[-1])
            elif part.spooled:
                self._spool = self._spool or Spool()
                self._spool.append(self._indexed(file_blocks(found, on_corrupt), self._spool))
            else:
                for _ in self._indexed(file_blocks(found, on_corrupt)):
                    pass
            self.index.end_file(complete=part.stamp is None)

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mapped": None, "_locks": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    @property
    def names(self) -> list[str]:
        return [part.name for part in self._parts]

    @property
    def mean_size(self) -> int:
        return self.nbytes // len(self) if len(self) else 1

    def locate(self, record: int) -> Place:
        file, number, offset = self.index.place(record)
        return Place(self._parts[file].name, number, offset)

    def payload(self, record: int) -> bytes:
        """Return one record's payload, with none of NumPy's cost per call."""
        file, position, size = self.index.extent(record)
        framed = memoryview(bytearray(size))
        self._read_file(file, [position], [framed])
        if not record_is_valid(framed):
            raise self._damaged(record)
        if not self.index.agrees(record, file, FOOTER.unpack_from(framed, size - FOOTER.size)[0]):
            raise self._replaced(record)
        return bytes(framed[HEADER.size : -FOOTER.size])

    def block(self, records: Array) -> Block:
        """Return the records, of which there is at least one, in the order given."""
        extents = self.index.extents(records)
        bounds = offsets_of(extents.sizes)
        data = padded_buffer(int(bounds[-1]))
        if not self._copy_mapped(extents, data, bounds):
            self._read(records, extents, data, bounds)
        if (good := count_valid(data, bounds)) < len(records):
            raise self._damaged(int(records[good]))
        checksums = windows(data, "<u4")[bounds[1:] - FOOTER.size]
        if len(changed := self.index.disagreeing(records, extents.files, checksums)):
            raise self._replaced(int(changed[0]))
        return Block(data, bounds, lambda row: self.locate(int(records[row])))

    def _start_afresh(self) -> None:
        self._mapped: MappedFiles | None = None
        self._plain_reads = 0
        self._is_cold = False  # whether the last plain read missed the page cache
        # One for each process, since a fork may copy a lock while another thread holds it.
        self._locks: dict[int, threading.Lock] = {}

    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _examine(self, file: File) -> tuple[_Part, SavedIndex | File]:
        """Return a file's part, and its saved index or else the file to scan."""
        part = _Part(file.name, None if file.is_stream else file, spooled=not _is_plain(file))
        # Which records are damaged is known only after a scan.
        saved = None if part.spooled or self._skips else load_index(file)
        if saved and not saved.complete:
            part.stamp = file.stamp()
        return part, saved or file.preloaded()

    def _indexed(self, blocks: Iterable[Block], spool: Spool | None = None) -> Iterator[Block]:
        for block in blocks:
            bounds, checksums = file_bounds(block), windows(block.data, "<u4")[block.bounds[1:] - FOOTER.size]
            self.index.add(bounds, checksums, spool.size if spool else int(bounds[0]))
            self.nbytes += block.nbytes
            yield block

    def _local(self, part: _Part) -> tuple[str, int] | None:
        """Return the local file that holds a part's records, and the size that it must have."""
        if part.spooled:
            spool = self._living_spool()
            return spool.path, spool.size
        assert part.file is not None
        return None if part.file.path is None else (part.file.path, part.file.size or 0)

    def _living_spool(self) -> Spool:
        assert self._spool is not None
        if not self._spool.exists():
            with self._lock():
                if not self._spool.exists():
                    self._spool = self._spooled_again()
        return self._spool

    def _spooled_again(self) -> Spool:
        spool = Spool()
        for part in self._parts:
            if part.file is None:
                cause = "this stream was kept only while the original Dataset lived. Save it to a file first."
                raise TFRecordError(cause, part.name)
            if part.spooled:
                spool.append(file_blocks(part.file, (lambda _: None) if self._skips else "raise"))
        return spool

    def _copy_mapped(self, extents: Extents, data: Array, bounds: Array) -> bool:
        try:
            if (mapped := self._mapped or self._map_if_due(len(extents.sizes))) is None:
                return False
            mapped.copy(extents, data, bounds)
        except OSError:
            self._mapped, self._plain_reads = None, -len(self)  # not again for an epoch
            return False
        return True

    def _map_if_due(self, reads: int) -> MappedFiles | None:
        self._plain_reads += reads
        if self._plain_reads < max(len(self) * _SHARE_BEFORE_MAPPING, len(self._parts), 64):
            return None
        if self.is_remote or self.mean_size >= _LARGE_RECORD or not can_map(len(self._parts), self.nbytes):
            return None
        self._mapped = mapped = MappedFiles(*zip(*map(self._local, self._parts)))
        return mapped

    def _read(self, records: Array, extents: Extents, data: Array, bounds: Array) -> None:
        """Read in the order of the files, which is what disks and object stores do best."""
        order = records.argsort()
        extents, targets = Extents(*(column.take(order) for column in extents)), bounds.take(order)
        if self.mean_size >= _LARGE_RECORD:
            return self._read_ranges(extents, data, targets)
        ranges, packed = join_near(extents)
        edges = offsets_of(ranges.sizes)
        joined = padded_buffer(int(edges[-1]))
        self._read_ranges(ranges, joined, edges[:-1])
        copy_spans(data, targets, joined, packed, extents.sizes)

    def _read_ranges(self, ranges: Extents, data: Array, targets: Array) -> None:
        view, files, starts = data.data, ranges.files.tolist(), ranges.positions.tolist()
        views = [view[start:end] for start, end in zip(targets.tolist(), (targets + ranges.sizes).tolist())]
        edges = [0, *(np.diff(ranges.files).nonzero()[0] + 1).tolist(), len(files)]
        groups = [(files[low], starts[low:high], views[low:high]) for low, high in pairwise(edges)]
        before = blocks_read()
        for file, *wanted in groups if self._is_cold else ():
            if local := self._local(self._parts[file]):
                announce(local[0], *wanted)
        threads = _REMOTE_FILES_AT_ONCE if self.is_remote else 1
        for _ in map_ahead(lambda group: self._read_file(*group), groups, threads, at_once=True):
            pass
        self._is_cold = blocks_read() > before

    def _read_file(self, number: int, starts: list[int], targets: list[memoryview]) -> None:
        part = self._parts[number]
        try:
            if local := self._local(part):
                same = read_local(*local, starts, targets)
            else:
                assert part.file is not None
                same = read_remote(part.file, starts, targets)
                same = same and (part.stamp is None or part.stamp == part.file.stamp())
        except FileNotFoundError:
            cause = "the file has been moved or removed since the Dataset was opened."
            raise SourceNotFoundError(cause, part.name) from None
        if not same:
            raise CorruptRecordError(f"the file has changed since it was opened. {_REOPEN}", part.name)

    def _damaged(self, record: int) -> CorruptRecordError:
        return CorruptRecordError(
            "the record does not match its checksum: the file is damaged, has changed since it was opened, "
            "or has a stale index. Check it with `tfrcodec verify`, and renew any index.",
            *self.locate(record),
        )

    def _replaced(self, record: int) -> CorruptRecordError:
        cause = f"the file has changed since it was opened, and has another record here. {_REOPEN}"
        return CorruptRecordError(cause, *self.locate(record))
