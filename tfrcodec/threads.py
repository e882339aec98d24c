"""Overlap work on blocks. NumPy, checksums, inflate and file I/O all release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Generator[Result, None, None]:
    """Like `map`, with up to `threads` calls running ahead of the consumer.

    `items` is advanced only by the consumer's thread, and an error from it is raised after
    the results before it. The first item runs inline, so a small job starts no thread.
    """
    threads = min(2, usable_cores()) if threads is None else threads
    items = iter(items)
    yield from map(function, islice(items, 1 if threads > 1 else None))
    if threads <= 1:
        return
    running: deque[Future[Result]] = deque()
    failure = None
    pool = ThreadPoolExecutor(threads, "tfrcodec")
    try:
        while True:
            try:
                running.append(pool.submit(function, next(items)))
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    if failure is not None:
        raise failure
