"""What all converters share: their options, their result, and the step from columns to blocks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypedDict

from tfrcodec.errors import SchemaError, suggest_names
from tfrcodec.example.columns import Columns
from tfrcodec.example.decoder import column_names
from tfrcodec.example.encoder import Encoder
from tfrcodec.example.specs import Schema
from tfrcodec.framing.block import Block
from tfrcodec.storage import Compression, StorageOptions
from tfrcodec.stream import OnCorrupt

BATCH_BYTES = 2**22


class WriteOptions(TypedDict, total=False):
    """The keywords of `tfrcodec.write`. `storage_options` serves the source too."""

    compression: Compression
    shards: int | None
    shard_bytes: int | None
    fast_deflate: bool
    workers: int | None
    storage_options: StorageOptions


class ReadOptions(TypedDict, total=False):
    """The keywords of `tfrcodec.read`. `storage_options` serves the output too."""

    split: str | None
    on_corrupt: OnCorrupt
    workers: int | None
    storage_options: StorageOptions


class Converted(NamedTuple):
    """How many records there were, what was passed over or widened, and an image folder's class names."""

    records: int
    notes: Sequence[str] = ()
    classes: Sequence[str] = ()


def encode(columns: Columns, schema: Schema | None, rows: int) -> list[Block]:
    """Return the blocks of one batch. Each batch has an encoder of its own, so threads share nothing."""
    if not columns:  # a column with no values still gives the number of rows
        columns, schema = {"": [None] * rows}, None
    return list(Encoder(schema).encode_columns(columns))


@contextmanager
def errors_in(path: str, first: int = 0) -> Iterator[None]:
    """Make a `SchemaError` about one batch name the input file, whose row `first` starts the batch."""
    try:
        yield
    except SchemaError as error:
        error.path, error.record = path, None if error.record is None else first + error.record
        raise


def check_names(wanted: Iterable[str] | None, known: Collection[str], path: str | None) -> None:
    for name in column_names(wanted) or ():
        if name not in known:
            raise SchemaError(f"there is no such column. {suggest_names(name, known)}", path, feature=name)
