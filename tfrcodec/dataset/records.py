"""The verified bytes of any records of a source, by their numbers.

What a read returns has passed its checksums, and has the checksum that it had when the source was
opened. So a file that changes gives an error, and never another record's data.
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from tfrcodec.dataset.index import Extents, files_among
from tfrcodec.dataset.mapped import MappedFiles, can_map
from tfrcodec.dataset.parts import REMOTE_FILES_AT_ONCE, REOPEN, Parts
from tfrcodec.dataset.ranges import KeptFile, announce, blocks_read, join_near
from tfrcodec.errors import CorruptRecordError, Place
from tfrcodec.framing.block import Block
from tfrcodec.framing.checksum import FOOTER, HEADER, checksum, count_valid, record_header
from tfrcodec.spans import Array, copy_spans, offsets_of, padded_buffer, windows
from tfrcodec.threads import map_ahead

_LARGE_RECORD = 2**14  # from here on, a read for each record costs little beside the copying
# A page fault costs as much as several reads, so maps pay only once records come back to the same pages.
_SHARE_BEFORE_MAPPING = 1 / 64


class Records:
    """Threads can share it. A copy, in any process, works without the original."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self.index = parts, parts.index
        self._start_afresh()

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mapped": None, "_kept": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    @property
    def mean_size(self) -> int:
        return self.index.nbytes // len(self) if len(self) else 1

    @property
    def are_large(self) -> bool:
        return self.mean_size >= _LARGE_RECORD

    def locate(self, record: int) -> Place:
        file, number, offset = self.index.place(record)
        return Place(self.parts.name(file), number, offset)

    def payload(self, record: int) -> bytes:
        """Return one record's payload, with none of NumPy's cost per call."""
        file, position, size = self.index.extent(record)
        self.parts.check_copy(file)
        kept = self._kept.get(file)
        framed = (kept and kept.read(position, size)) or self._read_and_keep(file, position, size)
        payload = framed[HEADER.size : -FOOTER.size]
        found = checksum(payload)
        if not framed.startswith(record_header(len(payload))) or not framed.endswith(FOOTER.pack(found)):
            raise self._damaged(record)
        if not self.index.agrees(record, file, found):
            raise self._replaced(record)
        return payload

    def block(self, records: Array) -> Block:
        """Return the records, of which there is at least one, in the order given."""
        extents = self.index.extents(records)
        for file in files_among(extents.files) if self.parts.has_copies else ():
            self.parts.check_copy(file)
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
        self._kept: dict[int, KeptFile] = {}
        self._plain_reads = 0
        self._is_cold = False  # whether the last plain read missed the page cache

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
        if self._plain_reads < max(len(self) * _SHARE_BEFORE_MAPPING, len(self.parts), 64):
            return None
        if self.parts.is_remote or self.are_large or not can_map(len(self.parts), self.index.nbytes):
            return None
        self._mapped = mapped = MappedFiles(*zip(*map(self.parts.local, range(len(self.parts)))))
        return mapped

    def _read(self, records: Array, extents: Extents, data: Array, bounds: Array) -> None:
        """Read in the order of the files, which is what disks and object stores do best."""
        order = records.argsort()
        extents, targets = Extents(*(column.take(order) for column in extents)), bounds.take(order)
        if self.are_large:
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
        for file, its_starts, its_views in groups if self._is_cold else ():
            if local := self.parts.local(file):
                announce(local[0], its_starts, its_views)
        threads = REMOTE_FILES_AT_ONCE if self.parts.is_remote else 1
        for _ in map_ahead(lambda group: self.parts.read(*group), groups, threads, at_once=True):
            pass
        self._is_cold = blocks_read() > before

    def _read_and_keep(self, file: int, position: int, size: int) -> bytes:
        self._kept.pop(file, None)
        framed = bytearray(size)
        self.parts.read(file, [position], [memoryview(framed)])
        if KeptFile.has_room() and (local := self.parts.local(file)):
            self._kept[file] = KeptFile(*local)
        return bytes(framed)

    def _damaged(self, record: int) -> CorruptRecordError:
        return CorruptRecordError(
            "the record does not match its checksum: the file is damaged, has changed since it was opened, "
            "or has a stale index. Check it with `tfrcodec verify`, and renew any index.",
            *self.locate(record),
        )

    def _replaced(self, record: int) -> CorruptRecordError:
        cause = f"the file has changed since it was opened, and has another record here. {REOPEN}"
        return CorruptRecordError(cause, *self.locate(record))
