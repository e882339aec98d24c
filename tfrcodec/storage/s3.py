"""Stream a large S3 object in one request for as long as that keeps up, and then in parallel ranges.

One connection to a nearby store carries gigabytes a second, and ranges only add work. One to a
distant store is capped far lower, and only more connections help.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from tfrcodec.storage.remote import WHOLE_FILE_BYTES, RemoteFile, RemoteStore
from tfrcodec.storage.replies import arriving, range_header, resumed

_SLOW_BYTES_PER_SECOND = 150e6
_PATIENCE_SECONDS = 0.25
# A paused stream keeps its connection, and s3fs waits without end when its pool of ten is empty.
_STREAMS = threading.BoundedSemaphore(4)


class S3Store(RemoteStore):
    def chunks(self, file: RemoteFile, start: int) -> Generator[bytes, None, None]:
        assert file.size is not None
        if file.size - start > WHOLE_FILE_BYTES and _STREAMS.acquire(blocking=False):
            try:
                stream = resumed(partial(self._reply, file), start, file.size)
                with self.errors(file.location), closing(stream):
                    for piece in _while_fast(stream):
                        start += len(piece)
                        yield piece
            finally:
                _STREAMS.release()
        yield from super().chunks(file, start)

    def fetch(self, file: RemoteFile, start: int, stop: int) -> bytes:
        with self.errors(file.location):
            return b"".join(resumed(partial(self._reply, file, stop=stop), start, stop))

    def _reply(self, file: RemoteFile, start: int, stop: int | None = None) -> Iterator[bytes]:
        """Unlike `cat_file`, this sees the ETag of every reply."""
        bucket, key, version = self.fs.split_path(file.location)
        options = {"Bucket": bucket, "Key": key, "Range": range_header(start, stop), **self.fs.req_kw}
        with file.blaming_change():
            reply = self.fs.call_s3("get_object", **options, **({"VersionId": version} if version else {}))
        loop = self.fs.loop
        try:
            size = int(reply.get("ContentRange", "").rpartition("/")[2] or reply["ContentLength"])
            file.check_unchanged(RemoteFile(self, file.location, size, reply.get("ETag", ""), ""))
            yield from arriving(loop, reply["Body"].read)
        finally:
            loop.call_soon_threadsafe(reply["Body"].close)


def _while_fast(stream: Iterator[bytes]) -> Iterator[bytes]:
    """Yield from `stream` until the wait for it, after the first piece, shows that it is slow."""
    waited, size, asked_at = 0.0, 0, None
    for piece in stream:
        if asked_at is not None:
            waited, size = waited + time.monotonic() - asked_at, size + len(piece)
        yield piece
        if waited > _PATIENCE_SECONDS + size / _SLOW_BYTES_PER_SECOND:
            return
        asked_at = time.monotonic()
