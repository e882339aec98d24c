"""`Dataset`: rows and columns of any records, by their numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from tfrcodec import tfds
from tfrcodec.dataset.batches import Batches, Plan
from tfrcodec.dataset.order import Order, epoch_number, shuffled
from tfrcodec.dataset.parts import Parts
from tfrcodec.dataset.records import Records
from tfrcodec.decoding import known_schema
from tfrcodec.errors import SchemaError, TFRecordError, positive_int
from tfrcodec.example.columns import Columns, Row, concatenate
from tfrcodec.example.decoder import Decoder, column_names, infer_from, wanted_keys
from tfrcodec.example.parse import parse_block, parse_payloads
from tfrcodec.example.records import decode_row
from tfrcodec.example.rows import rows_of
from tfrcodec.example.specs import Schema, Spec
from tfrcodec.spans import Array
from tfrcodec.storage import Source, StorageOptions, resolve
from tfrcodec.stream import OnCorrupt
from tfrcodec.threads import map_ahead
from tfrcodec.wording import plural

# A block has enough records to spread NumPy's cost per call, and few enough bytes to stay in the cache.
_BLOCK_BYTES, _BLOCK_RECORDS, _BLOCK_IMAGES = 2**22, 2**15, 32
_SAMPLE_BYTES = 2**24  # up to here, a schema is inferred from every record
_REMOTE_SHARE, _FEWEST_SAMPLED = 32, 4
_FEW_ROWS = 24  # up to here, decoding rows singly is quicker than decoding a block


class Dataset:
    """The records of a source, in any order, with every checksum verified on every read.

    `ds[i]` is a row. A slice, an index array or a mask gives columns. Opening scans the files once,
    and damage raises then, unless `on_corrupt` says to leave it out. With no schema, one is taken from
    a TFDS folder, or inferred from a sample. Threads can share a Dataset, and it can be pickled.

    >>> ds = Dataset("iris.tfrecord")
    >>> len(ds), ds[-1]["label"], ds[[0, 0, 149]]["label"]
    (150, np.int64(2), array([0, 0, 2]))
    """

    def __init__(
        self,
        source: Source,
        schema: Schema | None = None,
        *,
        columns: Iterable[str] | None = None,
        split: str | None = None,
        on_corrupt: OnCorrupt = "raise",
        storage_options: StorageOptions | None = None,
    ) -> None:
        files, names = resolve(source, split, storage_options), column_names(columns)
        self._tfds_files = [file for file in files[:1] if file.in_tfds_folder]
        schema = known_schema(files, schema)
        given = None if schema is None else Decoder(schema, names)  # refuse a bad one before a long scan
        self._records = Records(Parts(files, on_corrupt))
        self._size = len(self._records)
        self._decoder = given or self._inferred_decoder(names)

    @property
    def schema(self) -> dict[str, Spec]:
        return dict(self._decoder.schema)

    @cached_property
    def class_names(self) -> dict[str, list[str]]:
        """For a TFDS folder, the names of each label feature's classes, by index."""
        return tfds.class_names(self._tfds_files) if self._tfds_files else {}

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        # Grain compares this with a checkpoint's, so it has nothing that differs between processes or hosts.
        layout = self._records.index.fingerprints[0]
        return f"Dataset({plural(len(self), 'record')}, layout={layout!r}, schema={self.schema})"

    def __getitem__(self, index: Any) -> dict[str, Any]:
        if isinstance(index, int) or (not isinstance(index, slice) and np.ndim(index) == 0):
            return self._row(index)
        parts = []
        for columns in self._decode_ahead(self._cut(self._numbers(index))):
            if isinstance(columns, TFRecordError):
                raise columns
            parts.append(columns)
        if len(parts) < 2:
            return parts[0] if parts else self._decoder.shape(parse_payloads([]))
        return {name: concatenate([part.pop(name) for part in parts]) for name in self._decoder.schema}

    def __getitems__(self, indices: Any) -> list[Row]:
        """Return rows. PyTorch's `DataLoader` calls this once for each batch."""
        if len(indices) <= _FEW_ROWS and not self._records.parts.is_remote:
            return list(map(self._row, indices))
        return list(rows_of(self[indices], len(indices)))

    def __iter__(self) -> Iterator[Row]:
        step = self._records_at_once
        for start in range(0, len(self), step):
            yield from rows_of(self[start : start + step], min(step, len(self) - start))

    def batches(
        self,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        epochs: int | None = 1,
        start_epoch: int = 0,
        shard: tuple[int, int] = (0, 1),
        drop_remainder: bool = False,
        label: str | None = None,
        workers: int | None = None,
    ) -> Batches:
        """Return an iterator of dicts of columns, with `state_dict()` and `load_state_dict(state)`.

        Each epoch has every record once, and with `shuffle` a new order, which depends only on `seed`
        and the epoch's number. `epochs=None` never ends. `shard` is (index, count); with
        `drop_remainder`, every shard takes the same number of steps. With `label`, a batch is
        (features, label), and a lone feature is a bare column. `workers` is a number of threads.
        """
        order = Order.checked(len(self), batch_size, shuffle, seed, shard, drop_remainder)
        first = epoch_number("start_epoch", start_epoch)
        end = None if epochs is None else first + positive_int("epochs", epochs)
        return Batches(Plan(self, order, first, end, label, workers), any_seed=seed is None)

    @property
    def _records_at_once(self) -> int:
        if self._decoder.has_images:
            return _BLOCK_IMAGES  # decoded, they could be a thousand times their size
        return max(1, min(_BLOCK_BYTES // self._records.mean_size, _BLOCK_RECORDS))

    def _cut(self, numbers: Array, step: int | None = None) -> Iterator[Array]:
        step = step or self._records_at_once
        return (numbers[start : start + step] for start in range(0, len(numbers), step))

    def _decode_ahead(
        self, groups: Iterable[Array], workers: int | None = None
    ) -> Iterator[Columns | TFRecordError]:
        """Yield the columns of each group of records, or its error. Reading overlaps decoding."""
        records, decoder = self._records, self._decoder
        blocks = map_ahead(
            partial(_attempt, records.block), groups, workers, one_thread=not records.are_large
        )
        return map_ahead(
            partial(_attempt, decoder.decode), blocks, workers, one_thread=not decoder.has_images
        )

    def _row(self, index: Any) -> Row:
        try:
            number = operator.index(index)
        except TypeError:
            raise _wrong_index(repr(index)) from None
        size = self._size
        if not -size <= number < size:
            raise self._out_of_range(number)
        payload = self._records.payload(number % size)
        try:
            return decode_row(payload, self._decoder)
        except SchemaError as error:
            place = self._records.locate(number % size)
            raise SchemaError(error.cause, *place, feature=error.feature) from None

    def _numbers(self, index: Any) -> Array:
        size = len(self)
        if isinstance(index, slice):
            return np.arange(*index.indices(size))
        numbers = np.asarray(index)
        if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "biu"):
            raise _wrong_index(f"{numbers.dtype} values of shape {numbers.shape}")
        if numbers.dtype == bool:
            if len(numbers) != size:
                raise IndexError(f"the mask has {len(numbers):,} values, for {plural(size, 'record')}")
            return numbers.nonzero()[0]
        if len(numbers) and (numbers.min() < -size or numbers.max() >= size):
            raise self._out_of_range(numbers.max() if numbers.max() >= size else numbers.min())
        numbers = numbers.astype(np.int64)
        numbers[numbers < 0] += size
        return numbers

    def _out_of_range(self, number: int) -> IndexError:
        return IndexError(f"index {number} is out of range for {plural(len(self), 'record')}")

    def _inferred_decoder(self, columns: list[str] | None) -> Decoder:
        records, sample = self._records, self._sample()
        blocks = map(records.block, self._cut(sample, max(1, _BLOCK_BYTES // 2 // records.mean_size)))
        inference = infer_from(
            map_ahead(partial(parse_block, wanted=wanted_keys(columns)), blocks, one_thread=True)
        )
        path = records.parts.name(0) if len(records.parts) == 1 else None
        return Decoder.inferred(inference, columns, path, sampled=len(sample) < len(self))

    def _sample(self) -> Array:
        """Return all of a small source, records from all over a large one, and the start of a remote one."""
        records, size = self._records, len(self)
        if records.index.is_complete and records.index.nbytes <= _SAMPLE_BYTES:
            return np.arange(size)
        wanted = (
            max(records.index.nbytes // _REMOTE_SHARE, 2**14) if records.parts.is_remote else _SAMPLE_BYTES
        )
        count = min(min(wanted, _SAMPLE_BYTES) // records.mean_size, _BLOCK_RECORDS)
        places = np.arange(min(size, max(count, _FEWEST_SAMPLED)))
        return places if records.parts.is_remote else np.union1d([0, size - 1], shuffled(places, size, 0, 0))


def _attempt(step: Callable[[Any], Any], value: Any) -> Any:
    try:
        return value if isinstance(value, TFRecordError) else step(value)
    except TFRecordError as error:
        return error


def _wrong_index(found: str) -> TypeError:
    return TypeError(
        f"a Dataset's index is an integer, a slice, a 1-D array of integers or a mask, not {found}. "
        "For one feature of all records, use ds[:][name]."
    )
