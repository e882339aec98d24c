"""NPZ to TFRecord. Arrays are read a piece at a time from their bytes, so nothing is ever unpickled."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any, Unpack

import numpy as np

from tfrcodec.convert.inputs import input_files, open_seekable, rereadable
from tfrcodec.convert.jobs import BATCH_BYTES, Converted, WriteOptions, check_names, errors_in
from tfrcodec.convert.npz_out import BYTES, LENGTHS, SHAPES, SIZES, STEPS, VALUES
from tfrcodec.errors import SchemaError, TFRecordError
from tfrcodec.example.columns import BytesColumn, Columns, Ragged
from tfrcodec.example.decoder import column_names
from tfrcodec.example.encoder import Encoder
from tfrcodec.example.specs import Schema, check_schema
from tfrcodec.framing.block import Block
from tfrcodec.spans import Array, offsets_of
from tfrcodec.storage import Destination, File, Source, write_blocks


def from_npz(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    **options: Unpack[WriteOptions],
) -> Converted:
    """Write one record for each row of the arrays, as `tfrcodec.write` would. `schema` may name only some."""
    check_schema(schema := schema or {})
    encoder = Encoder()
    encoder.kinds.settled.update(schema)

    def blocks(file: File) -> Iterator[Block]:
        with errors_in(file.name, -encoder.count):
            for batch in _batches(file, column_names(columns), schema):
                yield from encoder.encode_columns(batch)

    with rereadable(input_files(source, "npz", options.get("storage_options"))) as files:
        return Converted(write_blocks(path, chain.from_iterable(map(blocks, files)), **options))


class _Array:
    """An array in the archive. Each `take` gives its next rows."""

    def __init__(self, name: str, member: Any, stored_size: int) -> None:
        formats = np.lib.format
        is_first_version = formats.read_magic(member) == (1, 0)
        header = (formats.read_array_header_1_0 if is_first_version else formats.read_array_header_2_0)(
            member
        )
        self.shape, self._is_transposed, self.dtype = header
        self.name, self._member, self.taken = name, member, 0
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        self._whole: Array | None = None
        if self.dtype.hasobject:
            raise SchemaError(
                "this array holds Python objects, and loading those could run any code. Save it as "
                "numbers or text, or leave it out with columns=.",
                feature=name,
            )
        if not self.shape:
            raise SchemaError(
                "this array is a single value, with no rows. Leave it out with columns=.", feature=name
            )
        if self.nbytes != stored_size - member.tell():
            raise ValueError(f"{name!r} does not hold the bytes that its shape {self.shape} needs")

    def take(self, rows: int) -> Array:
        if not 0 <= rows <= self.shape[0] - self.taken:
            raise ValueError(f"{self.name!r} has fewer values than their lengths add up to")
        self.taken += rows
        if not self._is_transposed:
            shape = (rows, *self.shape[1:])
            return np.ndarray(shape, self.dtype, self._member.read(math.prod(shape) * self.dtype.itemsize))
        if self._whole is None:  # in column-major order no row is in one piece
            self._whole = np.ndarray(self.shape, self.dtype, self._member.read(), order="F")
        return self._whole[self.taken - rows : self.taken]


class _Archive(ExitStack):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        super().__init__()
        self._archive = archive
        self._members = {
            info.filename[:-4]: info for info in archive.infolist() if info.filename.endswith(".npy")
        }
        self.opened: dict[str, _Array] = {}

    def array(self, name: str) -> _Array:
        if name not in self.opened:
            info = self._members[name]
            self.opened[name] = _Array(name, self.enter_context(self._archive.open(info)), info.file_size)
        return self.opened[name]

    def parts(self, name: str) -> list[str]:
        """Return the arrays, if any, that make up the column `name`. The first has its rows."""
        if name in self._members:
            return [name]
        if name + SIZES in self._members and name + BYTES in self._members:
            return [name + SIZES, name + BYTES]
        for ending in (LENGTHS, STEPS):
            if name + ending in self._members and (values := self.parts(name + VALUES)):
                return [name + ending, *[name + SHAPES] * (name + SHAPES in self._members), *values]
        return []

    def features(self) -> list[str]:
        stems = {name.rpartition(".")[0] for name in self._members if name.endswith((LENGTHS, STEPS, SIZES))}
        joined = {stem: parts for stem in stems - self._members.keys() if (parts := self.parts(stem))}
        inner = {*chain.from_iterable(joined.values()), *(stem + VALUES for stem in joined)}
        return sorted((joined.keys() | self._members.keys()) - inner)

    def take(self, name: str, rows: int) -> Any:
        first, *others = self.parts(name)
        counts = self.array(first).take(rows)
        if not others:
            return counts
        offsets = offsets_of(counts.reshape(-1).clip(0))
        if first == name + SIZES:
            return BytesColumn(self.array(name + BYTES).take(int(offsets[-1])), offsets, counts.shape)
        shapes = self.array(name + SHAPES).take(rows) if name + SHAPES in others else None
        values = self.take(name + VALUES, int(offsets[-1]))
        if isinstance(values, np.ndarray) and values.dtype.kind in "SU":
            values = BytesColumn.from_list(values.reshape(-1).tolist()).reshape(values.shape)
        return Ragged(values, offsets, counts < 0, is_sequence=first == name + STEPS, shapes=shapes)


def _batches(file: File, columns: list[str] | None, schema: Schema) -> Iterator[Columns]:
    try:
        with open_seekable(file) as stream, zipfile.ZipFile(stream) as zipped, _Archive(zipped) as archive:
            for names in (columns, schema):
                check_names(names, archive.features(), file.name)
            sizes = {
                name: archive.array(archive.parts(name)[0]).shape[0] for name in columns or archive.features()
            }
            if len(set(sizes.values())) > 1:
                listed = ", ".join(f"{name!r} has {size:,}" for name, size in list(sizes.items())[:12])
                raise SchemaError(f"the arrays differ in their rows: {listed}. Choose some with columns=.")
            if not sizes and zipped.namelist():
                raise ValueError("the archive holds no arrays")
            rows = max(sizes.values(), default=0)
            nbytes = sum(archive.array(part).nbytes for name in sizes for part in archive.parts(name))
            step = max(1, rows * BATCH_BYTES // max(nbytes + 16 * rows, 1))
            for start in range(0, rows, step):
                yield {name: archive.take(name, min(step, rows - start)) for name in sizes}
            for array in archive.opened.values():
                if array.taken < array.shape[0]:
                    raise ValueError(f"{array.name!r} has more values than their lengths add up to")
    except TFRecordError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, TypeError, NotImplementedError) as error:
        raise TFRecordError(f"it cannot be read as NPZ: {error}", file.name) from None
