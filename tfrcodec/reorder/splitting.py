"""Divide a source by fractions, exactly."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from fractions import Fraction
from itertools import accumulate
from typing import TypeVar

import numpy as np

from tfrcodec.errors import TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.reader import count
from tfrcodec.reorder.lots import draw_lots, lots_at
from tfrcodec.reorder.spilling import Batch, scratch_folder, spill, take_in_pieces, unspill
from tfrcodec.spans import Array
from tfrcodec.storage import BY_SUFFIX, Compression, Sink, Source, StorageOptions, display_name, resolve
from tfrcodec.storage.swap import Target
from tfrcodec.stream import OnCorrupt, read_blocks

Path = TypeVar("Path", bound=str | os.PathLike[str])


def split(
    source: Source,
    parts: Mapping[Path, float],
    *,
    seed: int = 0,
    in_order: bool = False,
    temp_dir: str | os.PathLike[str] | None = None,
    compression: Compression = BY_SUFFIX,
    fast_deflate: bool = False,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> dict[Path, int]:
    """Write each record to one of `parts`, which maps paths to fractions, and return each part's count.

    The fractions add up to 1 or to 100, and each count is within one record of its share. Records
    are chosen at random by `seed`, or with `in_order` from the front, and keep their order. The
    source is read twice, so a pipe's records wait in `temp_dir`, or beside the first part.
    """
    shares = check_fractions(parts.values())
    check_paths(parts, storage_options)
    draw_lots(seed, 0, 0)  # refuses a seed that is no integer
    files = resolve(source, split, storage_options)
    with ExitStack() as stack:
        sinks = []
        for path in parts:
            sinks.append(
                Sink(
                    path, compression=compression, fast_deflate=fast_deflate, storage_options=storage_options
                )
            )
            stack.callback(sinks[-1].abort)
        blocks: Iterable[Block] = read_blocks(files, on_corrupt)
        if any(file.is_stream for file in files):
            folder = stack.enter_context(scratch_folder(temp_dir, next(iter(parts)), storage_options))
            spool = stack.enter_context(open(os.path.join(folder, "records"), "w+b"))
            total = 0
            for block in filter(len, blocks):
                spill(spool, Batch(block, np.zeros(len(block), np.uint64)))
                total += len(block)
            spool.seek(0)
            blocks = (batch.block for batch in unspill(spool))
        else:  # losses are reported once, on the second reading
            total = count(
                files, on_corrupt="raise" if on_corrupt == "raise" else lambda _: None, workers=workers
            )
        sizes = _apportion(total, shares)
        for part, block in _deal(blocks, total, _chooser(sizes, None if in_order else seed)):
            sinks[part].write(block)
        for sink in sinks:
            sink.stage()
        for sink in sinks:
            sink.commit()
    return dict(zip(parts, sizes))


def check_fractions(fractions: Iterable[float]) -> list[Fraction]:
    """Return the fractions scaled to add up to exactly 1."""
    given = list(fractions)
    if not all(0 <= fraction < math.inf for fraction in given):
        raise ValueError(f"fractions must be numbers from 0 up, not {given}.")
    exact = [Fraction(str(fraction)) for fraction in given]
    total = sum(exact)
    if not any(math.isclose(total, whole, rel_tol=1e-6) for whole in (1, 100)):
        raise ValueError(f"the fractions add up to {float(total):g}. Make that 1 or 100, as in 85/15.")
    return [fraction / total for fraction in exact]


def check_paths(paths: Iterable[str | os.PathLike[str]], storage_options: StorageOptions | None) -> None:
    seen = set()
    for path in paths:
        target = Target.of(os.fspath(path), storage_options)
        if target.total is not None:
            raise ValueError(f"{display_name(path)}: a part is one file. `tfrcodec convert` can shard it.")
        place = os.path.realpath(target.path).casefold()  # many disks take A and a for one name
        if place in seen:
            raise ValueError(f"{display_name(path)} is named for two parts. Give each its own file.")
        seen.add(place)


def _apportion(total: int, shares: list[Fraction]) -> list[int]:
    """Round each share of `total` down, and give what is left to the largest remainders."""
    sizes = [math.floor(total * share) for share in shares]
    by_remainder = sorted(range(len(sizes)), key=lambda part: sizes[part] - total * shares[part])
    for part in by_remainder[: total - sum(sizes)]:
        sizes[part] += 1
    return sizes


def _chooser(sizes: list[int], seed: int | None) -> Callable[[int, int], Array]:
    """Return a function from the first position and the count of some records to their parts."""
    total = sum(sizes)
    firsts = [first for first in accumulate(sizes[:-1]) if first < total]
    if seed is None:
        return lambda start, count: np.searchsorted(firsts, np.arange(start, start + count), "right")
    limits = lots_at(seed, total, firsts)
    return lambda start, count: limits.searchsorted(draw_lots(seed, start, count), "right")


def _deal(
    blocks: Iterable[Block], total: int, choose: Callable[[int, int], Array]
) -> Iterator[tuple[int, Block]]:
    done = 0
    for block in blocks:
        parts = choose(done, len(block))
        done += len(block)
        for part in np.bincount(parts).nonzero()[0].tolist():
            for piece in take_in_pieces(block, (parts == part).nonzero()[0]):
                yield part, piece
    if done != total:
        raise TFRecordError(
            f"the source changed while it was split: it had {total:,} records, then {done:,}."
        )
