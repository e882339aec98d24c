"""The files of an open source: their index, and where the bytes of each are to be read."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrcodec.dataset.index import RecordIndex
from tfrcodec.dataset.ranges import read_local, read_remote, stamp_of
from tfrcodec.dataset.saved_index import SavedIndex, file_bounds, load_index
from tfrcodec.dataset.spool import Spool
from tfrcodec.errors import CorruptRecordError, SourceNotFoundError, TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.framing.checksum import FOOTER, HEADER, header_is_valid
from tfrcodec.spans import Array, windows
from tfrcodec.storage import File
from tfrcodec.stream import OnCorrupt, file_blocks
from tfrcodec.threads import map_ahead

REMOTE_FILES_AT_ONCE = 16
REOPEN = "Open the Dataset again."


@dataclass(slots=True)
class _Part:
    """One file of the source. `file` is None for a stream, which cannot be read again."""

    name: str
    file: File | None
    spooled: bool
    stamp: str | None = None  # kept where not every checksum is known
    copied_at: tuple[int, ...] | None = None  # a spooled local file's stamp, when it last matched its copy

    def changed(self) -> CorruptRecordError:
        return CorruptRecordError(f"the file has changed since it was opened. {REOPEN}", self.name)

    def removed(self) -> SourceNotFoundError:
        return SourceNotFoundError("the file has been moved or removed since it was opened.", self.name)


def _is_plain(file: File) -> bool:
    if file.is_stream or file.size is None:
        return False
    return not file.size or header_is_valid(file.read_ranges([0], [HEADER.size])[0])


def _checksums(block: Block) -> Array:
    return windows(block.data, "<u4")[block.bounds[1:] - FOOTER.size]


class Parts:
    """Making one scans each file that has no saved index, and spools those without random access."""

    def __init__(self, files: list[File], on_corrupt: OnCorrupt) -> None:
        self.index = RecordIndex(sum(file.size or 0 for file in files))
        self.is_remote = False  # whether any read goes over a network
        self._parts: list[_Part] = []
        self._spool: Spool | None = None
        self._skips = on_corrupt != "raise"
        # One for each process, since a fork may copy a lock while another thread holds it.
        self._locks: dict[int, threading.Lock] = {}
        threads = REMOTE_FILES_AT_ONCE if any(file.url for file in files) else 1
        for part, found in map_ahead(self._examine, files, threads):
            self._parts.append(part)
            self.is_remote |= not part.spooled and part.file is not None and part.file.path is None
            if isinstance(found, SavedIndex):
                self.index.add(found.bounds, found.checksums, 0)
            elif part.spooled:
                self._spool = self._spool or Spool()
                self._spool.append(self._indexed(file_blocks(found, on_corrupt), self._spool))
            else:
                for _ in self._indexed(file_blocks(found, on_corrupt)):
                    pass
            self.index.end_file(complete=part.stamp is None)

    def __len__(self) -> int:
        return len(self._parts)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_locks": {}}

    def name(self, number: int) -> str:
        return self._parts[number].name

    def local(self, number: int) -> tuple[str, int] | None:
        """Return the local file that holds a part's records, and the size that it must have."""
        part = self._parts[number]
        if part.spooled:
            spool = self._living_spool()
            return spool.path, spool.size
        assert part.file is not None
        return None if part.file.path is None else (part.file.path, part.file.size or 0)

    def read(self, number: int, starts: list[int], targets: list[memoryview]) -> None:
        """Fill each target from its start in one file."""
        part = self._parts[number]
        try:
            if local := self.local(number):
                same = read_local(*local, starts, targets)
            else:
                assert part.file is not None
                same = read_remote(part.file, starts, targets)
                same = same and (part.stamp is None or part.stamp == part.file.stamp())
        except FileNotFoundError:
            raise part.removed() from None
        if not same:
            raise part.changed()

    @property
    def has_copies(self) -> bool:
        return self._spool is not None

    def check_copy(self, number: int) -> None:
        """Raise if a local file no longer holds the records that were spooled from it."""
        part = self._parts[number]
        if part.copied_at is None:
            return
        assert part.file is not None and part.file.path is not None
        try:
            if (stamp := stamp_of(part.file.path)) == part.copied_at:
                return
            found = [np.zeros(0, np.uint32), *map(_checksums, self._read_again(part.file))]
        except FileNotFoundError:
            raise part.removed() from None
        except TFRecordError as error:
            raise part.changed() from error
        if not np.array_equal(np.concatenate(found), self.index.checksums_in(number)):
            raise part.changed()
        part.copied_at = stamp

    def _examine(self, file: File) -> tuple[_Part, SavedIndex | File]:
        """Return a file's part, and its saved index or else the file to scan."""
        part = _Part(file.name, None if file.is_stream else file, spooled=not _is_plain(file))
        if part.spooled and part.file and file.path:
            part.copied_at = stamp_of(file.path)
        # Which records are damaged is known only after a scan.
        saved = None if part.spooled or self._skips else load_index(file)
        if saved and not saved.complete:
            part.stamp = file.stamp()
        return part, saved or file.preloaded()

    def _indexed(self, blocks: Iterable[Block], spool: Spool | None = None) -> Iterator[Block]:
        for block in blocks:
            bounds = file_bounds(block)
            self.index.add(bounds, _checksums(block), spool.size if spool else int(bounds[0]))
            yield block

    def _living_spool(self) -> Spool:
        assert self._spool is not None
        if not self._spool.exists():
            with self._locks.setdefault(os.getpid(), threading.Lock()):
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
                spool.append(self._read_again(part.file))
        return spool

    def _read_again(self, file: File) -> Iterable[Block]:
        """Any loss was reported the first time."""
        return file_blocks(file, (lambda _: None) if self._skips else "raise")
