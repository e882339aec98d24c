"""Which records each step of each epoch gets. It follows from the settings alone, so nothing is stored.

Every random number comes from SHAKE-128, so a seed gives one order on every machine and NumPy version.
Changing that order breaks saved states, and needs a new `state.VERSION`.
"""

from __future__ import annotations

import hashlib
import operator
import secrets
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tfrcodec.errors import positive_int
from tfrcodec.spans import Array

_SORTED_UP_TO = 2**14  # on so few records, a Feistel network reaches too few of the orders
_ROUND_PAIRS = 3
SEED_BITS = 53  # what every JSON reader keeps exactly


@dataclass(frozen=True)
class Order:
    """An epoch is one sequence of all records. Shard i of n takes every nth of them, from the ith."""

    records: int
    batch_size: int
    seed: int | None  # None keeps the order of the files
    shard: tuple[int, int]
    drop_remainder: bool

    @classmethod
    def checked(
        cls,
        records: int,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
        shard: tuple[int, int],
        drop_remainder: bool,
    ) -> Order:
        """Return the order for a caller's options, with a seed drawn if one is needed."""
        try:
            index, count = map(operator.index, shard)
        except (TypeError, ValueError):
            index = count = 0
        if not 0 <= index < count:
            raise ValueError(f"shard must be (index, count) with 0 <= index < count, not {shard!r}")
        if shuffle and seed is None:
            if count > 1:
                raise ValueError(
                    "a sharded shuffle needs a seed, or the shards would disagree on the order, and "
                    "repeat some records and miss others. Give every shard the same seed=."
                )
            seed = secrets.randbits(SEED_BITS)
        if seed is not None and not hasattr(seed, "__index__"):
            raise ValueError(f"seed must be a whole number, not {seed!r}")
        seed = int(seed) if shuffle and seed is not None else None
        return cls(
            records, positive_int("batch_size", batch_size), seed, (index, count), bool(drop_remainder)
        )

    @property
    def size(self) -> int:
        """The records that this shard gets in an epoch."""
        index, count = self.shard
        if self.drop_remainder:
            return self.records // (count * self.batch_size) * self.batch_size
        return len(range(index, self.records, count))

    @property
    def steps(self) -> int:
        return -(-self.size // self.batch_size)

    @property
    def shards_keep_step(self) -> bool:
        """Whether every shard takes the same number of steps."""
        fewest, extra = divmod(self.records, self.shard[1])
        return self.drop_remainder or not extra or fewest % self.batch_size != 0

    def indices(self, epoch: int, steps: range) -> Array:
        """Return the records of some steps, joined. Only an epoch's last step may be short."""
        size, (index, count) = self.size, self.shard
        firsts = np.arange(steps.start, steps.stop, steps.step, dtype=np.int64) * min(self.batch_size, size)
        places = (firsts[:, None] + np.arange(min(self.batch_size, size))).reshape(-1)
        places = places[: places.searchsorted(size)] * count + index
        return places if self.seed is None else shuffled(places, self.records, self.seed, epoch)


def epoch_number(option: str, value: int) -> int:
    if not hasattr(value, "__index__") or value < 0:
        raise ValueError(f"{option} must be a whole number of at least 0, not {value!r}")
    return int(value)


def shuffled(places: Array, records: int, seed: int, epoch: int) -> Array:
    """Return the record at each of `places` in one epoch's permutation of `range(records)`."""
    if records <= _SORTED_UP_TO:
        return _small_permutation(records, seed, epoch).take(places)
    tables = _round_tables(records, seed, epoch)
    result = _feistel(places, tables)
    # The network permutes a slightly larger range. Following it on from a number that is too large
    # leads back into ours, and keeps the whole a permutation ("cycle walking").
    while len(outside := (result >= records).nonzero()[0]):
        result[outside] = _feistel(result[outside], tables)
    return result


def _random_integers(count: int, seed: int, epoch: int) -> Array:
    stream = hashlib.shake_128(f"tfrcodec shuffle {seed} {epoch}".encode()).digest(8 * count)
    return (np.frombuffer(stream, "<u8") >> np.uint64(1)).astype(np.int64)


@lru_cache(maxsize=8)
def _small_permutation(records: int, seed: int, epoch: int) -> Array:
    return _random_integers(records, seed, epoch).argsort(kind="stable")


@lru_cache(maxsize=8)
def _round_tables(records: int, seed: int, epoch: int) -> list[tuple[Array, Array]]:
    """Return random steps along the rows and the columns of a nearly square grid that holds all records."""
    width = 1 << records.bit_length() // 2
    height = -(-records // width)
    pairs = _random_integers(_ROUND_PAIRS * (width + height), seed, epoch).reshape(_ROUND_PAIRS, -1)
    return [(pair[:height] % width, pair[height:] % height) for pair in pairs]


def _feistel(places: Array, tables: list[tuple[Array, Array]]) -> Array:
    """Move each cell by a step that its row chooses, then by one that its column chooses, several times.

    Each move can be undone, so the result is a permutation; and no cell's move depends on another's.
    """
    height, width = map(len, tables[0])
    bits = width.bit_length() - 1
    rows, columns = places >> bits, places & (width - 1)
    for by_row, by_column in tables:
        columns ^= by_row.take(rows)
        rows += by_column.take(columns)
        rows -= height * (rows >= height)
    return rows << bits | columns
