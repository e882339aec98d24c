"""Overlap work on blocks. Checksums, inflate, deflate, Pillow and file I/O all release the GIL."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

from tfrcodec.errors import positive_int

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_DEFAULT_THREADS = 8


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(workers: int | None, most: int = _MOST_DEFAULT_THREADS) -> int:
    """Return `workers`, checked, or by default the number of cores up to `most`."""
    return min(most, usable_cores()) if workers is None else positive_int("workers", workers)


def refuse_if_forked(process: int) -> None:
    """A fork copies no thread, and shares each open file's position with its parent."""
    if os.getpid() != process:
        raise RuntimeError("this read or write began before a fork. Start it in the process that uses it.")


class Pool:
    """Threads that start with the first call. While the interpreter exits, calls run inline."""

    def __init__(self, threads: int) -> None:
        self._threads, self._process = threads, os.getpid()
        self._executor: ThreadPoolExecutor | None = None

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        import concurrent.futures as futures

        refuse_if_forked(self._process)
        try:
            self._executor = self._executor or futures.ThreadPoolExecutor(self._threads, "tfrcodec")
            return self._executor.submit(function, *arguments)
        except RuntimeError as error:
            if "shutdown" not in str(error):  # as in `atexit`, or on a thread that outlives the main one
                raise
        if self._executor:
            self._executor.shutdown()  # earlier calls finish first
        done: Future[Result] = futures.Future()
        try:
            done.set_result(function(*arguments))
        except Exception as error:
            done.set_exception(error)
        return done

    def result(self, future: Future[Result]) -> Result:
        refuse_if_forked(self._process)
        return future.result()

    def stop(self, wait: bool = True, cancel: bool = True) -> None:
        if self._executor and os.getpid() == self._process:
            self._executor.shutdown(wait, cancel_futures=cancel)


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
    threads = thread_count(threads)
    if threads == 1:
        yield from map(function, items)
        return
    threads = 1 if one_thread else threads
    running: deque[Future[Result]] = deque()
    failure = None
    pool = Pool(threads)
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
                yield pool.result(running.popleft())
        while running:
            yield pool.result(running.popleft())
    finally:
        pool.stop(wait=False)
    if failure is not None:
        raise failure


def map_fetching(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map_ahead`, but the threads take turns to advance `items`, so fetching runs ahead as well.

    `items` must not block for long, nor mind which thread runs it.
    """
    items = iter(items)

    def work(turn: Event, next_turn: Event) -> list[Result]:
        turn.wait()
        try:
            fetched = list(islice(items, 1))
        finally:
            next_turn.set()
        return list(map(function, fetched))

    running: deque[Future[list[Result]]] = deque()
    pool, turn = Pool(threads), Event()
    turn.set()
    try:
        for _ in range(threads):
            running.append(pool.submit(work, turn, turn := Event()))
        while made := pool.result(running.popleft()):
            running.append(pool.submit(work, turn, turn := Event()))
            yield made.pop()
    finally:
        pool.stop(wait=False, cancel=False)  # a cancelled call would never pass its turn on
