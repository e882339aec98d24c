"""Single records, for people to look at."""

from __future__ import annotations

import base64
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.columns import BytesColumn, Ragged, Row
from tfrcodec.example.decoder import Decoder, wanted_keys
from tfrcodec.example.messages import parse_maps
from tfrcodec.example.parse import parse_block
from tfrcodec.example.rows import rows_of, untyped_rows
from tfrcodec.example.specs import Image, Schema, Sequence, Spec, VarLen
from tfrcodec.framing.block import Block
from tfrcodec.summary.contents import as_text, describe_binary
from tfrcodec.summary.sketches import plain_number
from tfrcodec.wording import plural, printable

WIDTH = 72


def is_example(payload: bytes) -> bool:
    try:
        parse_maps(payload)
    except Misfit:
        return False
    return True


def leaving_images_encoded(schema: Schema) -> dict[str, Spec]:
    def encoded(spec: Any) -> Any:
        if isinstance(spec, Sequence):
            return Sequence(encoded(spec.spec))
        return VarLen("bytes") if isinstance(spec, Image) else spec

    return {name: encoded(spec) for name, spec in schema.items()}


def each_record(
    block: Block, schema: Schema | None = None, columns: list[str] | None = None
) -> Iterable[Row | bytes]:
    """Return each record as a row. With no schema, one that is no Example comes as its payload."""
    if schema is not None:
        return rows_of(Decoder(leaving_images_encoded(schema), columns).decode(block), len(block))
    try:
        return untyped_rows(parse_block(block, wanted_keys(columns)))
    except (SchemaError, Misfit):
        return block.payloads() if len(block) == 1 else _one_by_one(block, columns)


def _one_by_one(block: Block, columns: list[str] | None) -> Iterator[Row | bytes]:
    for index, payload in enumerate(block.payloads()):
        yield from (
            each_record(block.slice(index, index + 1), None, columns) if is_example(payload) else [payload]
        )


def describe_type(value: Any) -> str:
    """Return such as "int64", "bytes[3]", "uint8[32, 32, 3]" or "5 steps of float32"."""
    if value is None:
        return ""
    if isinstance(value, Ragged):
        return f"{plural(len(value), 'step')} of {_dtype(value.values)}" if len(value) else "0 steps"
    shape = getattr(np.array(value, object) if isinstance(value, list) else value, "shape", ())
    return _dtype(value) + ("" if shape in ((), (1,)) else str(list(shape)))


def _dtype(value: Any) -> str:
    return value.dtype.name if hasattr(value, "dtype") and value.dtype != object else "bytes"


def describe(value: Any, width: float = WIDTH) -> str:
    """Return a value, list or feature list as one printable line of about `width` characters at most."""
    if isinstance(value, list | np.ndarray) and len(value) == 1:
        value = value[0]
    return _describe(value, width)


def _describe(value: Any, width: float) -> str:
    if value is None:
        return "missing"
    if isinstance(value, bytes):
        text = as_text(value)
        return describe_binary(value) if text is None else _shortened(text, width)
    if isinstance(value, str):
        return _shortened(value, width)
    if not isinstance(value, list | np.ndarray | Ragged | BytesColumn):
        return str(value)
    items: list[str] = []
    for index in range(len(value)):
        if width <= 0 and items:
            items.append("...")
            break
        items.append(
            describe(value[index], width) if isinstance(value, Ragged) else _describe(value[index], width)
        )
        width -= len(items[-1]) + 2
    return f"[{', '.join(items)}]"


def quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _shortened(text: str, width: float) -> str:
    shown = int(min(len(text), max(width, 16)))
    return (
        quoted(text)
        if shown == len(text)
        else f"{quoted(text[:shown])}... ({plural(len(text), 'character')})"
    )


def as_json(value: Any) -> Any:
    """Return a value or a row, whole, in terms that strict JSON has.

    Bytes that are not UTF-8 become {"base64": ...}, and NaN and the infinities become strings.
    """
    if isinstance(value, dict):
        return {name: as_json(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biu":
        return value.tolist()
    if isinstance(value, list | tuple | np.ndarray | Ragged | BytesColumn):
        return list(map(as_json, value))
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, np.complexfloating):
        return [as_json(value.real), as_json(value.imag)]
    if isinstance(value, float | np.generic):
        number = plain_number(value) if isinstance(value, np.floating) else float(value)
        return (
            number if math.isfinite(number) else str(number).replace("nan", "NaN").replace("inf", "Infinity")
        )
    return value
