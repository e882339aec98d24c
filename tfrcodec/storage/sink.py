"""Write blocks to one record file, while the caller makes the next."""

from __future__ import annotations

import os
import zlib
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Final, Literal, TypeAlias

from tfrcodec.errors import TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.storage.files import File
from tfrcodec.storage.inflate import WINDOW_BITS, Codec, open_records
from tfrcodec.storage.locations import Destination, StorageOptions, as_text, display_name
from tfrcodec.storage.names import COMPRESSION_BY_SUFFIX
from tfrcodec.storage.pending import Pending, to_file_object
from tfrcodec.storage.swap import Target, swap
from tfrcodec.threads import Pool, refuse_if_forked

if TYPE_CHECKING:
    from concurrent.futures import Future

BY_SUFFIX: Final = "auto"
Compression: TypeAlias = Literal["auto", "gzip", "zlib"] | None

_WORTH_A_THREAD = 1 << 17
_QUEUED_BLOCKS = 2
_UNWRITABLE_SUFFIXES = (".bz2", ".xz", ".zst", ".zstd", ".lz4", ".snappy", ".zip")


def choose_codec(compression: Compression, name: str) -> Codec | None:
    if compression == BY_SUFFIX:
        suffix = os.path.splitext(name)[1].lower()
        if suffix in _UNWRITABLE_SUFFIXES:
            raise ValueError(f"{name}: TFRecord files have no {suffix} compression. Use .gz or .zlib.")
        return COMPRESSION_BY_SUFFIX.get(suffix)
    # TensorFlow spells them "GZIP", "ZLIB" and "".
    codec: Any = compression.lower() or None if isinstance(compression, str) else compression
    if codec not in (None, "gzip", "zlib"):
        raise ValueError(f'compression must be "gzip", "zlib" or None, not {compression!r}')
    return codec


class BlockWriter:
    """Compresses and writes blocks in order, large ones on a thread of its own."""

    def __init__(self, pending: Pending, codec: Codec | None, fast_deflate: bool, threaded: bool) -> None:
        self.pending = pending
        self.process = os.getpid()
        self._threaded = threaded
        self._thread = Pool(1)
        self._queue: deque[Future[None]] = deque()
        self._failure: BaseException | None = None
        self._deflater: Any = None
        if codec and fast_deflate:
            from isal import isal_zlib

            self._deflater = isal_zlib.compressobj(wbits=WINDOW_BITS[codec])
            self._flush_mode = isal_zlib.Z_SYNC_FLUSH
        elif codec:  # TensorFlow's settings
            self._deflater = zlib.compressobj(wbits=WINDOW_BITS[codec], memLevel=9)
            self._flush_mode = zlib.Z_PARTIAL_FLUSH

    def write(self, block: Block) -> None:
        refuse_if_forked(self.process)
        data = block.framed().data
        if self._threaded and (self._queue or len(data) >= _WORTH_A_THREAD):
            self._wait(_QUEUED_BLOCKS)
            self._queue.append(self._thread.submit(self._put, data))
        else:
            self._put(data)

    def _put(self, data: memoryview | None, flush_mode: int = zlib.Z_FINISH) -> None:
        """Write `data`, or without it flush. Nothing follows a failure, which may have left a gap."""
        if self._failure is not None:
            raise self._failure
        try:
            if self._deflater is None:
                piece = data
            else:
                piece = self._deflater.flush(flush_mode) if data is None else self._deflater.compress(data)
            if piece:
                self.pending.write(piece)
            if data is None:
                self.pending.flush()
        except BaseException as error:
            self._failure = error
            raise

    def _wait(self, left: int = 0) -> None:
        refuse_if_forked(self.process)
        while self._queue and (len(self._queue) > left or self._queue[0].done()):
            self._queue[0].result()
            self._queue.popleft()

    def flush(self) -> None:
        self._wait()
        self._put(None, self._flush_mode if self._deflater else 0)

    def finish(self) -> None:
        """Write all that is queued, and end the compressed stream."""
        self._wait()
        self._put(None)
        self._deflater = None  # a second call adds nothing
        self.stop()

    def stop(self) -> None:
        self._thread.stop()


class Sink:
    """One record file, which appears at `commit`. A block must not change after it is given to `write`."""

    def __init__(
        self,
        path: Destination,
        *,
        compression: Compression = BY_SUFFIX,
        append: bool = False,
        fast_deflate: bool = False,
        storage_options: StorageOptions = None,
        threaded: bool = True,
    ) -> None:
        self.name = display_name(path)
        self.existing: File | None = None
        self._flushed = self._ended = False
        self._append = append
        text = as_text(path)
        self._target = None if text is None else Target.of(text, storage_options)
        if self._target is None:
            if append:
                raise ValueError('append=True needs a path. To add to an open file, open it with "ab".')
            codec = choose_codec(compression, self.name)
            # A caller's file may be tied to the caller's thread.
            pending, threaded = to_file_object(path), False
        else:
            if self._target.total is not None:
                raise ValueError(f"{self.name} names a set of shards, but this writes one file. Use write().")
            codec = (
                self._prepare_append(self._target, compression)
                if append
                else choose_codec(compression, self.name)
            )
            self._stale = [] if append else self._target.stale_shards()
            pending = self._target.store.create(self._target.path, like=next(iter(self._stale), None))
        self._writer = BlockWriter(pending, codec, fast_deflate, threaded)

    def _prepare_append(self, target: Target, compression: Compression) -> Codec | None:
        old = target.plain()
        self._stamps = [file.stamp() for file in old]
        if not old and target.shards():
            raise TFRecordError(
                "this is a set of shards, and only a single file can be appended to", self.name
            )
        if not old or not old[0].size:
            return choose_codec(compression, self.name)
        self.existing = old[0]
        with open_records(self.existing) as stream:
            codec = stream.compression
        if compression != BY_SUFFIX and choose_codec(compression, self.name) != codec:
            raise TFRecordError(
                f"its compression is {codec}, so records cannot be appended with compression="
                f"{compression!r}. Leave the option out.",
                self.name,
            )
        return codec

    @property
    def is_inherited(self) -> bool:
        """Whether this is a fork's copy, which must leave the file to its parent."""
        return self._writer.process != os.getpid()

    def write(self, block: Block) -> None:
        self._writer.write(block)

    def flush(self) -> None:
        self._writer.flush()
        self._flushed = True

    def stage(self) -> None:
        """Do all that is slow or likely to fail, so that `commit` only renames."""
        self._writer.finish()
        if self._writer.pending.kept_at is not None:
            self._writer.pending.stage()

    def commit(self) -> None:
        """Make the file appear. If that fails, it is as after `abort`."""
        if self._ended:
            return
        target, pending = self._target, self._writer.pending
        try:
            self._writer.finish()
            if target is None or pending.kept_at is None:
                pending.publish()
            elif self._append:
                self._publish_appended(target, pending)
            elif self._stale:
                swap(target, [(pending.stage(), target.path)])
            else:
                pending.publish()
        except BaseException as error:
            self.abort(error)
            raise
        self._ended = True

    def _publish_appended(self, target: Target, pending: Pending) -> None:
        with target.store.lock(target.folder):
            if [file.stamp() for file in target.plain()] != self._stamps:
                self._flushed = True
                raise TFRecordError(
                    "another writer changed the file during this append, and its records would be lost. "
                    "Give each writer a file of its own.",
                    self.name,
                )
            pending.publish()

    def abort(self, error: BaseException | None = None) -> None:
        """Leave the old file. If anything was flushed, keep the new one hidden, and tell `error` where."""
        if self._ended or self.is_inherited:
            return
        self._ended = True
        pending = self._writer.pending
        if not self._flushed or pending.kept_at is None:
            self._writer.stop()
            pending.discard()
            return
        with suppress(Exception, KeyboardInterrupt):  # the failure that led here may come again
            self._writer.finish()
        self._writer.stop()
        with suppress(OSError):
            pending.close()
        if error is not None:
            error.add_note(f"{self.name} was left as it was. The flushed records are in {pending.kept_at}")
