"""Records with no file: one at a time, or payloads that came from anywhere."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.cells import cell_content
from tfrcodec.example.columns import Columns, Ragged, Row
from tfrcodec.example.decoder import Decoder, column_names, infer_from, wanted_keys
from tfrcodec.example.encoder import TWO_LISTS
from tfrcodec.example.inputs import empty_spec, natural_spec
from tfrcodec.example.kinds import Kinds, check_name, column_spec
from tfrcodec.example.parse import parse_payloads
from tfrcodec.example.rows import each_feature_list, rows_of, untyped_rows
from tfrcodec.example.short_cuts import NATURAL_CONTENT, SHORT_CUT_ERRORS
from tfrcodec.example.single import stored_lists, untyped_row
from tfrcodec.example.specs import LIST_PREFIX, Schema, Sequence, Spec, check_schema, stored_key
from tfrcodec.example.takers import taker_for
from tfrcodec.example.wire import FIELD_1, FIELD_2, STEPS, entry_header, field, field_header, key_order


def encode_example(row: Mapping[str, Any], schema: Schema | None = None) -> bytes:
    """Return the payload that `write` would store for `row`."""
    if schema is None and type(row) is dict:
        parts: list[bytes] = []
        try:
            for name in _in_key_order(tuple(row)):
                if (value := row[name]) is not None:
                    kind, content = NATURAL_CONTENT.get(type(value), _natural_content)(value)
                    parts += entry_header(name, kind, len(content)), content
            return b"".join([field_header(FIELD_1, sum(map(len, parts))), *parts])
        except (*SHORT_CUT_ERRORS, AttributeError, Misfit):
            pass
    return _encode(row, {}, schema)


def encode_sequence_example(
    context: Mapping[str, Any], feature_lists: Mapping[str, Any], schema: Schema | None = None
) -> bytes:
    """Return a SequenceExample. Each feature list is a list of steps, an array or a `Ragged`."""
    return _encode(context, feature_lists, schema)


def decode_example(payload: bytes, schema: Schema | None = None) -> Row:
    """Return one payload as the row that `read_examples` gives."""
    if type(payload) is not bytes:
        payload = _as_payload(payload)
    if schema is not None:
        return decode_row(payload, _decoder(schema))
    if row := untyped_row(payload):
        return row
    try:
        return next(iter(untyped_rows(parse_payloads([payload]))))
    except Misfit as misfit:
        raise SchemaError(misfit.cause, feature=misfit.feature) from None


def decode_sequence_example(payload: bytes, schema: Schema | None = None) -> tuple[Row, Row]:
    """Return a payload's context and its feature lists, each under the keys that it stores."""
    if schema is not None:
        row = decode_example(payload, schema)
        lists = {stored_key(name, spec): row.pop(name) for name, spec in schema.items() if spec.kind == STEPS}
        return row, lists
    stored = parse_payloads([_as_payload(payload)])
    try:
        lists = {
            key: next(iter(each_feature_list(key, steps))) for key, steps in stored.feature_lists.items()
        }
    except Misfit as misfit:
        raise SchemaError(misfit.cause, feature=misfit.feature) from None
    return next(iter(untyped_rows(stored._replace(feature_lists={})))), lists


def parse_examples(
    payloads: Iterable[bytes], schema: Schema | None = None, *, columns: Iterable[str] | None = None
) -> Columns:
    """Return payloads as the columns that `read` gives."""
    if isinstance(payloads, bytes | bytearray | memoryview | str):
        raise TypeError("parse_examples takes a list of payloads. For one payload, use decode_example.")
    payloads = [payload if type(payload) is bytes else _as_payload(payload) for payload in payloads]
    names = column_names(columns)
    if schema is not None:
        decoder = Decoder(schema, names)
        return decoder.shape(parse_payloads(payloads, decoder.wanted))
    stored = parse_payloads(payloads, wanted_keys(names))
    return Decoder.inferred(infer_from([stored]), names, None, sampled=False).shape(stored)


def decode_row(payload: bytes, decoder: Decoder) -> Row:
    """Return one payload as a row of the decoder's schema."""
    lists = decoder.row_values and stored_lists(payload)
    if lists and decoder.knows(lists):
        row = {}
        try:
            for name, kind, value in decoder.row_values:
                found, container = lists[name]
                if found != kind:
                    break
                row[name] = value(container)
            else:
                return row
        except (KeyError, ValueError, Misfit):
            pass
    return next(rows_of(decoder.shape(parse_payloads([payload], decoder.wanted)), 1))


def _as_payload(payload: Any) -> bytes:
    try:
        return memoryview(payload).tobytes()
    except TypeError:
        raise TypeError(f"a payload is bytes, not {type(payload).__name__}") from None


_recent: tuple[list[tuple[str, Spec]], Decoder] = [], Decoder({})


def _decoder(schema: Schema) -> Decoder:
    """A loop passes one schema again and again, and comparing the same specs is nearly free."""
    global _recent
    items, decoder = _recent
    if not isinstance(schema, Mapping) or list(schema.items()) != items:
        check_schema(schema)
        _recent = items, decoder = list(schema.items()), Decoder(schema)
    return decoder


@lru_cache(maxsize=64)
def _in_key_order(names: tuple[str, ...]) -> list[str]:
    return sorted(names, key=key_order)


def _natural_content(value: Any) -> tuple[int, bytes]:
    spec = natural_spec(value) or empty_spec(value)
    if spec.kind == STEPS:
        raise TypeError
    return spec.kind, cell_content(spec.kind, taker_for(spec)(value))


def _encode(row: Mapping[str, Any], feature_lists: Mapping[str, Any], schema: Schema | None) -> bytes:
    if not isinstance(row, Mapping):
        raise TypeError(f"a row is a dict from feature name to value, not {type(row).__name__}")
    kinds = Kinds(schema)
    features: dict[str, bytes] = {}
    lists: dict[str, bytes] = {}

    def add(key: str, spec: Spec, value: Any) -> None:
        entries = lists if spec.kind == STEPS else features
        if key in entries:
            raise Misfit(TWO_LISTS)
        content = cell_content(spec.kind, taker_for(spec)(value))
        entries[key] = entry_header(key, spec.kind, len(content)) + content

    try:
        for name, value in row.items():
            spec = kinds.spec(name)
            if value is not None:
                spec = spec or natural_spec(value) or empty_spec(value)
                add(stored_key(name, spec), spec, value)
        for name, steps in feature_lists.items():
            check_name(name)
            spec = kinds.settled.get(LIST_PREFIX + name) or kinds.spec(name)
            if spec is not None and spec.kind != STEPS:
                raise Misfit("this is a feature list, so its spec must be Sequence(spec).")
            if steps is not None:
                add(name, spec or _steps_spec(steps), steps)
    except Misfit as misfit:
        raise SchemaError(misfit.cause, feature=name) from None
    context, listed = (
        b"".join([part[key] for key in _in_key_order(tuple(part))]) for part in (features, lists)
    )
    return (field(FIELD_1, context) if context or not listed else b"") + (
        field(FIELD_2, listed) if listed else b""
    )


def _steps_spec(steps: Any) -> Spec:
    spec: Any = column_spec(list(steps)) if isinstance(steps, list | tuple) else natural_spec(steps)
    return spec if isinstance(steps, Ragged) else Sequence(spec or empty_spec(steps))
