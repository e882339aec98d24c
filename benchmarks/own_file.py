"""A user's own file as a workload."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tfrcodec as tfr
from benchmarks.columns import Columns, Feature, Features
from benchmarks.contenders import ours
from benchmarks.data import Data

_FULL_SIZE = 100_000_000  # bytes, like the generated workloads
_BATCH_BYTES = 8_000_000


def _feature(name: str, column: Any) -> Feature:
    is_ragged = isinstance(column, tfr.Ragged)
    is_sequence = is_ragged and column.is_sequence
    values = column.values if is_ragged else column
    if is_sequence and not isinstance(values, np.ndarray):
        raise ValueError(f"Feature list {name!r}: --file needs steps that are numbers of one fixed size.")
    kind = values.dtype.name if isinstance(values, np.ndarray) else "bytes"
    if is_ragged and not is_sequence:
        return Feature(kind, None, optional=bool(np.any(column.missing)))
    return Feature(kind, math.prod(values.shape[1:]), sequence=is_sequence)


def _features(columns: Mapping[str, Any]) -> dict[str, Feature]:
    return {name: _feature(name, column) for name, column in columns.items()}


def _columns(path: Path, features: Features) -> Columns:
    return ours.neutral(tfr.read(path), features)


def check(file: Path) -> None:
    """Raise `ValueError` if the first records show that the peers could not be given this file."""
    batch = next(iter(tfr.read_batches([file])), None)
    if not batch:
        raise ValueError(f"{file} holds no features to measure.")
    _features(batch)


def describe(file: Path, share: float, keep_gzip: bool, scratch: Path) -> Data:
    """Copy the file's first records, untouched, and infer their features."""
    with file.open("rb") as stream:
        compression = "gzip" if keep_gzip and stream.read(3) == b"\x1f\x8b\x08" else None
    copy, records, size = scratch / "own.tfrecord", 0, 0
    with tfr.Writer(copy, compression=compression) as writer:
        for payload in tfr.read_records([file]):
            writer.write_record(payload)
            records, size = records + 1, size + len(payload) + 16
            if size >= _FULL_SIZE * share:
                break
    features = _features(tfr.read(copy))
    batch_size = min(1024, max(1, _BATCH_BYTES * records // size))
    columns = partial(_columns, copy, features)
    return Data(file.name, [str(copy)], records, features, columns, compression, batch_size)
