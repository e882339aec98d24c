"""The workloads: what their records hold, and how they are stored and read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from benchmarks.columns import Column, Columns, Feature


def _column(kind: str, values: object, sizes: int | np.ndarray, n: int) -> Column:
    if isinstance(sizes, int):
        return Column(Feature(kind, sizes), values, np.full(n, sizes))
    return Column(Feature(kind, None), values, sizes)


def _total(sizes: int | np.ndarray, n: int) -> int:
    return int(np.broadcast_to(sizes, n).sum())


def floats(rng: Generator, n: int, sizes: int | np.ndarray = 1) -> Column:
    return _column("float32", rng.standard_normal(_total(sizes, n), np.float32), sizes, n)


def ints(rng: Generator, n: int, low: int, high: int, sizes: int | np.ndarray = 1) -> Column:
    return _column("int64", rng.integers(low, high, _total(sizes, n)), sizes, n)


def ints_of_any_width(rng: Generator, n: int, bits: int, sizes: int | np.ndarray = 1) -> Column:
    """Integers of 1 to `bits` bits, so that their stored size changes from value to value."""
    column = ints(rng, n, 0, 2**bits, sizes)
    return replace(column, values=column.values >> rng.integers(0, bits, len(column.values)))


def _split(data: bytes, lengths: np.ndarray) -> list[bytes]:
    return [data[a:b] for a, b in pairwise([0, *np.cumsum(lengths).tolist()])]


def words(rng: Generator, n: int, shortest: int, longest: int, sizes: int | np.ndarray = 1) -> Column:
    lengths = rng.integers(shortest, longest + 1, _total(sizes, n))
    letters = rng.integers(ord("a"), ord("z") + 1, lengths.sum(), np.uint8)
    return _column("bytes", _split(letters.tobytes(), lengths), sizes, n)


def blobs(rng: Generator, n: int, shortest: int, longest: int) -> Column:
    lengths = rng.integers(shortest, longest + 1, n)
    return _column("bytes", _split(rng.bytes(int(lengths.sum())), lengths), 1, n)


def _scalar(rng: Generator, n: int, index: int) -> Column:
    """Of every five scalar features, two are floats, two integers and one a short string."""
    if index % 5 < 2:
        return floats(rng, n)
    if index % 5 < 4:
        return ints_of_any_width(rng, n, (1, 7, 14, 21, 32, 48, 63)[index % 7])
    return words(rng, n, 2, 12)


def tiny(rng: Generator, n: int) -> Columns:
    return {"data": floats(rng, n, 2), "label": ints(rng, n, 0, 2)}


def cifar(rng: Generator, n: int) -> Columns:
    return {"image": blobs(rng, n, 3072, 3072), "label": ints(rng, n, 0, 10)}


def tabular(rng: Generator, n: int) -> Columns:
    return {f"f{index}": _scalar(rng, n, index) for index in range(40)}


def tokens(rng: Generator, n: int) -> Columns:
    return {"tokens": ints(rng, n, 0, 50_000, rng.integers(32, 513, n)), "label": ints(rng, n, 0, 2)}


def embed(rng: Generator, n: int) -> Columns:
    return {"embedding": floats(rng, n, 768), "id": ints(rng, n, 0, 10**9)}


def jpeg(rng: Generator, n: int) -> Columns:
    # No contender decodes the image, so noise of a photograph's size stands for it.
    return {
        "image/encoded": blobs(rng, n, 40_000, 180_000),
        "image/filename": words(rng, n, 12, 24),
        "image/height": ints(rng, n, 100, 1200),
        "image/width": ints(rng, n, 100, 1200),
        "image/class/label": ints(rng, n, 0, 1000),
    }


def sparse(rng: Generator, n: int) -> Columns:
    columns = {"label": ints(rng, n, 0, 2)}
    for index in range(40):
        present = rng.random(n) < (0.02, 0.1, 0.5, 0.9)[index % 4]
        count = int(present.sum())
        if index < 30:
            column = _scalar(rng, count, index)
        else:
            column = ints(rng, count, 0, 10**6, rng.integers(1, 20, count))
        lengths = np.zeros(n, np.int64)
        lengths[present] = column.lengths
        columns[f"f{index}"] = Column(replace(column.feature, optional=True), column.values, lengths)
    return columns


def wide(rng: Generator, n: int) -> Columns:
    return {f"f{index}": _scalar(rng, n, index) for index in range(1000)}


def negative(rng: Generator, n: int) -> Columns:
    scalars = {f"offset{index}": ints(rng, n, -(100**index), 100**index) for index in range(8)}
    return {"deltas": ints(rng, n, -1000, 1000, 64), **scalars}


def padded(rng: Generator, n: int) -> Columns:
    mask = (np.arange(512) < rng.integers(32, 513, (n, 1))).astype(np.int64).ravel()
    ids = ints(rng, n, 1, 50_000, 512)
    return {
        "input_ids": replace(ids, values=ids.values * mask),
        "attention_mask": replace(ids, values=mask),
        "label": ints(rng, n, 0, 2),
    }


def strings(rng: Generator, n: int) -> Columns:
    return {
        "words": words(rng, n, 1, 14, rng.integers(5, 80, n)),
        "tags": words(rng, n, 3, 20, rng.integers(1, 6, n)),
        "title": words(rng, n, 10, 200),
    }


def detection(rng: Generator, n: int) -> Columns:
    objects = rng.geometric(0.2, n) - 1  # a fifth of the images have none
    edges = ("xmin", "xmax", "ymin", "ymax")
    return {
        "image/encoded": blobs(rng, n, 2_000, 12_000),
        "image/height": ints(rng, n, 100, 700),
        "image/width": ints(rng, n, 100, 700),
        "image/object/class/label": ints(rng, n, 1, 91, objects),
        "image/object/class/text": words(rng, n, 3, 14, objects),
        **{f"image/object/bbox/{edge}": floats(rng, n, objects) for edge in edges},
    }


def sequence(rng: Generator, n: int) -> Columns:
    steps = rng.integers(5, 60, n)
    frames, events = floats(rng, n, steps * 16), ints(rng, n, 0, 20_000, steps)
    return {
        "user": words(rng, n, 6, 16),
        "label": ints(rng, n, 0, 400),
        "frames": replace(frames, feature=Feature("float32", 16, sequence=True)),
        "events": replace(events, feature=Feature("int64", 1, sequence=True)),
    }


@dataclass(frozen=True)
class Workload:
    about: str
    make: Callable[[Generator, int], Columns]
    records: int  # at scale 1
    batch_size: int = 1024
    gzip: bool = False
    shuffled_keys: bool = False
    records_per_file: int | None = None
    with_schema: bool = True
    selected: tuple[str, ...] | None = None


# The first six hold about 100 MB or a million records; the others less, to keep a full run short.
WORKLOADS = {
    "tiny": Workload("2 floats and a label", tiny, 1_000_000),
    "cifar": Workload("3,072 raw bytes and a label", cifar, 32_000),
    "tabular": Workload("40 scalars: floats, integers of all sizes, short strings", tabular, 140_000),
    "tokens": Workload("32 to 512 token ids below 50,000, and a label", tokens, 130_000),
    "embed": Workload("768 floats and an id", embed, 32_000),
    "jpeg": Workload("40 to 180 KB of encoded image and 4 scalars; batches of 64", jpeg, 900, 64),
    "sparse": Workload("30 scalars and 10 id lists, each in 2% to 90% of records", sparse, 70_000),
    "wide": Workload("1,000 scalars; batches of 256", wide, 2_500, 256),
    "negative": Workload("a list of 64 integers and 8 scalars, half of them negative", negative, 45_000),
    "padded": Workload("token ids padded to 512, their mask, and a label", padded, 22_000),
    "strings": Workload("5 to 79 words, 1 to 5 tags and a title", strings, 50_000),
    "detection": Workload(
        "a 7 KB image and 6 per-object lists, often empty; batches of 256", detection, 7_000, 256
    ),
    "sequence": Workload("a SequenceExample of 5 to 59 steps, each 16 floats and an id", sequence, 12_000),
    "shuffled-keys": Workload(
        "`tabular` with a new key order in every record", tabular, 70_000, shuffled_keys=True
    ),
    "tabular-gzip": Workload("`tabular`, gzipped", tabular, 50_000, gzip=True),
    "tokens-gzip": Workload("`tokens`, gzipped", tokens, 50_000, gzip=True),
    "batch-1": Workload("`tabular` in batches of 1", tabular, 2_000, 1),
    "batch-32": Workload("`tabular` in batches of 32", tabular, 30_000, 32),
    "batch-65536": Workload("`tabular` in batches of 65,536", tabular, 140_000, 65_536),
    "no-schema": Workload(
        "`tabular`; tfrcodec infers the schema, peers are given it", tabular, 140_000, with_schema=False
    ),
    "few-columns": Workload(
        "5 of the 1,000 features of `wide`", wide, 2_500, 256, selected=("f0", "f252", "f504", "f753", "f996")
    ),
    "small-files": Workload("`tabular` in 10,000 files of 5 records", tabular, 50_000, records_per_file=5),
}

CORE = ("tiny", "cifar", "tabular", "tokens", "embed", "jpeg")
# Every kind of record once, without the variants in storage and reading.
KINDS = (*CORE, "sparse", "wide", "negative", "padded", "strings", "detection", "sequence")
