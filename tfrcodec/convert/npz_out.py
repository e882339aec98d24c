"""TFRecord to NPZ, with no pickles. A column that is no plain array is several, by these name endings."""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from tfrcodec.convert.jobs import Converted, ReadOptions
from tfrcodec.convert.survey import open_export
from tfrcodec.errors import SchemaError
from tfrcodec.example.columns import BytesColumn, Column, Ragged
from tfrcodec.example.specs import Schema
from tfrcodec.spans import Array
from tfrcodec.storage import Destination, Source, atomic_file

LENGTHS, STEPS, VALUES, SHAPES = ".lengths", ".steps", ".values", ".shapes"  # -1 marks a missing row
SIZES, BYTES = ".sizes", ".bytes"

_LONGEST_PADDED_TEXT = 256  # NumPy pads every string to the longest


@dataclass
class _Spooled:
    feature: str
    dtype: np.dtype[Any]
    inner_shape: tuple[int, ...]
    rows: int = 0
    pieces: list[tuple[int, int]] = field(default_factory=list)  # start and size in the spool


def to_npz(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    **options: Unpack[ReadOptions],
) -> Converted:
    """Write one array for each feature, for `numpy.load`. Lists that vary and long strings take two."""
    records = 0
    arrays: dict[str, _Spooled] = {}
    # An archive takes one array after the other, but records give a piece of each at a time.
    with open_export(source, schema, columns, options) as export, tempfile.TemporaryFile() as spool:
        for feature in export.schema:
            if "\0" in feature or "\\" in feature or feature.startswith("/") or ".." in feature.split("/"):
                raise SchemaError(
                    "the name is unsafe in an archive. Leave it out with columns=.", feature=feature
                )
        for size, decoded in export.batches():
            records += size
            for feature, column in decoded.items():
                for name, array in _arrays(feature, column, export.longest.get(feature)):
                    spooled = arrays.setdefault(name, _Spooled(feature, array.dtype, array.shape[1:]))
                    if spooled.feature != feature:
                        raise SchemaError(
                            f"{spooled.feature!r} also needs the array {name!r}.", feature=feature
                        )
                    spooled.rows += len(array)
                    spooled.pieces.append((spool.tell(), spool.write(array.tobytes())))
        with atomic_file(path, options.get("storage_options")) as file, zipfile.ZipFile(file, "w") as archive:
            for name, spooled in arrays.items():
                _add(archive, name, spooled, spool)
    return Converted(records)


def _arrays(name: str, column: Column, longest: int | None) -> Iterator[tuple[str, Array]]:
    if isinstance(column, Ragged):
        yield name + (STEPS if column.is_sequence else LENGTHS), np.where(column.missing, -1, column.lengths)
        if column.shapes is not None:
            yield name + SHAPES, column.shapes
        yield from _arrays(name + VALUES, column.values, longest)
    elif not isinstance(column, BytesColumn):
        yield name, column.astype(np.float32) if column.dtype.name == "bfloat16" else column
    elif column.text and longest is not None and longest <= _LONGEST_PADDED_TEXT:
        yield name, np.asarray(column, f"U{max(longest, 1)}")
    else:
        yield name + SIZES, np.diff(column.offsets).reshape(column.shape)
        yield name + BYTES, column.data


def _add(archive: zipfile.ZipFile, name: str, spooled: _Spooled, spool: Any) -> None:
    header = {
        "descr": spooled.dtype.str,
        "fortran_order": False,
        "shape": (spooled.rows, *spooled.inner_shape),
    }
    with archive.open(zipfile.ZipInfo(name + ".npy"), "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, header)
        for start, size in spooled.pieces:
            spool.seek(start)
            member.write(spool.read(size))
