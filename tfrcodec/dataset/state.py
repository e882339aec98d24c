"""The saved state of an iterator: where it is, and what it was taken from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tfrcodec.dataset.index import RecordIndex
from tfrcodec.dataset.order import Order
from tfrcodec.errors import TFRecordError

VERSION = 1


class Position(NamedTuple):
    """The next batch. At an epoch's end, `step` may be the number of steps, or a little more."""

    epoch: int
    step: int


def save_state(index: RecordIndex, order: Order, position: Position) -> dict[str, Any]:
    layout, content = index.fingerprints
    return {
        "version": VERSION,
        **position._asdict(),
        "records": order.records,
        "layout": layout,
        "content": content,
        "batch_size": order.batch_size,
        "shuffle": order.seed is not None,
        "seed": order.seed,
        "shard": list(order.shard),
        "drop_remainder": order.drop_remainder,
    }


def load_state(
    state: Mapping[str, Any], index: RecordIndex, order: Order, *, any_seed: bool
) -> tuple[Order, Position]:
    """Return the order and position to go on with. With `any_seed`, the order takes the state's seed."""
    ours = save_state(index, order, Position(0, 0))
    if isinstance(state, Mapping) and state.get("version", VERSION) != VERSION:
        raise TFRecordError(
            f"the state has version {state['version']!r}, and this tfrcodec reads version {VERSION}. "
            "Resume with the release that saved it."
        )
    if not isinstance(state, Mapping) or not ours.keys() <= state.keys():
        raise TFRecordError(f"this is not what state_dict() returns, which has the keys {', '.join(ours)}.")
    position = Position(state["epoch"], state["step"])
    if not all(type(number) is int and number >= 0 for number in position):
        raise TFRecordError(f"the state is damaged: its epoch and step are {tuple(position)}.")
    if any_seed and order.seed is not None and type(state["seed"]) is int:
        order, ours["seed"] = replace(order, seed=state["seed"]), state["seed"]
    if ours["content"] is None or state["content"] is None:  # one side was opened from a saved index
        del ours["content"]
    saved = {**state, "shard": list(state["shard"]) if isinstance(state["shard"], tuple) else state["shard"]}
    if differing := [key for key in ours if key not in Position._fields and saved[key] != ours[key]]:
        what = "data" if differing[0] in ("records", "layout", "content") else "settings"
        sides = "; ".join(
            f"{key} is {saved[key]!r} in the state, and {ours[key]!r} here" for key in differing
        )
        raise TFRecordError(f"the state is from other {what}: {sides}. Use the same {what}, or start afresh.")
    return order, position
