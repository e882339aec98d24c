"""The training iterator. It reads several batches as one block, and threads work a few blocks ahead."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator, Mapping
from itertools import count, starmap, tee
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple

from tfrcodec.dataset.order import Order
from tfrcodec.dataset.state import Position, load_state, save_state
from tfrcodec.errors import SchemaError, TFRecordError, positive_int, suggest_names
from tfrcodec.example.columns import Columns

if TYPE_CHECKING:
    from tfrcodec.dataset.dataset import Dataset


_KERAS_REPLAYS = 2


class Plan(NamedTuple):
    """What an iterator goes through. A `stride` of n takes only every nth step."""

    dataset: Dataset
    order: Order
    start_epoch: int
    end_epoch: int | None
    label: str | None
    workers: int | None
    stride: int = 1

    def check(self) -> None:
        if self.label is not None and self.label not in self.dataset.schema:
            known = suggest_names(self.label, self.dataset.schema)
            raise SchemaError(f"there is no such feature to use as the label. {known}", feature=self.label)
        if self.workers is not None:
            positive_int("workers", self.workers)
        if self.end_epoch is None and not self.order.steps:
            raise ValueError(
                f"{len(self.dataset):,} records give this shard no batch, so epochs=None would hang. "
                "Use a smaller batch_size or fewer shards."
            )


class Batches(Generator[Any, None, None]):
    """An iterator of batches that can be saved and resumed. `Dataset.batches` makes it.

    After an error, the next call tries the same batch again: no batch is passed over in silence.
    """

    def __init__(self, plan: Plan, *, first_step: int = 0, any_seed: bool = False) -> None:
        plan.check()
        self._plan = plan
        self._any_seed = any_seed
        self._position = Position(plan.start_epoch, first_step)
        self._running: Iterator[tuple[Position, Any]] | None = None
        self._process = 0

    # Keras's `fit` takes no iterator but a generator, and this has all of a generator's methods.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return GeneratorType

    def __reduce__(self) -> tuple[Any, ...]:
        return Batches, (self._plan,), vars(self) | {"_running": None}

    def __repr__(self) -> str:
        return f"<batches of {self._plan.dataset!r}, at epoch {self.epoch}, step {self.step}>"

    @property
    def yields_batches(self) -> bool:
        """Tells `write` that these are dicts of columns, and not rows."""
        return self._plan.label is None

    @property
    def steps_per_epoch(self) -> int:
        return self._plan.order.steps

    @property
    def epoch(self) -> int:
        """The epoch of the next batch."""
        return self._position.epoch + (self._position.step >= self.steps_per_epoch)

    @property
    def step(self) -> int:
        """The number of the next batch within its epoch."""
        return self._position.step if self._position.step < self.steps_per_epoch else 0

    def __iter__(self) -> Batches:
        # For each further epoch Keras replays a generator's first batches, finds it empty, and says nothing.
        ended = self._plan.end_epoch == self.epoch and self.steps_per_epoch > _KERAS_REPLAYS
        if ended and sys._getframe(1).f_globals.get("__name__", "").startswith("keras."):
            raise RuntimeError(
                "Keras asks for these batches again, and cannot restart them. To train, use "
                "batches(epochs=None) and fit(steps_per_epoch=batches.steps_per_epoch). "
                "To validate, pass arrays, a tfrcodec.torch.Loader or a tfrcodec.tf.dataset."
            )
        return self

    def __next__(self) -> Any:
        if self._running is None or self._process != os.getpid():  # threads do not survive a fork
            self._running, self._process = _batches(self._plan, self._position), os.getpid()
        try:
            self._position, batch = next(self._running)
        except BaseException:
            self._running = None
            raise
        return batch

    def send(self, value: None) -> Any:
        return next(self)

    def throw(self, *error: Any) -> Any:
        self._running = None
        return super().throw(*error)

    def state_dict(self) -> dict[str, Any]:
        """Return a small JSON value from which `load_state_dict` continues with exactly the next batch."""
        return save_state(self._plan.dataset._records.index, self._plan.order, self._position)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continue from `state`, or raise `TFRecordError` if it is from other data or settings."""
        plan = self._plan
        order, position = load_state(state, plan.dataset._records.index, plan.order, any_seed=self._any_seed)
        next_epoch = position.epoch + (position.step >= order.steps)
        if next_epoch < plan.start_epoch or (plan.end_epoch is not None and position.epoch >= plan.end_epoch):
            last = "onwards" if plan.end_epoch is None else f"to {plan.end_epoch - 1}"
            raise TFRecordError(
                f"the state is from other settings: it is in epoch {position.epoch}, and these are "
                f"epochs {plan.start_epoch} {last}. Use the same start_epoch and epochs."
            )
        self._plan, self._position, self._running = plan._replace(order=order), position, None


def _batches(plan: Plan, start: Position) -> Iterator[tuple[Position, Any]]:
    """Yield each batch with the position after it."""
    dataset, order, stride = plan.dataset, plan.order, plan.stride

    windows, ahead = tee(_windows(plan, start))
    decoded = dataset._decode_ahead(starmap(order.indices, ahead), plan.workers)
    for (epoch, steps), columns in zip(windows, decoded):
        for row, step in zip(count(0, order.batch_size), steps):
            if isinstance(columns, TFRecordError):  # go singly, to deliver the batches before the fault
                batch = dataset[order.indices(epoch, range(step, step + 1))]
            else:
                rows = slice(row, row + order.batch_size)
                batch = {name: column[rows] for name, column in columns.items()}
            yield (
                Position(epoch, step + stride),
                batch if plan.label is None else _labelled(batch, plan.label),
            )


def _windows(plan: Plan, start: Position) -> Iterator[tuple[int, range]]:
    """Yield the steps to read together. The first is alone, so that it comes at once."""
    if not plan.order.steps:
        return
    size, largest = 1, max(1, plan.dataset._records_at_once // plan.order.batch_size)
    for epoch in count(start.epoch) if plan.end_epoch is None else range(start.epoch, plan.end_epoch):
        steps = range(start.step if epoch == start.epoch else 0, plan.order.steps, plan.stride)
        while steps:
            yield epoch, steps[:size]
            steps, size = steps[size:], min(4 * size, largest)


def _labelled(batch: Columns, label: str) -> tuple[Any, Any]:
    target = batch.pop(label)
    return next(iter(batch.values())) if len(batch) == 1 else batch, target
