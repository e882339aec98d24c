"""Index files in DALI's format: for each record, one line with its offset and its size, framing included."""

from __future__ import annotations

import io
import warnings
from typing import BinaryIO, NamedTuple

import numpy as np

from tfrcodec.dataset.index import probes
from tfrcodec.errors import TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.framing.checksum import FOOTER, HEADER, OVERHEAD, record_header
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import Array, offsets_of
from tfrcodec.storage import File, open_records
from tfrcodec.storage.remote import RemoteFile
from tfrcodec.stream import file_blocks

SUFFIX = ".tfindex"
# On a disk we check every header against the index. For smaller records a scan is quicker than that.
_LARGE_RECORD = 2**15


class SavedIndex(NamedTuple):
    """Unless `complete`, only the `checksums` of a few records are known."""

    bounds: Array
    checksums: Array
    complete: bool


def refuse_compressed(file: File) -> None:
    with open_records(file) as stream:
        if stream.compression:
            raise TFRecordError(
                f"the file is compressed ({stream.compression}), and an index can only point into a plain "
                "file. Dataset opens it without an index. To make a plain copy, run: "
                "tfrcodec convert SRC DST --compression none",
                file.name,
            )


def write_index(file: File, output: BinaryIO) -> int:
    """Write the index of a plain file, verifying every checksum, and return the number of records."""
    records = 0
    for block in file_blocks(file):
        bounds = file_bounds(block)
        numbers = np.column_stack([bounds[:-1], np.diff(bounds)]).reshape(-1).tolist()
        output.write(b"%d %d\n" * len(block) % tuple(numbers))
        records += len(block)
    return records


def file_bounds(block: Block) -> Array:
    """Return the bounds of a block's records as offsets in their file."""
    return block.bounds + ((block.locate(0).offset or 0) - block.bounds[0])


def load_index(file: File) -> SavedIndex | None:
    """Return the index that is saved beside a file, if there is one, it saves time, and it fits the file."""
    if not file.size or (file.path and file.size < 16 * _LARGE_RECORD):
        return None
    saved = file.sibling(file.base_name + SUFFIX)
    if saved is None or (file.path and (saved.size or 0) * _LARGE_RECORD > 16 * file.size):
        return None  # a line has about 16 characters
    with saved.open() as text:
        bounds = _parse(text.read(), file.size)
    index = None if bounds is None else _checked(file, bounds)
    if index and (index.complete or not _is_older(saved, file)):
        return index
    fault = "is older than its file" if index else "does not match its file"
    warnings.warn(
        f"{saved.name} {fault}, and is ignored. Renew it with: tfrcodec index --force", stacklevel=2
    )
    return None


def _is_older(saved: File, file: File) -> bool:
    """A few records cannot vouch for an index whose file was written after it. Times sort as text."""
    return (
        isinstance(saved, RemoteFile) and isinstance(file, RemoteFile) and "" < saved.changed < file.changed
    )


def _parse(text: bytes, size: int) -> Array | None:
    """Return the bounds of the records, if the lines cover exactly `size` bytes."""
    if not text.strip():
        return None
    try:
        starts, sizes = np.loadtxt(io.BytesIO(text), np.int64, comments=None, ndmin=2, encoding="utf-8-sig").T
    except ValueError:
        return None
    bounds = offsets_of(sizes)
    possible = sizes.min() >= OVERHEAD and sizes.max() <= MAX_RECORD_BYTES + OVERHEAD
    return bounds if possible and bounds[-1] == size and np.array_equal(starts, bounds[:-1]) else None


def _checked(file: File, bounds: Array) -> SavedIndex | None:
    """Compare headers with the index: all of them on a disk, and a few where each costs a request."""
    count = len(bounds) - 1
    records = np.arange(count) if file.path else probes(count)
    starts, ends = bounds.take(records), bounds.take(records + 1)
    frames = np.column_stack([starts, ends - FOOTER.size]).reshape(-1).tolist()
    # Asked for together, remote ranges would be joined, with all the data between them.
    groups = [frames] if file.path else [frames[first : first + 2] for first in range(0, len(frames), 2)]
    pieces = [
        piece
        for group in groups
        for piece in file.read_ranges(group, [HEADER.size, FOOTER.size] * (len(group) // 2))
    ]
    headers, footers = b"".join(pieces[::2]), b"".join(pieces[1::2])
    expected = b"".join(map(record_header, (ends - starts - OVERHEAD).tolist()))
    if headers != expected or len(footers) != FOOTER.size * len(records):
        return None
    checksums = np.zeros(count, np.uint32)
    checksums[records] = np.frombuffer(footers, "<u4")
    return SavedIndex(bounds, checksums, complete=len(records) == count)
