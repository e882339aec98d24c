"""`tfrcodec.torch.Loader` beside the `tfrecord` package, both through PyTorch's `DataLoader`."""

import multiprocessing
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.columns import Column, Columns
from benchmarks.data import Data
from benchmarks.harness import OURS, Bench, Contender, Job
from benchmarks.suites.dataset import BATCH, open_dataset, unordered_digest
from benchmarks.tables import Table, speed_table

PEER, QUEUE = "tfrecord", 1024
# Enough batches to time, and few enough that the peer takes about a second.
RECORDS = {
    "tiny": 50_000,
    "cifar": 32_000,
    "tabular": 8_000,
    "tokens": 30_000,
    "embed": 32_000,
    "jpeg": 3_000,
}
NOTE = f"""One shuffled epoch in batches of {BATCH} (64 for `jpeg`), with the same number of persistent
workers on both sides. The `tfrecord` package shuffles through a queue of {QUEUE:,} records and verifies no
checksums; its lists of unequal length are joined, not padded. CPU time and memory leave out the workers."""


def loader_options(data: Data, workers: int) -> dict[str, Any]:
    options: dict[str, Any] = {"batch_size": min(BATCH, data.batch_size), "num_workers": workers}
    if workers:
        method = "fork" if "fork" in multiprocessing.get_all_start_methods() else None
        options |= {"persistent_workers": True, "multiprocessing_context": method}
    return options


def loader_job(data: Data, loader: Any) -> Job:
    def neutral(batch: dict[str, Any]) -> Columns:
        columns = {}
        for name, feature in data.features.items():
            values = (
                batch[name] if hasattr(batch[name], "numpy") else getattr(batch[name], "values", batch[name])
            )
            values = list(values) if feature.kind == "bytes" else values.numpy().ravel()
            columns[name] = Column(feature, values, np.empty(0))
        return columns

    return Job(lambda: deque(loader, 0), lambda: unordered_digest(map(neutral, loader)))


def our_loader(data: Data, workers: int) -> Job:
    from tfrcodec.torch import Loader

    return loader_job(data, Loader(open_dataset(data), shuffle=True, **loader_options(data, workers)))


def collate(ragged: list[str], rows: list[dict[str, Any]]) -> dict[str, Any]:
    import torch

    joined = {name: torch.from_numpy(np.concatenate([row.pop(name) for row in rows])) for name in ragged}
    return torch.utils.data.default_collate(rows) | joined


def peer_loader(data: Data, workers: int, index: Path) -> Job:
    from tfrecord.tools.tfrecord2idx import create_index
    from tfrecord.torch.dataset import TFRecordDataset
    from torch.utils.data import DataLoader

    create_index(data.paths[0], str(index))
    dataset = TFRecordDataset(data.paths[0], str(index), shuffle_queue_size=min(QUEUE, data.records // 2))
    ragged = [name for name, feature in data.features.items() if feature.size is None]
    loader = DataLoader(dataset, collate_fn=partial(collate, ragged), **loader_options(data, workers))
    return loader_job(data, loader)


def tables(bench: Bench) -> Iterator[Table]:
    for workers, title in [(0, "PyTorch loader, no workers"), (2, "PyTorch loader, two workers")]:
        races = []
        for name in bench.names(RECORDS):
            data = bench.data(name, max(10, round(RECORDS[name] * bench.scale)))
            contenders = [
                Contender(OURS, partial(our_loader, data, workers), "torch"),
                Contender(PEER, partial(peer_loader, data, workers, bench.scratch / "index"), PEER),
            ]
            races.append(bench.race(name, data.records, contenders, min(3, bench.repeats)))
        yield speed_table(title, NOTE, races, ours=OURS, peer=PEER, mean=5)
