"""Give all the uncompressed bytes that a file still yields, whatever is wrong with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from tfrcodec.errors import CorruptRecordError
from tfrcodec.framing.checksum import HEADER, header_is_valid
from tfrcodec.framing.losses import Kind, Loss
from tfrcodec.framing.resync import find_headers
from tfrcodec.storage import File, StreamDamage, detect, open_records
from tfrcodec.stream.deflate import GZIP_MAGIC, OVERRUN, first_block, inflate_what_remains

_HEAD_BYTES = 2**18
_NO_RECORDS = "nothing in this file is a record: it is another format, or all of it is damaged"


class Rescue:
    """A stream that never raises for damage, as a context manager.

    It is the usual stream for as long as that works. A file that can be opened again is then
    inflated past the damage. `damage` is the first fault that was met in the compression.
    """

    def __init__(self, file: File, assume_compressed: bool) -> None:
        self._file = file
        self._assume_compressed = assume_compressed
        self._exits = ExitStack()
        self._stream: Any = None
        self._chunks: Iterator[bytes] = iter(())
        self._ready = memoryview(b"")
        self._given = 0
        self._head = b""
        self._format: str | None = None
        self.size: int | None = None
        self.starts_well = False
        self.damage: Loss | None = None

    def __enter__(self) -> Rescue:
        with self._exits:
            if not self._assume_compressed:
                self._open_as_usual()
            if not self.starts_well and not self._file.is_stream:
                self._open_by_content()
            self._exits = self._exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def readinto(self, buffer: memoryview) -> int:
        if not self._ready and self._stream is not None:
            try:
                size = self._stream.readinto(buffer)
            except StreamDamage as damage:
                self._fail(damage.cause)
                if self.starts_well and self._may_hold_more():
                    self._open_by_content()
            else:
                self._given += size
                return size
        if not self._ready:
            self._ready = memoryview(next(self._chunks, b""))
        size = min(len(self._ready), len(buffer))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def may_hide_compression(self) -> bool:
        """Tell whether records inflate from near the start of a file that seemed plain and gave none."""
        if self.size is None or self._format or self._file.is_stream:
            return False
        return any(map(_holds_a_header, inflate_what_remains(self._head, lambda _: b"", None)))

    def explain(self, everything: Loss) -> Loss:
        """Return the loss of a whole file in which no record was found."""
        if self.damage or (everything.kind == "zeros" and not self._format):
            return self.damage or everything
        return everything._replace(kind="wrong format", cause=self._format or _NO_RECORDS)

    def _may_hold_more(self) -> bool:
        """A cut stream has no more, unless a short member was added to it and passed for its rest."""
        file = self._file
        if file.is_stream or not self.damage or self.damage.kind != "cut" or not file.size:
            return not file.is_stream
        start = max(1, file.size - OVERRUN)
        return GZIP_MAGIC in bytes(file.read_ranges([start], [file.size - start])[0])

    def _fail(self, cause: str) -> None:
        kind: Kind = "cut" if "cut" in cause else "compression"
        self._stream = None
        self.damage = self.damage or Loss(self._file.name, None, self._given, 0, kind, cause)

    def _open_as_usual(self) -> None:
        try:
            stream = self._stream = self._exits.enter_context(open_records(self._file, assume_plain=True))
        except CorruptRecordError as error:
            self._format = error.cause
            if self._file.is_stream:
                self.damage = Loss(self._file.name, 0, 0, 0, "wrong format", error.cause)
            return
        self.size = None if stream.compression else self._file.size
        head, filled = memoryview(bytearray(HEADER.size)), 0
        while filled < len(head) and (got := self.readinto(head[filled:])):
            filled += got
        self._ready = head[:filled]
        self.starts_well = header_is_valid(self._ready)

    def _open_by_content(self) -> None:
        """Read the file again, trusting no magic number. Bytes that were given are not given twice."""
        self._exits.close()
        raw = self._exits.enter_context(self._file.open())
        head = b""
        while len(head) < _HEAD_BYTES and (more := raw.read(_HEAD_BYTES)):
            head += more
        self._head = head
        skip = self._given if self.starts_well else 0
        self._stream, self._ready, self._given = None, memoryview(b""), skip
        start = first_block(head)
        if (
            self.starts_well
            or start is not None
            or self._assume_compressed
            or self._has_compression_magic(head)
        ):
            self.size = None
            self._chunks = _without_first(inflate_what_remains(head, raw.read, start), skip)
            if self._assume_compressed or (start is not None and not self.starts_well):
                self.damage = None
                self._fail("the start of the compressed stream is damaged")
        else:
            self.size, self.damage = self._file.size, None
            self._chunks = iter(lambda: raw.read(_HEAD_BYTES), b"")
            self._stream, self._ready = raw if hasattr(raw, "readinto") else None, memoryview(head)

    def _has_compression_magic(self, head: bytes) -> bool:
        """A magic number also turns up by chance, at the damaged start of a plain file."""
        codec = None if self._format else detect(head, self._file.name, assume_plain=True)
        if codec == "gzip" and not self.damage:
            return True
        return codec is not None and head[0] in b"\x1f\x78" and not _holds_a_header(head)


def _holds_a_header(data: bytes) -> bool:
    return len(find_headers(np.frombuffer(data, np.uint8), 0, len(data))) > 0


def _without_first(chunks: Iterator[bytes], skip: int) -> Iterator[bytes]:
    for chunk in chunks:
        if len(chunk) > skip:
            yield chunk[skip:]
        skip = max(0, skip - len(chunk))
