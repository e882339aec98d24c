"""Write a folder of part files so that it changes all at once, or not at all. It needs no JVM.

Each attempt of each task writes a file of its own in a hidden folder. The commit moves in only the
files that Spark names, one for each task, so failed, retried and speculative attempts leave no trace.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from tfrcodec.errors import TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.spark.folders import record_files, walk
from tfrcodec.spark.options import Options
from tfrcodec.storage import File, atomic_file, display_name, write_blocks
from tfrcodec.storage.files import Store
from tfrcodec.storage.local import LOCAL, absolute
from tfrcodec.storage.locations import locate
from tfrcodec.storage.names import FOLDER_MARKER
from tfrcodec.storage.shard_sets import check_settled
from tfrcodec.storage.swap import swap_files

_SUCCESS = "_SUCCESS"
_SUFFIXES = {None: "", "gzip": ".gz", "zlib": ".zlib"}
_NOT_SHARED = (
    "this job's staged files are not there. Either it has ended, or this machine has a disk of its own: "
    "the driver and all executors must share this path, so use a URL or a network mount."
)


class Part(NamedTuple):
    """A staged file, and the name that it gets at the commit."""

    staged: str
    final: str


def _token() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True)
class Output:
    """One job's write. It is made on the driver, and copies of it run the tasks and the commit."""

    url: str = field(repr=False)  # or an absolute path
    options: Options
    job: str = field(default_factory=_token)

    @classmethod
    def of(cls, options: Options) -> Output:
        text = options.paths[0]
        store, path = locate(text, options.storage_options)
        return cls(absolute(path) if store is LOCAL else text, options)

    @property
    def name(self) -> str:
        return display_name(self.url)

    def has_records(self) -> bool:
        store, folder = self._locate()
        check_settled(store, folder, FOLDER_MARKER)
        is_file = isinstance(store.find(folder), File)
        return is_file or any(record_files(entries) for _, entries in walk(store, folder))

    def begin(self, overwrite: bool) -> None:
        """Stage `_SUCCESS`. By it tasks know that the job goes on, and that they share its disk."""
        self._check_folder(overwrite)
        with atomic_file(self._staged_url(_SUCCESS), self.options.storage_options):
            pass

    def _check_running(self) -> None:
        store, folder = self._locate()
        if store.find(store.join(store.join(folder, self._staging), _SUCCESS)) is None:
            self.abort()  # a task that outlives its job must not leave a file either
            raise TFRecordError(_NOT_SHARED, self.name)

    def _check_folder(self, overwrite: bool) -> None:
        store, folder = self._locate()
        if isinstance(store.find(folder), File):
            raise NotADirectoryError(
                f"{self.name} is a file, and Spark writes a folder. Choose another path."
            )
        if not overwrite:  # adding to a half-replaced folder would make it look whole
            check_settled(store, folder, FOLDER_MARKER)

    def write_part(self, partition: int, blocks: Iterable[Block]) -> Part | None:
        """Stage one attempt's records. An empty partition gets no file, unless it is the first."""
        blocks = filter(len, blocks)
        first = [block] if (block := next(blocks, None)) else []
        if partition and not first:
            return None
        self._check_running()
        options = self.options
        part = Part(
            f"part-{partition:05}-{_token()}",
            f"part-{partition:05}-{self.job}.tfrecord{_SUFFIXES[options.compression]}",
        )
        write_blocks(
            self._staged_url(part.staged),
            chain(first, blocks),
            compression=options.compression,
            fast_deflate=options.fast_deflate,
            storage_options=options.storage_options,
        )
        self._check_running()
        return part

    def commit(self, parts: Sequence[Part], overwrite: bool) -> None:
        """Move the parts in, and with `overwrite` the old files out. An error leaves all as it was."""
        self._check_folder(overwrite)
        store, folder = self._locate()
        staging = store.join(folder, self._staging)
        staged = store.entries(staging)
        if not all(part.staged in staged for part in parts):
            raise TFRecordError(_NOT_SHARED, self.name)
        moves = [(store.join(staging, part.staged), store.join(folder, part.final)) for part in parts]
        moves.append((store.join(staging, _SUCCESS), store.join(folder, _SUCCESS)))
        swap_files(store, folder, moves, lambda: _replaced(store, folder, overwrite))
        # The data is in place, so nothing from here on may fail the job: a rerun would add it twice.
        with suppress(OSError):
            self.abort()
            if overwrite and store is LOCAL:
                _remove_empty_partitions(folder)

    def abort(self) -> None:
        """Remove this job's staged files, and nothing else."""
        store, folder = self._locate()
        staging = store.join(folder, self._staging)
        if store is LOCAL:
            shutil.rmtree(staging, ignore_errors=True)
        else:
            store.remove([store.join(staging, name) for name in store.entries(staging)])

    @property
    def _staging(self) -> str:
        return f"_temporary-{self.job}"

    def _staged_url(self, name: str) -> str:
        return f"{self.url.rstrip('/')}/{self._staging}/{name}"

    def _locate(self) -> tuple[Store, str]:
        return locate(self.url, self.options.storage_options)


def _replaced(store: Store, folder: str, overwrite: bool) -> list[str]:
    """Return the old `_SUCCESS` and, to overwrite, all that a read would find and Hadoop's checksums."""
    old = [store.find(store.join(folder, _SUCCESS))]
    for _, entries in walk(store, folder) if overwrite else ():
        for name, file in record_files(entries).items():
            old += [file, entries.get(f".{name}.crc")]
    return [file.location for file in old if isinstance(file, File)]


def _remove_empty_partitions(folder: str) -> None:
    for names, _ in reversed(list(walk(LOCAL, folder))[1:]):
        with suppress(OSError):  # it holds something else
            os.rmdir(os.path.join(folder, *names))
