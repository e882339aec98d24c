"""Tell a file's compression from its content, and give the uncompressed bytes.

ISA-L inflates. It drops the output of a call that meets damage, so at any trouble zlib goes over
that member again, to give every byte before the damage and to name it. A compressed pipe cannot
be read twice, so it is left to zlib from the start.
"""

from __future__ import annotations

import zlib
from collections.abc import Generator, Iterator
from typing import Any, Literal

from tfrcodec.errors import CorruptRecordError
from tfrcodec.framing.checksum import HEADER, header_is_valid
from tfrcodec.storage.files import File, refuse_if_cut_behind

Codec = Literal["gzip", "zlib"]
WINDOW_BITS = {"gzip": 31, "zlib": 15}

_FIRST_READ = 1 << 15  # a file below this size takes one read
_STEP = 1 << 20

_UNPACK = "Decompress it first: a TFRecord file is plain, gzip or zlib."
_OTHER_FORMATS = {
    b"version http": "a Git LFS pointer, not the data. Fetch it with: git lfs pull",
    b"\x83\xafp\xd1\r\x88J?": "an ArrayRecord file, not a TFRecord file. Read it with array_record.",
    b"BZh": f"compressed with bzip2. {_UNPACK}",
    b"\xfd7zXZ\x00": f"compressed with xz. {_UNPACK}",
    b"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    b"\x04\x22\x4d\x18": f"compressed with LZ4. {_UNPACK}",
    b"\xff\x06\x00\x00sNaPpY": f"compressed with Snappy. {_UNPACK}",
    b"PK\x03\x04": "a zip archive, not a TFRecord file. Unpack it first.",
    b"PAR1": "a Parquet file, not a TFRecord file. Make one with: tfrcodec convert",
    b"ARROW1": "an Arrow file, not a TFRecord file. Make one with: tfrcodec convert",
    b"\x93NUMPY": "a NumPy file, not a TFRecord file. Make one with: tfrcodec convert",
    b"\x89HDF": "an HDF5 file, not a TFRecord file.",
    b"\x89PNG": "a PNG image, not a TFRecord file.",
    **dict.fromkeys(
        [b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"],
        "a web page, not a TFRecord file. A download may have given a login or error page.",
    ),
}


class StreamDamage(Exception):
    """A compressed stream is cut or damaged. Every byte before the damage has been given."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


def detect(head: bytes, name: str, *, assume_plain: bool = False) -> Codec | None:
    """Return the compression of a file that starts with `head`: 12 bytes or more, or all that it has.

    With `assume_plain`, content of no known format counts as a plain file with a damaged start.
    """
    if not head or header_is_valid(head):
        return None
    if head.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    if _is_zlib(head):
        return "zlib"
    for magic, description in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise CorruptRecordError(f"this is {description}", name)
    if assume_plain:
        return None
    if len(head) < HEADER.size:
        cause = "the file is cut inside its first header, or is not a TFRecord file."
    else:
        cause = (
            "this is not a TFRecord file (plain, gzip or zlib), or its first header is damaged. "
            "If it is damaged, rescue the rest with: tfrcodec repair"
        )
    raise CorruptRecordError(cause, name, 0, 0)


def _is_zlib(head: bytes) -> bool:
    """RFC 1950's header, unless it is followed by the four zero bytes that end a record's length."""
    start = int.from_bytes(head[:2])
    return start & 0x8F20 == 0x0800 and start % 31 == 0 and head[4:8] != bytes(4)


def _arrived(result: Any) -> Any:
    """A read gives None when a non-blocking stream has nothing yet, which must not pass for its end."""
    if result is None:
        raise BlockingIOError(
            "the stream is non-blocking and has no data yet. Use os.set_blocking(fd, True)."
        )
    return result


class RecordStream:
    """The uncompressed bytes of a file, as a context manager."""

    compression: Codec | None

    def __init__(self, file: File, assume_plain: bool) -> None:
        self._file = file
        self._assume_plain = assume_plain

    def __enter__(self) -> RecordStream:
        file = self._file
        self._opened = file.open()
        raw: Any = self._opened.__enter__()
        try:
            read = getattr(raw, "read1", raw.read)  # does not wait for a pipe to fill the request
            head = _arrived(read(_FIRST_READ))
            while 0 < len(head) < HEADER.size and (more := _arrived(read(_FIRST_READ))):
                head += more
            self.compression = detect(head, file.name, assume_plain=self._assume_plain)
        except BaseException:
            self.__exit__()
            raise
        self._ready = memoryview(head)
        self._raw = None
        self._pieces: Iterator[bytes] = iter(())
        if self.compression:
            self._ready = memoryview(b"")
            self._pieces = _inflate(_Input(raw, head), self.compression)
        elif len(head) != file.size or len(head) == _FIRST_READ:
            if hasattr(raw, "readinto"):
                self._raw = raw
            else:
                self._pieces = iter(lambda: _arrived(read(_STEP)), b"")
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.__exit__(None, None, None)

    def readinto(self, buffer: memoryview) -> int:
        """Fill the start of `buffer`, and return how much. It is 0 only at a clean end."""
        ready = self._ready
        if not ready:
            if self._raw is not None:
                if not (size := _arrived(self._raw.readinto(buffer))) and len(buffer):
                    refuse_if_cut_behind(self._file, self._raw)
                return size
            ready = memoryview(next(self._pieces, b""))
        size = min(len(ready), len(buffer))
        buffer[:size] = ready[:size]
        self._ready = ready[size:]
        return size


def open_records(file: File, *, assume_plain: bool = False) -> RecordStream:
    return RecordStream(file, assume_plain)


class _Input:
    """Compressed bytes, with a way back to those that a member did not use."""

    def __init__(self, raw: Any, head: bytes) -> None:
        self.raw = raw
        self.data = head
        self.at = 0
        self.seekable = hasattr(raw, "seekable") and raw.seekable()

    def take(self, size: int) -> memoryview:
        if self.at == len(self.data):
            self.data, self.at = _arrived(self.raw.read(_STEP)), 0
        piece = memoryview(self.data)[self.at : self.at + size]
        self.at += len(piece)
        return piece

    def has_more(self) -> bool:
        size = len(self.take(1))
        self.at -= size
        return size > 0

    def tell(self) -> int:
        return self.raw.tell() - len(self.data) + self.at

    def seek(self, position: int) -> None:
        self.raw.seek(position)
        self.data, self.at = b"", 0


def _inflate(source: _Input, codec: Codec) -> Iterator[bytes]:
    is_first = True
    while source.has_more():
        given: int | None = 0
        if source.seekable:
            start = source.tell()
            given = yield from _fast_member(source, codec)
            if given is not None:
                source.seek(start)
        if given is not None:
            for piece in _careful_member(source, codec, is_first):
                if len(piece) > given:
                    yield piece[given:]
                given = max(0, given - len(piece))
        is_first = False


def _fast_member(source: _Input, codec: Codec) -> Generator[bytes, None, int | None]:
    """Yield one member's bytes. Return None at its end, or at trouble the number of bytes given."""
    from isal import igzip_lib, isal_zlib

    inflater = igzip_lib.IgzipDecompressor(
        igzip_lib.DECOMP_GZIP if codec == "gzip" else igzip_lib.DECOMP_ZLIB
    )
    given = 0
    step = 1 << 14  # it grows, since what a small member leaves unused is copied
    try:
        while not inflater.eof:
            data: Any = b""
            if inflater.needs_input:
                if not (data := source.take(step)):
                    return given
                step = min(4 * step, _STEP)
            if piece := inflater.decompress(data, _STEP):
                given += len(piece)
                yield piece
    except isal_zlib.error:  # type: ignore[misc]  # the stubs call it an instance
        return given
    if len(inflater.unused_data) > source.at:
        return given
    source.at -= len(inflater.unused_data)
    return None


def _careful_member(source: _Input, codec: Codec, is_first: bool) -> Iterator[bytes]:
    """Yield one member's bytes, up to the last one before any damage."""
    inflater = zlib.decompressobj(WINDOW_BITS[codec])
    step, given = 1 << 14, 0  # deflate packs at most 1,032 bytes into one, which bounds a piece
    while not inflater.eof:
        if not (data := source.take(step)):
            raise StreamDamage(f"the file is cut: its {codec} stream has no end")
        before = inflater.copy()
        try:
            piece = inflater.decompress(data)
        except zlib.error as error:
            if step > 1:
                inflater, step = before, 1
                source.at -= len(data)
                continue
            if is_first or given:
                raise StreamDamage(
                    f"the {codec} stream is damaged ({str(error).rpartition(': ')[2]})"
                ) from None
            raise StreamDamage(f"the {codec} stream is followed by damaged or foreign bytes") from None
        given += len(piece)
        yield piece
    source.at -= len(inflater.unused_data)
