"""TFRecord to JSON Lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, Unpack

import numpy as np

from tfrcodec.convert import json_tags
from tfrcodec.convert.jobs import Converted, ReadOptions, encode
from tfrcodec.convert.plain_values import plain_rows
from tfrcodec.convert.survey import Export, open_export
from tfrcodec.convert.text import write_lines
from tfrcodec.errors import SchemaError
from tfrcodec.example.columns import Columns, Ragged, Row
from tfrcodec.example.messages import parse_maps
from tfrcodec.example.rows import rows_of
from tfrcodec.example.specs import Schema, Sequence, list_name
from tfrcodec.example.wire import KIND_NAMES, key_order
from tfrcodec.framing.block import Block
from tfrcodec.storage import Destination, Source

_to_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode
# Valid inside a JSON string, but they steer a terminal, or end the line for some readers.
_UNSAFE = re.compile("[\x80-\x9f\u2028-\u202e\u2066-\u2069]")


def to_jsonl(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    keep_order: bool = True,
    **options: Unpack[ReadOptions],
) -> Converted:
    """Write one line of strict JSON for each record, from which `from_jsonl` makes the same payload.

    For that, a record whose keys are not in the usual order gets `"$keep_order": true`, unless
    `keep_order` is off.
    """
    with open_export(source, schema, columns, options) as export:
        for name in export.schema.keys() & {json_tags.KEEP_ORDER, *json_tags.TAGS}:
            raise SchemaError("JSON Lines reserves this name. Leave it out with columns=.", feature=name)
        rows: Iterable[list[Row]]
        if export.is_inferred and columns is None:
            rows = map(partial(_exact_rows, export, keep_order), export.blocks())
        else:
            rows = (_rows(export, size, decoded) for size, decoded in export.batches())
        return Converted(write_lines(path, map(_lines, rows), options.get("storage_options")))


def _lines(rows: list[Row]) -> tuple[int, bytes]:
    text = "\n".join([*map(_to_json, rows), ""])
    if not text.isascii():
        text = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return len(rows), text.encode()


def _rows(export: Export, size: int, columns: Columns) -> list[Row]:
    cells = {}
    for name, column in columns.items():
        cells[name] = plain_rows(column, json_tags.spell_bytes, json_tags.spell_special)
        if name in export.scalars:
            cells[name] = [cell and cell[0] for cell in cells[name]]
        elif export.is_inferred and name not in export.longest:
            cells[name] = [_with_kind(cell, export.schema[name]) for cell in cells[name]]
    rows = list(rows_of(cells, size))
    for name, column in columns.items():
        for number in column.missing.nonzero()[0].tolist() if isinstance(column, Ragged) else ():
            del rows[number][name]
    return rows


def _with_kind(empty: Any, spec: Any) -> Any:
    """No value of this feature shows its kind, so its empty lists must."""
    if empty is None:
        return None
    if isinstance(spec, Sequence):
        return [_with_kind(step, spec.spec) for step in empty] or {json_tags.EMPTY: json_tags.NO_STEPS}
    return {json_tags.EMPTY: KIND_NAMES[spec.kind]}


def _exact_rows(export: Export, keep_order: bool, block: Block) -> list[Row]:
    """Encoding the columns again shows the records that hold more than columns can."""
    columns = export.decoder.decode(block)
    rows = _rows(export, len(block), columns)
    again = encode(columns, export.schema, len(block))
    if again and np.array_equal(np.concatenate([part.framed() for part in again]), block.framed()):
        return rows
    return [
        _as_stored(row, payload, export.schema, keep_order) for row, payload in zip(rows, block.payloads())
    ]


def _as_stored(row: Row, payload: bytes, schema: Schema, keep_order: bool) -> Row:
    features, feature_lists = parse_maps(payload)
    context = (
        {name: spec for name, spec in schema.items() if not isinstance(spec, Sequence)}
        if feature_lists
        else {}
    )
    names = [*features, *(list_name(key, context) for key in feature_lists)]
    stored = {name: row.get(name, {json_tags.EMPTY: json_tags.NO_KIND}) for name in names}
    if not keep_order:
        return dict(sorted(stored.items()))
    is_usual = all(list(keys) == sorted(keys, key=key_order) for keys in (features, feature_lists))
    return stored if is_usual else stored | {json_tags.KEEP_ORDER: True}
