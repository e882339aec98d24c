"""Whole batches as PyTorch tensors, split over a `DataLoader`'s workers and over ranks."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrcodec.dataset import Batches, Dataset, handover
from tfrcodec.dataset.batches import Plan
from tfrcodec.dataset.order import SEED_BITS, Order, epoch_number
from tfrcodec.dataset.state import Position, load_state, save_state
from tfrcodec.example.casts import numpy_dtype
from tfrcodec.example.columns import BytesColumn, Ragged
from tfrcodec.example.specs import Schema
from tfrcodec.extras import require
from tfrcodec.storage import Source

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

__all__ = ["BatchDataset", "Loader", "RaggedTensor", "to_tensors"]


@dataclass(eq=False)
class RaggedTensor:
    """A `Ragged` column whose parts are tensors: row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: Any
    offsets: torch.Tensor
    missing: torch.Tensor
    shapes: torch.Tensor | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> torch.Tensor:
        return self.offsets.diff()

    def pin_memory(self) -> RaggedTensor:
        return self._map(lambda part: part.pin_memory())

    def to(self, device: Any, non_blocking: bool = False) -> RaggedTensor:
        return self._map(lambda part: part.to(device, non_blocking=non_blocking))

    def to_padded(self, fill: Any = 0, length: int | None = None) -> torch.Tensor:
        """Return what `Ragged.to_padded` does, as a tensor on the same device. The CPU does the padding."""
        return to_tensors(_to_column(self).to_padded(fill, length)).to(self.offsets.device)

    def _map(self, change: Callable[[Any], Any]) -> RaggedTensor:
        parts: list[Any] = [getattr(self, field.name) for field in fields(self)]
        changed: list[Any] = [None if part is None else change(part) for part in parts]
        return RaggedTensor(*changed)


def to_tensors(batch: Any) -> Any:
    """Return a batch, or one column, as tensors that share its memory. Bytes and text stay as they are."""
    if isinstance(batch, np.ndarray):
        array = batch if batch.flags.writeable and batch.flags.aligned else batch.copy()
        if array.dtype.kind == "V":  # PyTorch does not know NumPy's bfloat16
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)
    if isinstance(batch, dict):
        return {name: to_tensors(column) for name, column in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(to_tensors, batch))
    if isinstance(batch, Ragged) and not isinstance(values := to_tensors(batch.values), BytesColumn | Ragged):
        return RaggedTensor(values, *to_tensors((batch.offsets, batch.missing, batch.shapes)))
    return batch


def _to_column(tensor: Any) -> Any:
    if isinstance(tensor, RaggedTensor):
        parts = tensor._map(_to_column)
        return Ragged.trusted(parts.values, parts.offsets, parts.missing, shapes=parts.shapes)
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy(force=True).view(numpy_dtype("bfloat16"))
    return tensor.numpy(force=True)


class BatchDataset(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """One epoch of `Dataset.batches` as tensors, for `DataLoader(dataset, batch_size=None)`.

    The batches and their order do not depend on the number of workers. `shard` is by default
    (rank, world size) of `torch.distributed`. Call `set_epoch` before each epoch for a new order.
    Its iterators have the state hooks that `StatefulDataLoader` calls.
    """

    def __init__(
        self,
        source: Dataset | Source,
        schema: Schema | None = None,
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        drop_remainder: bool = False,
        label: str | None = None,
    ) -> None:
        if isinstance(source, Dataset) and schema is not None:
            raise ValueError("a Dataset has its schema already. Give the schema to the Dataset.")
        self.dataset = source if isinstance(source, Dataset) else Dataset(source, schema)
        self._batch_size, self._shuffle, self._seed = batch_size, shuffle, seed
        self._shard, self._drop_remainder, self._label = shard, drop_remainder, label
        drawn = int(torch.randint(2**SEED_BITS, (), device="cpu")) if shuffle and seed is None else 0
        # The epoch, its first step and a drawn seed, where workers that outlive an epoch see them change.
        self._shared = torch.tensor([0, 0, drawn], device="cpu").share_memory_()
        self._start, self._worker_has_begun = Position(0, 0), False
        self._plan().check()

    def set_epoch(self, epoch: int) -> None:
        self._start_at(Position(epoch_number("epoch", epoch), 0))

    def __len__(self) -> int:
        return self._plan().order.steps

    def __iter__(self) -> _Epoch:
        if _rank_and_count() and not self._plan().order.shards_keep_step:
            warnings.warn(
                "some ranks get one batch more than others, which hangs synchronous training. "
                "To train, pass drop_remainder=True.",
                stacklevel=2,
            )
        # A new worker goes by its copy of `_start`: it may be slow to begin, and the epoch be set anew.
        if self._worker_has_begun:
            self._start = Position(*self._shared[:2].tolist())
        self._worker_has_begun = torch.utils.data.get_worker_info() is not None
        return _Epoch(self)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group.
        return vars(self) | {"_shard": self._shard or _rank_and_count()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._shared.share_memory_()  # a deep copy's is private

    def _start_at(self, position: Position) -> None:
        self._start = self._shared[0], self._shared[1] = position

    def _plan(self) -> Plan:
        # Asked each time, since the process group may be made after the dataset.
        shard = self._shard or _rank_and_count() or (0, 1)
        epoch, drawn = self._start.epoch, int(self._shared[2])
        seed = drawn if self._seed is None and tuple(shard) == (0, 1) else self._seed
        records = len(self.dataset)
        order = Order.checked(records, self._batch_size, self._shuffle, seed, shard, self._drop_remainder)
        return Plan(self.dataset, order, epoch, epoch + 1, self._label, workers=None)

    def _load(self, state: Mapping[str, Any]) -> Position:
        index, order = self.dataset._records.index, self._plan().order
        any_seed = self._seed is None
        order, position = load_state(state, index, order, any_seed=any_seed)
        if any_seed and order.seed is not None:
            self._shared[2] = order.seed
        return position


def _rank_and_count() -> tuple[int, int] | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


class _Epoch:
    """Worker i of n takes every nth batch, and a `DataLoader` asks its workers in turn."""

    def __init__(self, owner: BatchDataset) -> None:
        self._owner = owner
        self._worker = torch.utils.data.get_worker_info()
        epoch, step = owner._start
        self._start_at(Position(epoch, step + (self._worker.id if self._worker else 0)))

    def __iter__(self) -> _Epoch:
        return self

    def __next__(self) -> Any:
        batch = to_tensors(next(self._batches))
        if self._worker is None:
            return batch
        return _WorkerDict(batch) if isinstance(batch, dict) else _WorkerList(batch)

    def state_dict(self) -> dict[str, Any]:
        return self._batches.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._start_at(self._owner._load(state))

    def _start_at(self, position: Position) -> None:
        plan = self._owner._plan()._replace(start_epoch=position.epoch, end_epoch=position.epoch + 1)
        if self._worker:
            plan = plan._replace(workers=1, stride=self._worker.num_workers)
        self._batches = Batches(plan, first_step=position.step)


# A batch on its way out of a worker. It arrives as a plain dict or list, many times sooner than
# PyTorch's way of giving each tensor shared memory of its own.
class _WorkerDict(dict[str, Any]):
    pass


class _WorkerList(list[Any]):
    pass


def _reduce_tensor(tensor: torch.Tensor) -> Any:
    if tensor.requires_grad or not tensor.is_cpu or tensor.layout != torch.strided:
        return tensor.__reduce_ex__(5)
    try:
        return torch.from_numpy, (tensor.contiguous().numpy(),)
    except (TypeError, RuntimeError):  # NumPy has no such dtype
        return tensor.clone().__reduce_ex__(5)


ForkingPickler.register(_WorkerDict, lambda batch: handover.pack(dict(batch), {torch.Tensor: _reduce_tensor}))
ForkingPickler.register(_WorkerList, lambda batch: handover.pack(list(batch), {torch.Tensor: _reduce_tensor}))


class Loader(torch.utils.data.DataLoader):  # type: ignore[misc]
    """A `DataLoader` over a `BatchDataset`. Each pass is a new epoch, and it can be saved and resumed.

    Other keywords, such as `num_workers` and `pin_memory`, go to `DataLoader`. A state can be loaded
    with another number of workers.
    """

    def __init__(
        self,
        source: Dataset | Source,
        schema: Schema | None = None,
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        drop_remainder: bool = False,
        label: str | None = None,
        **options: Any,
    ) -> None:
        if "drop_last" in options or not options.get("in_order", True):
            raise ValueError("a Loader takes drop_remainder in place of drop_last, and keeps its order.")
        dataset = BatchDataset(
            source,
            schema,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            shard=shard,
            drop_remainder=drop_remainder,
            label=label,
        )
        super().__init__(dataset, batch_size=None, **options)
        self._reached = self._next_pass = Position(0, 0)
        self._loaded: Position | None = None
        self._seeds_workers = "generator" not in options

    @property
    def epoch(self) -> int:
        """The epoch that the next pass is in."""
        return self._next_pass.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the next pass's epoch. After `load_state_dict`, the state's epoch keeps its step."""
        start = Position(epoch_number("epoch", epoch), 0)
        self._reached = self._next_pass = (
            self._loaded if self._loaded and self._loaded.epoch == epoch else start
        )

    def __iter__(self) -> Iterator[Any]:
        start, order = self._next_pass, self.dataset._plan().order
        self._reached, self._next_pass, self._loaded = start, Position(start.epoch + 1, 0), None
        self.dataset._start_at(start)
        if self._seeds_workers:
            # Each pass draws a seed for its workers. Drawn from PyTorch's own generator, it would shift
            # the dropout masks of a run that resumes within an epoch.
            self.generator = torch.Generator().manual_seed(hash((torch.initial_seed(), *start, *order.shard)))
        return self._counted(super().__iter__(), start)

    def state_dict(self) -> dict[str, Any]:
        """Return a small JSON value from which `load_state_dict` continues with exactly the next batch."""
        return save_state(self.dataset.dataset._records.index, self.dataset._plan().order, self._reached)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._reached = self._loaded = position = self.dataset._load(state)
        self._next_pass = position if position.step < len(self) else Position(position.epoch + 1, 0)

    def _counted(self, batches: Iterator[Any], start: Position) -> Iterator[Any]:
        for step, batch in enumerate(batches, start.step + 1):
            self._reached = Position(start.epoch, step)
            yield batch
