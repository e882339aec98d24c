"""JSON Lines to TFRecord. Arrow's reader would round large integers and guess at dates, so `json` parses."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

from tfrcodec.convert import json_tags
from tfrcodec.convert.inputs import input_files, rereadable
from tfrcodec.convert.jobs import Converted, WriteOptions, check_names, encode, errors_in
from tfrcodec.convert.json_columns import Evidence, Flattener, TooSparse
from tfrcodec.convert.text import open_lines
from tfrcodec.convert.widening import Examined, TextFormat, merged, write_text
from tfrcodec.errors import SchemaError, TFRecordError
from tfrcodec.example.columns import Columns, Row
from tfrcodec.example.decoder import column_names
from tfrcodec.example.messages import parse_message
from tfrcodec.example.specs import LIST_PREFIX, Schema, check_schema
from tfrcodec.example.wire import key_order
from tfrcodec.framing.block import Block, frame_payloads
from tfrcodec.limits import MAX_FEATURES
from tfrcodec.storage import Destination, File, Source

_CHUNK_SIZE = 2**20  # as Python objects it is ten times that
_DECODER = json.JSONDecoder(object_pairs_hook=json_tags.read_object, parse_constant=json_tags.read_special)


def from_jsonl(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    columns: Iterable[str] | None = None,
    encoding: str = "utf-8",
    **options: Unpack[WriteOptions],
) -> Converted:
    """Write one record for each line. A key that `schema` lacks gets a type that all its values fit.

    Nested objects give `a/b` keys, and a list of lists is a feature list. A key that is declared
    "str" keeps any other value as JSON text.
    """
    check_schema(schema := schema or {})
    with rereadable(input_files(source, "jsonl", options.get("storage_options"))) as files:
        lines = _JsonLines(files, encoding, schema, column_names(columns))
        return Converted(write_text(lines, path, options)[0])


class _Chunk(NamedTuple):
    path: str
    text: str
    line: int


class _Group(NamedTuple):
    path: str
    first: int  # in the chunk
    rows: list[Row]
    columns: Columns


@dataclass
class _JsonLines(TextFormat[Evidence]):
    files: list[File]
    encoding: str
    schema: Schema
    columns: list[str] | None

    def chunks(self) -> Generator[_Chunk, None, None]:
        for file in self.files:
            with open_lines(file, self.encoding) as lines:
                while (line := lines.line) and (text := lines.read(_CHUNK_SIZE)):
                    yield _Chunk(file.name, text, line)

    def examine(self, chunk: _Chunk, known: dict[str, Evidence]) -> Examined[Evidence]:
        if len(known) > MAX_FEATURES:
            raise SchemaError(
                f"there are more than {MAX_FEATURES:,} keys. Choose some with columns=.", chunk.path
            )
        rows, lines = _parse(chunk)
        evidence: dict[str, Evidence] = {}
        groups, parts = [], [(0, len(rows))] if rows else []
        while parts:
            start, stop = parts.pop()
            flat = Flattener(self.schema, self.columns, known, chunk.path, lines[start:stop])
            try:
                flat.add_rows(rows[start:stop])
            except TooSparse:
                middle = (start + stop) // 2
                parts += (middle, stop), (start, middle)
                continue
            evidence.update(merged(evidence, flat.evidence))
            groups.append(_Group(chunk.path, start, rows[start:stop], flat.columns))
        return Examined(evidence, len(rows), groups)

    def plan(self, evidence: dict[str, Evidence]) -> dict[str, Any]:
        known = {name.rsplit("/", up)[0] for name in evidence for up in range(name.count("/") + 1)}
        for names in (self.columns, self.schema if self.columns is None else None) if evidence else ():
            check_names(names, known, self.files[0].name)
        return {name: self.schema.get(name) or found.plan() for name, found in evidence.items()}

    def encode(self, parsed: list[_Group], plan: dict[str, Any]) -> list[Block]:
        blocks: list[Block] = []
        for path, first, rows, columns in parsed:
            kindless = _take_kindless(columns)
            with errors_in(path, first):
                made = encode(columns, {name: plan[name] for name in columns}, len(rows))
            if kindless or any(json_tags.KEEP_ORDER in row for row in rows):
                payloads = [payload for block in made for payload in block.payloads()]
                made = [
                    frame_payloads(
                        [_arranged(payloads[i], row, kindless.get(i, [])) for i, row in enumerate(rows)]
                    )
                ]
            blocks += made
        return blocks


def _parse(chunk: _Chunk) -> tuple[list[Row], list[int]]:
    """Return the objects, and the number of each one's line."""
    rows, numbers = [], []
    for number, line in enumerate(chunk.text.split("\n" if "\n" in chunk.text else "\r"), chunk.line):
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        try:
            if line[0] == "[" or type(row := _DECODER.decode(line)) is not dict:
                raise ValueError("it is no object. For a file that is one array, use: jq -c '.[]'")
        except (ValueError, OverflowError, RecursionError) as error:
            cause = (
                f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            )
            raise TFRecordError(
                f"line {number:,} is not JSON Lines, which has one whole object on each line "
                f"({cause}): {line[:60]!r}",
                chunk.path,
            ) from None
        rows.append(row)
        numbers.append(number)
    return rows, numbers


def _take_kindless(columns: Columns) -> dict[int, list[str]]:
    """Make the features that have no kind missing, and return their names by row."""
    kindless: dict[int, list[str]] = {}
    for name, values in columns.items():
        for row, value in enumerate(values) if json_tags.Empty in set(map(type, values)) else ():
            if isinstance(value, json_tags.Empty) and value.kind == json_tags.NO_KIND:
                values[row] = None
                kindless.setdefault(row, []).append(name)
    return kindless


def _arranged(payload: bytes, row: Row, kindless: list[str]) -> bytes:
    """Add what the encoder has no words for: features with no kind, and another order of keys."""
    ranks = {name: rank for rank, name in enumerate(row)} if row.get(json_tags.KEEP_ORDER) else {}
    if not ranks and not kindless:
        return payload
    message: Any = parse_message("SequenceExample", payload)
    for name in kindless:
        message.context.feature.add(key=name).value.SetInParent()
    for prefix, entries in (("", message.context.feature), (LIST_PREFIX, message.feature_lists.feature_list)):
        if entries:
            entries.sort(
                key=lambda e, p=prefix: (ranks.get(p + e.key, ranks.get(e.key, 0)), key_order(e.key))
            )
    return message.SerializeToString()
