"""A uniform sample of records, taken in one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tfrcodec.framing.block import Block
from tfrcodec.spans import PADDING

_MOST_BYTES = 2**26


class Sample(NamedTuple):
    lot: float
    position: int
    block: Block


class Sampler:
    """Keeps the `size` records that draw the lowest lots, or fewer if they are very large."""

    def __init__(self, size: int, seed: int) -> None:
        self._size = size
        self._random = np.random.default_rng(seed)
        self._kept: list[Sample] = []
        self._bar = 1.0  # only a lot under this can still get in

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        position = 0
        for block in blocks:
            lots = self._random.random(len(block))
            rows = (lots < self._bar).nonzero()[0]
            for row in rows[lots[rows].argsort()[: self._size + 1]].tolist():
                self._kept.append(Sample(lots[row], position + row, _copy_of(block, row)))
            self._kept.sort()
            while len(self._kept) > self._size or self._too_large():
                self._bar = self._kept.pop().lot
            position += len(block)
            yield block

    def _too_large(self) -> bool:
        return len(self._kept) > 1 and sum(sample.block.nbytes for sample in self._kept) > _MOST_BYTES

    def samples(self) -> list[Sample]:
        return sorted(self._kept, key=lambda sample: sample.position)


def _copy_of(block: Block, row: int) -> Block:
    framed, place = block.slice(row, row + 1).framed(), block.locate(row)
    return Block(
        np.concatenate([framed, np.zeros(PADDING, np.uint8)]), np.array([0, len(framed)]), lambda _: place
    )
