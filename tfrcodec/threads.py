"""Overlap work on blocks. Checksums, inflate, deflate, Pillow and file I/O all release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from threading import Event
from typing import TypeVar

from tfrcodec.errors import positive_int

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_THREADS = 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    at_once: bool = False,
    one_thread: bool = False,
) -> Generator[Result, None, None]:
    """Like `map`, with up to `threads` calls running ahead of the consumer. With 1, no thread starts.

    `items` is advanced only by the consumer's thread, and an error from it is raised after the
    results before it. Unless `at_once`, the first item runs inline, so a small job starts no thread.
    Pass `one_thread` if `function` makes many short NumPy calls: each hands over the GIL, which
    costs more than the call, so two such threads are slower than one.
    """
    threads = None if threads is None else positive_int("workers", threads)
    items = iter(items)
    yield from map(function, islice(items, 0 if at_once else 1))
    second = list(islice(items, 1))
    if not second:
        return
    items = chain((second.pop() for _ in range(1)), items)
    threads = threads or min(_MOST_DEFAULT_THREADS, usable_cores())
    if threads == 1:
        yield from map(function, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = 1 if one_thread else threads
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


def map_fetching(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map_ahead`, but the threads take turns to advance `items`, so fetching runs ahead as well.

    `items` must not block for long, nor mind which thread runs it.
    """
    from concurrent.futures import Future, ThreadPoolExecutor

    items = iter(items)

    def work(turn: Event, next_turn: Event) -> list[Result]:
        turn.wait()
        try:
            fetched = list(islice(items, 1))
        finally:
            next_turn.set()
        return list(map(function, fetched))

    running: deque[Future[list[Result]]] = deque()
    pool, turn = ThreadPoolExecutor(threads, "tfrcodec"), Event()
    turn.set()
    try:
        for _ in range(threads):
            running.append(pool.submit(work, turn, turn := Event()))
        while made := running.popleft().result():
            running.append(pool.submit(work, turn, turn := Event()))
            yield made.pop()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
