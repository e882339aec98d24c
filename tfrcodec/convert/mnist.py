"""IDX files, as MNIST and its relatives use, to TFRecord."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from tfrcodec.convert.inputs import gzip_errors, input_files, open_inflated, rereadable
from tfrcodec.convert.jobs import BATCH_BYTES, Converted, WriteOptions
from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.example.columns import Columns
from tfrcodec.example.specs import Fixed, Raw, Spec
from tfrcodec.limits import MAX_RECORD_BYTES
from tfrcodec.spans import Array
from tfrcodec.storage import Destination, File, Source, resolve
from tfrcodec.writer import write_batches

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def from_mnist(
    source: Source, path: Destination, *, labels: Source | None = None, **options: Unpack[WriteOptions]
) -> Converted:
    """Write `image`, as `Raw("uint8", (28, 28))` or whatever the file holds, and `label`.

    The files may be gzipped. `labels` is by default the file whose name has "labels" for "images".
    """
    storage_options = options.get("storage_options")
    files = input_files(source, "mnist", storage_options)
    files += [] if labels is None else resolve(labels, None, storage_options)
    if len(files) > 2:
        raise TFRecordError(
            f"there are {len(files)} files. Name one file of images, such as {files[0].name}."
        )
    with rereadable(files if len(files) == 2 else [files[0], _labels_beside(files[0])]) as files:
        return _convert(files, path, options)


def _convert(files: list[File], path: Destination, options: WriteOptions) -> Converted:
    with open_inflated(files[0]) as first, open_inflated(files[1]) as second:
        labels, images = sorted(
            [_Idx(first, files[0].name), _Idx(second, files[1].name)], key=lambda i: len(i.shape)
        )
        if len(images.shape) < 2 or len(labels.shape) > 1 or labels.dtype.kind == "f":
            raise TFRecordError(f"this and {labels.name} are not images and their labels.", images.name)
        count = images.shape[0]
        if labels.shape[0] != count:
            raise TFRecordError(
                f"it has {count:,} images, but {labels.name} has {labels.shape[0]:,} labels.", images.name
            )

        def batches() -> Iterator[Columns]:
            step = max(1, BATCH_BYTES // images.row_bytes)
            for start in range(0, count, step):
                yield {
                    "image": images.take(min(step, count - start)),
                    "label": labels.take(min(step, count - start)),
                }
            images.finish()
            labels.finish()

        schema: dict[str, Spec] = {"image": Raw(images.dtype.name, images.shape[1:]), "label": Fixed("int64")}
        return Converted(write_batches(path, batches(), schema, count=count, **options))


def _labels_beside(images: File) -> File:
    name = images.base_name.replace("images", "labels").replace("idx3", "idx1")
    for candidate in (name, name.removesuffix(".gz"), name + ".gz") if name != images.base_name else ():
        if found := images.sibling(candidate):
            return found
    raise SourceNotFoundError("no file of labels was found beside it. Name it with labels=.", images.name)


class _Idx:
    """Two zero bytes, a type, a rank, a big-endian size for each axis, then the values."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self.name = stream, name
        magic = self._read(4)
        if any(magic[:2]) or magic[2] not in _DTYPES or not magic[3]:
            raise TFRecordError(f"this is no IDX file: it starts with {magic!r}.", name)
        self.dtype = np.dtype(_DTYPES[magic[2]])
        self.shape = tuple(np.frombuffer(self._read(4 * magic[3]), ">u4").tolist())
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        if not 0 < self.row_bytes <= MAX_RECORD_BYTES:
            raise TFRecordError(f"no record can hold a row of the shape {self.shape}.", name)

    def _read(self, size: int) -> bytes:
        with gzip_errors(self.name):  # here, since two files are open at once
            content = self._stream.read(size)
        if len(content) < size:
            raise TFRecordError("the file is cut: it ends before its header says.", self.name)
        return content

    def take(self, rows: int) -> Array:
        values = np.frombuffer(self._read(rows * self.row_bytes), self.dtype).reshape(rows, *self.shape[1:])
        return values.astype(self.dtype.name, copy=False)

    def finish(self) -> None:
        with gzip_errors(self.name):
            if self._stream.read(1):
                raise TFRecordError("the file goes on past the end that its header gives.", self.name)
