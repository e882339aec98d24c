"""The stream of serialized records for one epoch: which files, in which order, checked how."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from tfrcodec.errors import TFRecordError
from tfrcodec.framing.checksum import OVERHEAD
from tfrcodec.storage import File, Source, StorageOptions, display_name, resolve
from tfrcodec.tf.graph import plain, require_all
from tfrcodec.tf.survey import Survey, record_count, records_within

_BUFFER_BYTES = 256 << 10
_MIXED_FILES = 64
_INSTEAD = "or feed the model from tfrcodec.Dataset(source).batches(...)"
_READ_SHORT = (
    ": TensorFlow did not read the number of bytes that this file should hold. Either it is cut "
    "(`tfrcodec verify` tells), or it is several compressed files joined, of which TensorFlow can drop "
    "a part: `tfrcodec convert` rewrites them as one."
)


def openable_files(source: Source, split: str | None, storage_options: StorageOptions) -> list[File]:
    """Resolve a source, and refuse what TensorFlow cannot open before anything is fetched."""
    schemes = sorted(filter(None, tf.io.gfile.get_registered_schemes()))
    for item in source if isinstance(source, list | tuple) else [source]:
        url = item.url if isinstance(item, File) else item
        if isinstance(url, str) and "://" in url and (scheme := url.partition("://")[0]) not in schemes:
            raise TFRecordError(
                f"this TensorFlow cannot open {scheme}:// URLs, only {', '.join(f'{s}://' for s in schemes)} "
                f"and local paths. Copy the data with `tfrcodec convert`, {_INSTEAD}, which opens any URL.",
                display_name(url),
            )
    files = resolve(source, split, storage_options)
    for file in files:
        if not (file.path or file.url):
            raise TFRecordError(
                f"TensorFlow opens files by name, so it cannot read a pipe or a file object. "
                f"Save the data to a file, {_INSTEAD}.",
                file.name,
            )
    return files


def read_epoch(
    surveys: Sequence[Survey], shuffle_bytes: int | None, seed: int | None, share: tuple[int, int]
) -> Any:
    """Return every `share[1]`-th record from the `share[0]`-th, shuffled unless `shuffle_bytes` is None."""
    held = 1 if shuffle_bytes is None else records_within(surveys, shuffle_bytes)
    # A source that fits in the buffer is shuffled exactly, in whatever order it arrives.
    mix = shuffle_bytes is not None and held != record_count(surveys) and len(surveys) > 1
    index, count = share
    files = {
        "path": [os.fsencode(found.file.path or found.file.url or "") for found in surveys],
        "compression": [(found.compression or "").upper() for found in surveys],
    }
    overlap = any(found.compression or found.file.url for found in surveys)
    if not mix and not overlap:
        records = _read_files(files["path"], "")
    else:
        mixed = min(len(surveys), _MIXED_FILES) if mix else 1
        order = tf.data.Dataset.from_tensor_slices(
            files
            | {
                "name": [found.file.name.encode(errors="replace") for found in surveys],
                "nbytes": tf.constant([found.nbytes % 2**32 for found in surveys], tf.int64),
            }
        )
        # Files that all feed the buffer at once need no order, and workers that divide records need the same.
        if mix and len(surveys) > min(mixed, held) and count == 1:
            order = order.shuffle(len(surveys), seed)
        if overlap:
            # Whole chunks cross between threads, and stay small enough to leave the files well mixed.
            chunk = records_within(surveys, min(_BUFFER_BYTES * 4, (shuffle_bytes or 2**40) // (16 * mixed)))
            read = plain(partial(_read_checked_chunks, chunk=chunk))
            chunks = order.interleave(read, mixed, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
            records = chunks.unbatch()
        else:
            records = order.interleave(plain(lambda file: _read_files(file["path"], "")), mixed)
    if count > 1:
        records = records.shard(count, index)
    return records if shuffle_bytes is None else records.shuffle(held, seed)


def _read_files(paths: Any, compression: Any) -> Any:
    # The op itself: `tf.data.TFRecordDataset` wraps it in layers that double the cost of a small record.
    op = tf.raw_ops.TFRecordDataset(filenames=paths, compression_type=compression, buffer_size=_BUFFER_BYTES)
    return tf.data.experimental.from_variant(op, tf.TensorSpec((), tf.string))


def _read_checked_chunks(file: dict[str, Any], chunk: int) -> Any:
    """Return a file's records in chunks, and fail at its end unless they add up to its size."""

    def add_up(total: Any, records: Any) -> tuple[Any, Any]:
        total += tf.reduce_sum(tf.cast(tf.strings.length(records), tf.int64) + OVERHEAD)
        whole = (tf.size(records) > 0) | (total % 2**32 == file["nbytes"])
        return total, require_all(whole, file["name"] + _READ_SHORT, records)

    end = tf.data.Dataset.from_tensors(tf.constant([], tf.string))
    chunks = _read_files(file["path"], file["compression"]).batch(chunk).concatenate(end)
    return chunks.scan(tf.constant(0, tf.int64), plain(add_up))
