"""Decode one record, or a few, through protobuf: NumPy's cost per call would outweigh them.

Only Examples in which all goes well are handled. For any other the answer is None, and the block
decoder takes over, with its feature lists, defaults and errors.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from itertools import chain
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import cast, numpy_dtype
from tfrcodec.example.columns import BytesColumn, Row
from tfrcodec.example.messages import parse_message, unknown_field_set
from tfrcodec.example.specs import TEXT_DTYPES, Fixed, Raw, Spec, VarLen
from tfrcodec.example.stored import Lists, Stored, Values
from tfrcodec.example.wire import BYTES, FLOAT, INT64
from tfrcodec.framing.block import Locator
from tfrcodec.spans import lengths_of

_KINDS = {"bytes_list": BYTES, "float_list": FLOAT, "int64_list": INT64}
_DTYPES: dict[int, np.dtype[Any]] = {FLOAT: np.dtype(np.float32), INT64: np.dtype(np.int64)}
_SHORT = 16  # NumPy takes a short list quicker than protobuf's own container


def stored_lists(payload: bytes) -> dict[str, tuple[int, Any]] | None:
    """Return each feature's kind and protobuf's container of its values."""
    message = parse_message("SequenceExample", payload)
    if message is None or message.HasField("feature_lists"):
        return None
    lists, unknown_fields = {}, unknown_field_set()
    for entry in message.context.feature:
        feature = entry.value
        if (field := feature.WhichOneof("kind")) is None or unknown_fields(entry):
            return None
        lists[entry.key] = _KINDS[field], getattr(feature, field).value
    return lists or None


def _values(kind: int, container: Any) -> Any:
    if kind == BYTES:
        return container[:]
    return np.array(container[:] if len(container) < _SHORT else container, _DTYPES[kind])


def untyped_row(payload: bytes) -> Row | None:
    lists = stored_lists(payload)
    return lists and {name: _values(kind, container) for name, (kind, container) in lists.items()}


def parse_few(payloads: Sequence[bytes], wanted: Container[str] | None, locate: Locator) -> Stored | None:
    """Return records that all have the same features, of the same kinds."""
    records: list[Any] = list(map(stored_lists, payloads))
    if not records or not all(record and record.keys() == records[0].keys() for record in records):
        return None
    rows, features, skipped = np.arange(len(records)), {}, []
    for name in records[0]:
        if wanted is not None and name not in wanted:
            skipped.append(name)
            continue
        kinds, containers = zip(*[record[name] for record in records])
        kind, sizes = kinds[0], set(map(len, containers))
        if kinds.count(kind) < len(kinds):
            return None
        values: Values
        if kind != BYTES and max(sizes) >= _SHORT:
            values = np.concatenate([np.array(container, _DTYPES[kind]) for container in containers])
        else:
            flat = list(chain.from_iterable([container[:] for container in containers]))
            values = BytesColumn.from_list(flat) if kind == BYTES else np.array(flat, _DTYPES[kind])
        features[name] = {
            kind: Lists(rows, lengths_of(containers) if len(sizes) > 1 else sizes.pop(), values)
        }
    return Stored(len(records), features, {}, skipped, locate)


def row_value(spec: Spec) -> Callable[[Any], Any] | None:
    """Return a function that gives protobuf's container the type and shape of `spec`, or raises."""
    if isinstance(spec, Raw) and not spec.varies and spec.dtype != "bool":
        return lambda container: _raw(spec, *container[:]) if len(container) == 1 else _misfit()
    if not isinstance(spec, Fixed | VarLen) or (
        isinstance(spec, Fixed) and (spec.varies or (len(spec.shape) > 1 and spec.kind == BYTES))
    ):
        return None
    kind, dtype = spec.kind, spec.dtype
    shape: Any = spec.shape if isinstance(spec, Fixed) else None
    size = spec.size if isinstance(spec, Fixed) else None
    if shape == () and dtype in ("int64", "float32", "bytes"):
        scalar = bytes if dtype == "bytes" else numpy_dtype(dtype).type
        return lambda container: scalar(container[0]) if len(container) == 1 else _misfit()

    def value(container: Any) -> Any:
        if size not in (None, len(container)):
            _misfit()
        values = _values(kind, container)
        if dtype not in TEXT_DTYPES:
            values = cast(values, dtype)
            return values if shape is None else values.reshape(shape)[()]
        if dtype == "str":
            values = list(map(bytes.decode, values))
        return values[0] if shape == () else values

    return value


def _raw(spec: Raw, stored: bytes) -> Any:
    shape: Any = spec.shape
    return np.frombuffer(bytearray(stored), numpy_dtype(spec.dtype)).reshape(shape)[()]


def _misfit() -> Any:
    raise Misfit("not as many values as the spec has")
