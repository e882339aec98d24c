"""Read a long reply as it arrives, and take it up again where it breaks off."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Generator, Iterable

from tfrcodec.errors import TFRecordError
from tfrcodec.threads import refuse_if_forked

ATTEMPTS = 4
_BATCH_BYTES = 2 << 20


def range_header(start: int, stop: int | None) -> str:
    return f"bytes={start}-{'' if stop is None else stop - 1}"


def pause_or_raise(error: Exception, attempt: int) -> None:
    """Wait before the next attempt, unless `error` would only come again."""
    if attempt >= ATTEMPTS - 1 or isinstance(error, FileNotFoundError | PermissionError | TFRecordError):
        raise error
    time.sleep(0.1 * 3**attempt)


def resumed(
    reply: Callable[[int], Iterable[bytes]], start: int, stop: int | None
) -> Generator[bytes, None, None]:
    """Yield the bytes from `start` to `stop`, from as many calls of `reply(position)` as it takes."""
    attempt = 0
    while stop is None or start < stop:
        try:
            for piece in reply(start):
                start, attempt = start + len(piece), 0
                yield piece
            if stop in (None, start):
                return
            raise ConnectionError(f"the reply ended at byte {start}, not at {stop}")
        except Exception as error:
            pause_or_raise(error, attempt)
            attempt += 1


def arriving(
    loop: asyncio.AbstractEventLoop, read: Callable[[int], Awaitable[bytes]]
) -> Generator[bytes, None, None]:
    """Yield a body that lives on another thread's `loop`. One batch arrives while the last is used."""

    async def batch() -> tuple[list[bytes], bool, Exception | None]:
        pieces, size = [], 0
        try:
            while size < _BATCH_BYTES and (piece := await read(_BATCH_BYTES)):
                pieces.append(piece)
                size += len(piece)
        except Exception as error:
            return pieces, False, error
        return pieces, size >= _BATCH_BYTES, None

    coming = asyncio.run_coroutine_threadsafe(batch(), loop)
    try:
        goes_on, process = True, os.getpid()
        while goes_on:
            refuse_if_forked(process)  # no thread runs `loop` there; `resumed` then connects anew
            pieces, goes_on, failure = coming.result()
            if goes_on:
                coming = asyncio.run_coroutine_threadsafe(batch(), loop)
            yield from pieces
            if failure:
                raise failure
    finally:
        coming.cancel()
