"""Write columns, rows or payloads to files."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from types import TracebackType
from typing import Any, Self

from tfrcodec.errors import SchemaError
from tfrcodec.example.encoder import Encoder
from tfrcodec.example.parse import parse_block
from tfrcodec.example.row_buffer import RowBuffer
from tfrcodec.example.specs import Schema
from tfrcodec.framing.block import Block, frame_payloads
from tfrcodec.storage import BY_SUFFIX, Compression, Sink, StorageOptions, display_name, write_blocks
from tfrcodec.stream import read_blocks

_PAYLOAD_BYTES = 2**21


def write(
    path: Any,
    data: Any,
    schema: Schema | None = None,
    *,
    compression: Compression = BY_SUFFIX,
    shards: int | None = None,
    shard_bytes: int | None = None,
    fast_deflate: bool = False,
    workers: int | None = None,
    storage_options: StorageOptions | None = None,
) -> int:
    """Write `data` as one file or as shards, whole or not at all, and return the number of records.

    `data` is a dict of columns, an iterable of row dicts, a DataFrame, an Arrow table or stream,
    or the result of `read_batches`.
    """
    count: int | None
    if hasattr(data, "__arrow_c_stream__"):
        from tfrcodec.arrow import import_batches

        batches, schema, count = import_batches(data, schema)
        blocks = _batch_blocks(batches, Encoder(schema, display_name(path)), workers)
    elif getattr(data, "yields_batches", False):
        blocks, count = _batch_blocks(data, Encoder(schema, display_name(path)), workers), None
    elif isinstance(data, Mapping):
        blocks = Encoder(schema, display_name(path)).encode_columns(data, workers)
        count = None
        with contextlib.suppress(TypeError):  # the encoder says what is wrong with the column
            count = len(next(iter(data.values()), ()))
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
        blocks = _row_blocks(data, Encoder(schema, display_name(path)))
        count = len(data) if isinstance(data, list | tuple) else None
    else:
        raise TypeError(
            f"data is a dict of columns, an iterable of row dicts or a table, not a {type(data).__name__}"
        )
    return write_blocks(
        path,
        blocks,
        compression=compression,
        shards=shards,
        count=count,
        shard_bytes=shard_bytes,
        fast_deflate=fast_deflate,
        workers=workers,
        storage_options=storage_options,
    )


def _batch_blocks(
    batches: Iterable[Mapping[str, Any]], encoder: Encoder, workers: int | None
) -> Iterator[Block]:
    buffer = RowBuffer(encoder)
    for columns in batches:
        yield from buffer.add_columns(columns, workers, check_first=False)
    if buffer.size:
        yield buffer.take_block()


def write_batches(
    path: Any,
    batches: Iterable[Mapping[str, Any]],
    schema: Schema | None = None,
    *,
    count: int | None = None,
    workers: int | None = None,
    **options: Any,
) -> int:
    """Like `write`, with all of its options, for an iterable of dicts of columns.

    Giving the total `count` of records lets shards be written in one pass.
    """
    blocks = _batch_blocks(batches, Encoder(schema, display_name(path)), workers)
    return write_blocks(path, blocks, count=count, workers=workers, **options)


def _row_blocks(rows: Iterable[Mapping[str, Any]], encoder: Encoder) -> Iterator[Block]:
    buffer = RowBuffer(encoder)
    yield from buffer.add_all(rows)
    if buffer.size:
        yield buffer.take_block()


class Writer:
    """Writes one file, which appears when the writer closes. An error inside `with` leaves the old file.

    Each call takes its data at once, so the caller may reuse it. A call that is refused writes nothing.
    """

    _closed = True

    def __init__(
        self,
        path: Any,
        schema: Schema | None = None,
        *,
        compression: Compression = BY_SUFFIX,
        append: bool = False,
        fast_deflate: bool = False,
        storage_options: StorageOptions | None = None,
    ) -> None:
        self._encoder = Encoder(schema, display_name(path))
        self._rows = RowBuffer(self._encoder)
        self._payloads: list[bytes] = []
        self._payload_bytes = 0
        self._sink = Sink(
            path,
            compression=compression,
            append=append,
            fast_deflate=fast_deflate,
            storage_options=storage_options,
        )
        self._closed = False
        if self._sink.existing is not None:
            with self._aborting():
                for block in read_blocks([self._sink.existing]):
                    self._keep(block)

    def write(self, row: Mapping[str, Any]) -> None:
        """Add one record, from a dict of values."""
        if self._payloads or self._closed:
            self._drain()
        if self._rows.add(row):
            self._drain()

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Add a record for each row of a dict of columns."""
        if self._payloads or self._closed or not self._rows.waits_for_a_kind():
            self._drain()
        before = self._encoder.count + self._rows.size
        try:
            for block in self._rows.add_columns(columns, None, check_first=True):
                before = -1
                self._sink.write(block)
        except BaseException as error:
            if before != self._encoder.count + self._rows.size:  # a part of the batch was taken
                self._abort(error)
            raise

    def write_record(self, payload: bytes) -> None:
        """Add one record with any payload."""
        if self._rows.size or self._closed:
            self._drain()
        if type(payload) is not bytes:
            payload = memoryview(payload).tobytes()
        if len(payload) > _PAYLOAD_BYTES:  # framed at once, so that one past the limit is refused at its call
            self._drain()
            self._send(frame_payloads([payload], self._encoder.locator(self._encoder.count)))
            return
        self._payloads.append(payload)
        self._payload_bytes += len(payload) + 64
        if self._payload_bytes > _PAYLOAD_BYTES:
            self._drain()

    def flush(self) -> None:
        """Write out the records so far. After a failure they are in a hidden file that the error names."""
        self._drain()
        with self._aborting():
            self._sink.flush()

    def close(self) -> None:
        """Finish the file and put it in place."""
        if not self._closed:
            self._drain()
            with self._aborting():
                self._sink.commit()
            self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            self.close()
        else:
            self._abort(error)

    def __del__(self) -> None:
        if not self._closed and not self._sink.is_inherited:
            warning = RuntimeWarning(f"{self._sink.name} was not written: its Writer was never closed.")
            self._abort(warning)
            warnings.warn(
                " ".join([str(warning), *getattr(warning, "__notes__", [])]), RuntimeWarning, stacklevel=1
            )

    def _keep(self, block: Block) -> None:
        if not self._encoder.kinds.given:
            with contextlib.suppress(SchemaError):  # payloads need not be Examples
                self._encoder.kinds.learn(parse_block(block))
        self._send(block)

    def _drain(self) -> None:
        """Send on the rows or payloads that wait."""
        if self._closed:
            raise ValueError(f"the writer of {self._sink.name} is closed")
        with self._aborting():
            if self._rows.size:
                self._sink.write(self._rows.take_block())
            elif self._payloads:
                payloads, self._payloads, self._payload_bytes = self._payloads, [], 0
                self._send(frame_payloads(payloads))

    def _send(self, block: Block) -> None:
        with self._aborting():
            self._sink.write(block)
        self._encoder.count += len(block)

    @contextlib.contextmanager
    def _aborting(self) -> Iterator[None]:
        """After a failure here records may be missing, so the file must never be put in place."""
        try:
            yield
        except BaseException as error:
            self._abort(error)
            raise

    def _abort(self, error: BaseException) -> None:
        if not self._closed:
            self._closed = True
            self._sink.abort(error)
