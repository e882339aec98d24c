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
from tfrcodec.tf.shuffling import Shuffler
from tfrcodec.tf.survey import Survey, record_count, records_within

_BUFFER_BYTES = 256 << 10
_CHUNK_BYTES = 1 << 20
# Files open at once while shuffling. One that is compressed or remote costs a thread and large buffers.
_MIXED_FILES, _MIXED_SLOW_FILES = 64, 16
_INSTEAD = "or feed the model from tfrcodec.Dataset(source).batches(...)"
_READ_SHORT = (
    ": TensorFlow did not read the number of bytes that this file should hold. Either it is cut "
    "(`tfrcodec verify` tells), or it is several compressed files joined, of which TensorFlow can drop "
    "a part: pass count_records=True, or rewrite them as one with `tfrcodec convert`."
)


def openable_files(source: Source, split: str | None, storage_options: StorageOptions) -> list[File]:
    """Resolve a source, and refuse what TensorFlow cannot open before anything is fetched."""
    for item in source if isinstance(source, list | tuple) else [source]:
        if isinstance(item, str):
            _check_scheme(item)
    files = resolve(source, split, storage_options)
    for file in files:
        if not (location := file.path or file.url):
            raise TFRecordError(
                "TensorFlow opens files by name, so it cannot read a pipe or a file object. "
                f"Save the data to a file, {_INSTEAD}.",
                file.name,
            )
        _check_scheme(location)
    return files


def _check_scheme(location: str) -> None:
    scheme, is_url, _ = location.partition("://")
    if is_url and scheme not in (known := tf.io.gfile.get_registered_schemes()):
        raise TFRecordError(
            f"this TensorFlow cannot open {scheme.partition(':')[0]}:// URLs, only local paths and "
            f"{', '.join(f'{other}://' for other in sorted(known) if other)}. "
            f"Copy the data with `tfrcodec convert`, {_INSTEAD}, which opens any URL.",
            display_name(location),
        )


def read_epoch(
    surveys: Sequence[Survey], shuffle_bytes: int | None, shuffler: Shuffler, share: tuple[int, int]
) -> Any:
    """Return every `share[1]`-th record from the `share[0]`-th, shuffled unless `shuffle_bytes` is None."""
    slow = any(found.compression or found.file.url for found in surveys)
    index, count = share
    paths = [os.fsencode(found.file.path or found.file.url or "") for found in surveys]
    held = mixed = 1
    if shuffle_bytes is None and not slow:
        records = _read_plain(paths)
    else:
        # Starting from a list of files also lets `tf.distribute` divide the work ahead of any shuffle.
        files = tf.data.Dataset.from_tensor_slices(
            {
                "path": paths,
                "name": [found.file.name.encode(errors="replace") for found in surveys],
                "compression": [(found.compression or "").upper() for found in surveys],
                "nbytes": tf.constant([found.nbytes % 2**32 for found in surveys], tf.int64),
            }
        )
        # A source that fits in the buffer is shuffled exactly, in whatever order it arrives.
        if shuffle_bytes and (held := records_within(surveys, shuffle_bytes)) != record_count(surveys):
            mixed = min(len(surveys), _MIXED_SLOW_FILES if slow else _MIXED_FILES)
            # Files that all feed the buffer at once need no order. Workers that divide records need the same.
            if len(surveys) > min(mixed, held) and count == 1:
                files = shuffler.shuffle(files, len(surveys))
        if slow:
            # Whole chunks cross between threads, and stay small enough to leave the files well mixed.
            chunk_bytes = min(_CHUNK_BYTES, shuffle_bytes // (16 * mixed)) if shuffle_bytes else _CHUNK_BYTES
            read = plain(partial(_read_checked_chunks, chunk=records_within(surveys, chunk_bytes)))
            records = files.interleave(read, mixed, 1, tf.data.AUTOTUNE, deterministic=True).unbatch()
        else:
            read_one = plain(lambda file: _read_plain(file["path"]))
            records = files.interleave(read_one, mixed) if mixed > 1 else files.flat_map(read_one)
    if count > 1:
        records = records.shard(count, index)
    return records if shuffle_bytes is None else shuffler.shuffle(records, held)


def _read_plain(paths: Any) -> Any:
    # The op itself: `tf.data.TFRecordDataset` wraps it in layers that double the cost of a small record.
    op = tf.raw_ops.TFRecordDataset(filenames=paths, compression_type="", buffer_size=_BUFFER_BYTES)
    return tf.data.experimental.from_variant(op, tf.TensorSpec((), tf.string))


def _read_checked_chunks(file: dict[str, Any], chunk: int) -> Any:
    """Return a file's records in chunks, and fail at its end unless they add up to its size."""

    def add_up(total: Any, records: Any) -> tuple[Any, Any]:
        total += tf.reduce_sum(tf.cast(tf.strings.length(records), tf.int64) + OVERHEAD)
        whole = (tf.size(records) > 0) | (total % 2**32 == file["nbytes"])
        return total, require_all(whole, file["name"] + _READ_SHORT, records)

    end = tf.data.Dataset.from_tensors(tf.constant([], tf.string))
    chunks = tf.data.TFRecordDataset(file["path"], file["compression"], _BUFFER_BYTES).batch(chunk)
    return chunks.concatenate(end).scan(tf.constant(0, tf.int64), plain(add_up))
