"""Learn what TensorFlow must be told about the files, and close the gaps where it reads short.

With no error, TensorFlow stops at a cut header, at the end of a compressed stream that lacks its
trailer, and after a joined member whose successor lies in its last 256 KiB of input. So:

- A plain file must end where a record ends. Its last record tells.
- A compressed file must give TensorFlow as many bytes as it holds, which `records` checks as the
  file is read. The trailer of a gzip file has that size, unless the file has several members. Then
  one starts near the end, or the size is too small for the rate at which the file's start inflates.
- A file that passes neither way, and every file of a small source, is read through once.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tfrcodec.framing.checksum import OVERHEAD, record_is_valid
from tfrcodec.spans import Array, windows
from tfrcodec.storage import File, detect
from tfrcodec.stream import file_blocks
from tfrcodec.threads import map_ahead

# Reading this much through takes less time than TensorFlow needs to start.
SMALL_SOURCE_BYTES = 256 << 20
# What TensorFlow spends on a record in its shuffle buffer, beside the record's bytes.
HELD_OVERHEAD = 200

_HEAD_BYTES = 512
_PLAIN_TAIL_BYTES = (4 << 10, 256 << 10, 4 << 20, 64 << 20)
_GZIP_TAIL_BYTES = 512 << 10
_GZIP_SAMPLE_BYTES, _MOST_INFLATED = 256 << 10, 16 << 20
_PLAUSIBLE_SHARE = 0.8
_GZIP_MEMBER = re.compile(rb"\x1f\x8b\x08[\x00-\x1f]")
_SAMPLED_FILES = 8
_REMOTE_THREADS = 16
_SIZE_CLASSES = 34


class Survey(NamedTuple):
    file: File
    compression: str | None
    nbytes: int  # uncompressed; from a gzip trailer, only modulo 2**32
    last_record_bytes: int = 0
    # For a file that was read through: the records, and their bytes, by the bit length of their size.
    size_classes: Array | None = None


def total_bytes(files: Sequence[File]) -> int:
    return sum(file.size or 0 for file in files)


def survey(files: Sequence[File], read_through: bool) -> list[Survey]:
    """Raises `CorruptRecordError` for the damage that it comes across."""
    threads = _REMOTE_THREADS if any(file.url for file in files) else 1
    return list(map_ahead(partial(_survey, read_through=read_through), files, threads))


def record_count(surveys: Sequence[Survey]) -> int | None:
    classes = _size_classes(surveys)
    return None if classes is None else int(classes[0].sum())


def records_within(surveys: Sequence[Survey], budget: int) -> int:
    """Return how many records fit in `budget` bytes: even the largest, where all sizes are known."""
    classes = _size_classes(surveys)
    if classes is None:
        return max(1, int(budget // (_sampled_record_bytes(surveys) + HELD_OVERHEAD)))
    held = 0
    for records, nbytes in classes.T[::-1].tolist():
        cost = nbytes + records * HELD_OVERHEAD
        if cost > budget:
            return max(1, held + records * budget // cost)
        held, budget = held + records, budget - cost
    return max(1, held)


def _size_classes(surveys: Sequence[Survey]) -> Array | None:
    total = np.zeros((2, _SIZE_CLASSES), np.int64)
    for found in surveys:
        if found.size_classes is None:
            return None
        total += found.size_classes
    return total


def _sampled_record_bytes(surveys: Sequence[Survey]) -> float:
    """Return the largest mean size among the starts of a few files, and the ends of all."""
    means = [fmean(found.last_record_bytes for found in surveys)]
    filled = [found.file for found in surveys if found.nbytes]
    for index in np.unique(np.linspace(0, len(filled) - 1, min(len(filled), _SAMPLED_FILES), dtype=int)):
        with closing(file_blocks(filled[index])) as blocks:
            means += [block.nbytes / len(block) for block in islice(blocks, 1)]
    return max(means)


def _survey(file: File, read_through: bool) -> Survey:
    size = file.size or 0
    compression = detect(_read(file, 0, min(size, _HEAD_BYTES)), file.name)
    if not read_through and compression is None and (last := _last_record_bytes(file, size)):
        return Survey(file, None, size, last)
    if not read_through and compression == "gzip":
        tail = _read(file, max(1, size - _GZIP_TAIL_BYTES), size)
        stated = int.from_bytes(tail[-4:], "little")
        if not _GZIP_MEMBER.search(tail) and _may_inflate_to(file, size, stated):
            return Survey(file, compression, stated)
    classes = np.zeros((2, _SIZE_CLASSES), np.int64)
    for block in file_blocks(file):
        sizes = np.diff(block.bounds)
        bit_lengths = np.frexp(sizes)[1]
        classes[0] += np.bincount(bit_lengths, minlength=_SIZE_CLASSES)
        classes[1] += np.bincount(bit_lengths, sizes, _SIZE_CLASSES).astype(np.int64)
    return Survey(file, compression, int(classes[1].sum()), size_classes=classes)


def _read(file: File, start: int, stop: int) -> bytes:
    return bytes(file.read_ranges([start], [stop - start])[0]) if stop > start else b""


def _may_inflate_to(file: File, size: int, stated: int) -> bool:
    """Tell whether a gzip file's start looks like that of a single member which holds `stated` bytes."""
    start, inflater = _read(file, 0, min(size, _GZIP_SAMPLE_BYTES)), zlib.decompressobj(wbits=31)
    try:
        inflated = len(inflater.decompress(start, _MOST_INFLATED))
    except zlib.error:
        return False
    rate = inflated / (len(start) - len(inflater.unconsumed_tail))
    return not inflater.unused_data and stated >= _PLAUSIBLE_SHARE * rate * size


def _last_record_bytes(file: File, size: int) -> int:
    """Return the size of the valid record that ends with the file, or 0 if none is found."""
    for reach in _PLAIN_TAIL_BYTES:
        tail = np.frombuffer(_read(file, max(0, size - reach), size), np.uint8)
        for start in _lengths_to_the_end(tail).tolist():
            if record_is_valid(tail[start:].data):
                return len(tail) - start
        if reach >= size:
            break
    return 0


def _lengths_to_the_end(tail: Array) -> Array:
    """Return the places whose eight bytes, taken as a length, make a record that ends with `tail`.

    The wanted length falls by one from each place to the next, so one comparison tries them all.
    """
    wanted = np.arange(len(tail) - OVERHEAD, -1, -1, dtype=np.int32)
    return np.flatnonzero(windows(tail, "<u8")[: len(wanted)] == wanted) if len(wanted) else wanted
