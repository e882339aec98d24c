"""Turn JSON objects into columns, and tell the type that a column's values call for."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from tfrcodec.convert.json_tags import KEEP_ORDER, NO_STEPS, Empty, spell_bytes
from tfrcodec.errors import SchemaError
from tfrcodec.example.columns import Columns, Row
from tfrcodec.example.specs import TEXT_DTYPES, Schema, Sequence, Spec, VarLen

_DTYPES = {bool: "int64", int: "int64", float: "float64", np.float32: "float64", str: "bytes", bytes: "bytes"}
OBJECT = "object"
_SORTS = {"int64": "a number", "float64": "a number", "bytes": "text", OBJECT: "an object"}
_EMPTY_DTYPES = {"int64": "int64", "float32": "float64", "bytes": "bytes"}


@dataclass(frozen=True)
class Evidence:
    name: str
    path: str
    dtypes: dict[str, int]  # each with the first line that has it
    has_steps: bool = False
    members: frozenset[str] = frozenset()  # the columns that a list of objects gives

    def merged(self, later: Evidence) -> Evidence:
        dtypes, has_steps = later.dtypes | self.dtypes, self.has_steps or later.has_steps
        return Evidence(self.name, self.path, dtypes, has_steps, self.members | later.members)

    def plan(self) -> Spec | frozenset[str]:
        """Return the spec that fits or, for objects, their members."""
        sorts = {_SORTS[dtype]: line for dtype, line in sorted(self.dtypes.items(), key=lambda item: item[1])}
        if len(sorts) > 1:
            places = " and ".join(f"{sort} on line {line:,}" for sort, line in sorts.items())
            raise SchemaError(
                f"it is {places}, but a feature keeps one kind. Declare it as str to store all as text.",
                self.path,
                feature=self.name,
            )
        if OBJECT in self.dtypes:
            return self.members
        spec = VarLen("float64" if "float64" in self.dtypes else next(iter(self.dtypes), "bytes"))
        return Sequence(spec) if self.has_steps else spec


class TooSparse(Exception):
    """Columns of these rows would be nearly empty. Fewer rows at a time keep the cost linear."""


@dataclass
class Flattener:
    """Gathers the columns of some rows, and the evidence for their types."""

    schema: Schema
    wanted: list[str] | None
    known: dict[str, Evidence]
    path: str
    lines: list[int]
    columns: Columns = field(default_factory=dict)
    evidence: dict[str, Evidence] = field(default_factory=dict)

    def add_rows(self, rows: list[Row]) -> None:
        for key in self._keys(rows):
            if key != KEEP_ORDER:
                self._add(key, [row.get(key) for row in rows])

    def _keys(self, objects: list[Row]) -> dict[str, None]:
        keys, rows = dict.fromkeys(chain.from_iterable(objects)), len(self.lines)
        if rows > 64 and len(keys) * rows > 2**16 + 10 * sum(map(len, objects)):
            raise TooSparse
        return keys

    def _add(self, name: str, values: list[Any]) -> list[str]:
        """Return the columns that `values` give. Objects, and lists of them, give one for each key."""
        is_wanted = self.wanted is None or any(f"{name}/".startswith(f"{other}/") for other in self.wanted)
        if not is_wanted and not any(other.startswith(f"{name}/") for other in self.wanted or ()):
            return []
        if spec := self.schema.get(name):
            is_text = (spec.spec if isinstance(spec, Sequence) else spec).dtype in TEXT_DTYPES
            return self._keep(name, list(map(_as_text, values)) if is_text else values)
        leaves, types, depth = _leaves(values)
        known = self.known[name].members if name in self.known else frozenset()
        if not (dict in types or known) or not types <= {dict, type(None)}:
            return self._keep(name, values) if is_wanted else []
        members = []
        for key in self._keys(list(filter(None, leaves))):
            members += self._add(f"{name}/{key}", [_member(value, key) for value in values])
        # An empty list of objects gives an empty list for each key, also for those that only other rows show.
        for other in known.difference(members, self.columns):
            members += self._keep(other, [_member(value, None) for value in values])
        if dict in types:
            first = self._first_line(values, lambda _, types: dict in types)
            listed = frozenset(members if depth else ())
            self.evidence[name] = Evidence(name, self.path, {OBJECT: first}, members=listed)
        return members

    def _keep(self, name: str, values: list[Any]) -> list[str]:
        if name in self.columns:
            raise SchemaError(
                "a key and a nested key both have this name. Rename one.", self.path, feature=name
            )
        leaves, types, depth = _leaves(values)
        if float in types and (math.inf in leaves or -math.inf in leaves):
            overflow = self._first_line(
                values, lambda found, _: any(type(x) is float and math.isinf(x) for x in found)
            )
            if overflow:
                raise SchemaError(
                    f"line {overflow:,} has a number that is too large for a float.", self.path, feature=name
                )
        has_steps = depth > 1
        if Empty in types:
            has_steps |= any(type(value) is list and Empty in map(type, value) for value in values)
            has_steps |= any(isinstance(value, Empty) and value.kind == NO_STEPS for value in values)
        dtypes = {
            dtype: self._first_line(values, lambda *found, dtype=dtype: dtype in _dtypes(*found))
            for dtype in (() if name in self.schema else _dtypes(leaves, types))
        }
        self.columns[name], self.evidence[name] = values, Evidence(name, self.path, dtypes, has_steps)
        return [name]

    def _first_line(self, values: list[Any], has: Callable[..., bool]) -> int:
        return next((line for line, value in zip(self.lines, values) if has(*_leaves([value])[:2])), 0)


def _member(value: Any, key: str | None) -> Any:
    if not isinstance(value, list):
        return None if value is None else value.get(key)
    items = [_member(item, key) for item in value]
    return None if items and items.count(None) == len(items) else items


def _as_text(value: Any) -> Any:
    if (
        value is None
        or isinstance(value, str | bytes)
        or (isinstance(value, list) and _leaves(value)[1] <= {str, bytes})
    ):
        return value
    return json.dumps(
        value, ensure_ascii=False, default=lambda v: spell_bytes(v) if isinstance(v, bytes) else float(v)
    )


def _leaves(values: list[Any]) -> tuple[list[Any], set[type], int]:
    """Return what is inside all the lists, its types, and how deep the lists go."""
    depth = 0
    while list in (types := set(map(type, values))):
        if len(types) > 1:
            values = [value if type(value) is list else (value,) for value in values]
        values, depth = list(chain.from_iterable(values)), depth + 1
    return values, types, depth


def _dtypes(leaves: list[Any], types: set[type]) -> set[str]:
    dtypes = {_DTYPES.get(kind, OBJECT) for kind in types - {type(None), Empty}}
    if Empty in types:
        dtypes |= {
            _EMPTY_DTYPES[leaf.kind]
            for leaf in leaves
            if isinstance(leaf, Empty) and leaf.kind in _EMPTY_DTYPES
        }
    return dtypes
