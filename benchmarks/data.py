"""Workloads as files: written once by TensorFlow and cached, or brought by the user."""

import hashlib
import pickle
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.columns import Columns, Feature, features_of
from benchmarks.workloads import Workload

SEED = 2024
# A change to the workloads must not be measured on files from before it.
_RECIPE = hashlib.sha256(Path(__file__).with_name("workloads.py").read_bytes()).hexdigest()[:8]


@dataclass(frozen=True)
class Data:
    """A workload on disk. It is small, and can be sent to any contender's process."""

    name: str
    paths: list[str]
    records: int
    features: dict[str, Feature]  # those to read
    columns: Callable[[], Columns]  # makes the values that the files hold
    compression: str | None = None
    batch_size: int = 1024
    with_schema: bool = True

    @property
    def is_sequence(self) -> bool:
        return any(feature.sequence for feature in self.features.values())


def make_columns(workload: Workload, records: int) -> Columns:
    return workload.make(np.random.default_rng(SEED), records)


def cache_folder(cache: Path, workload: Workload, records: int) -> Path:
    storage = "-gzip" * workload.gzip + "-shuffled" * workload.shuffled_keys
    storage += "-sharded" * bool(workload.records_per_file)
    return cache / _RECIPE / f"{workload.make.__name__}{storage}-{records}"


def _shuffle_keys(payload: bytes, order: random.Random) -> bytes:
    """Reorder the map entries of an Example of 128 to 16,383 bytes whose entries are all under 128."""
    entries, position = [], 3
    while position < len(payload):
        end = position + 2 + payload[position + 1]
        entries.append(payload[position:end])
        position = end
    order.shuffle(entries)
    return payload[:3] + b"".join(entries)


def generate(workload: Workload, records: int, folder: Path) -> None:
    """Write a workload's files. Runs in TensorFlow's process."""
    from benchmarks.contenders import tensorflow

    columns = make_columns(workload, records)
    payloads = tensorflow.encode_columns(columns, deterministic=True)
    if workload.shuffled_keys:
        order = random.Random(SEED)
        payloads = (_shuffle_keys(payload, order) for payload in payloads)
    unfinished = folder.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    per_file = workload.records_per_file or records
    for first in range(0, records, per_file):
        path = unfinished / f"{first:09}.tfrecord"
        tensorflow.write(path, islice(payloads, per_file), "gzip" if workload.gzip else None)
    (unfinished / "features.pickle").write_bytes(pickle.dumps(features_of(columns)))
    unfinished.rename(folder)


def load_features(folder: Path, selected: tuple[str, ...] | None) -> dict[str, Any]:
    features = pickle.loads((folder / "features.pickle").read_bytes())
    return {name: features[name] for name in selected or features}
