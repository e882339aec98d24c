"""Each record draws a lot: a 64-bit number from the seed and its position. Their order is the shuffle.

Lots are SplitMix64's outputs, so no two are equal, and they are the same on every machine and NumPy.
"""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Iterator

import numpy as np

from tfrcodec.spans import Array

_CHUNK = 2**18
_PREFIX_SHIFT = np.uint64(48)


def draw_lots(seed: int, start: int, count: int) -> Array:
    """Return the lots of `count` records, from position `start` on."""
    # Hashed, or else some seed's lots would be another's, moved along.
    state = int.from_bytes(hashlib.sha256(b"%d" % operator.index(seed)).digest()[:8], "little")
    lots = np.arange(start + 1, start + count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    lots += np.uint64(state)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        lots ^= lots >> np.uint64(shift)
        lots *= np.uint64(factor)
    return lots


def lots_at(seed: int, total: int, ranks: list[int]) -> Array:
    """Return the lots at `ranks` (each under `total`) of the sorted lots, without holding them all.

    One round counts lots by their first 16 bits; a second sorts just those that share a wanted one's.
    """

    def chunks() -> Iterator[tuple[Array, Array]]:
        for start in range(0, total, _CHUNK):
            lots = draw_lots(seed, start, min(_CHUNK, total - start))
            yield lots, (lots >> _PREFIX_SHIFT).view(np.int64)

    counts = np.zeros(2**16, np.int64)
    for _, prefixes in chunks():
        counts += np.bincount(prefixes, minlength=len(counts))
    homes = counts.cumsum().searchsorted(ranks, "right")
    wanted = np.zeros(len(counts), bool)
    wanted[homes] = True
    near = np.concatenate([np.empty(0, np.uint64), *(lots[wanted[prefixes]] for lots, prefixes in chunks())])
    left_out = np.where(wanted, 0, counts).cumsum().take(homes)
    return np.sort(near).take(np.array(ranks, np.int64) - left_out)
