"""Records with no file: one at a time, or payloads that came from anywhere."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.cells import cell_content, taker_for
from tfrcodec.example.columns import Columns, Ragged, Row
from tfrcodec.example.decoder import Decoder, column_names, infer_from, wanted_keys
from tfrcodec.example.encoder import TWO_LISTS
from tfrcodec.example.inputs import INTS, natural_spec
from tfrcodec.example.kinds import Kinds, column_spec
from tfrcodec.example.parse import parse_payloads
from tfrcodec.example.rows import each_feature_list, rows_of, untyped_rows
from tfrcodec.example.specs import LIST_PREFIX, Schema, Sequence
from tfrcodec.example.wire import FIELD_1, FIELD_2, STEPS, entry_header, field, key_order


def encode_example(row: Mapping[str, Any], schema: Schema | None = None) -> bytes:
    kinds = Kinds(schema)
    maps: tuple[dict[str, bytes], dict[str, bytes]] = {}, {}
    for name, value in row.items():
        try:
            spec = kinds.spec(name)
            if value is None:
                continue
            spec = spec or natural_spec(value) or INTS
            content = cell_content(spec.kind, taker_for(spec)(value))
            key = name.removeprefix(LIST_PREFIX) if spec.kind == STEPS else name
            if key in maps[spec.kind == STEPS]:
                raise Misfit(TWO_LISTS)
            maps[spec.kind == STEPS][key] = entry_header(key, spec.kind, len(content)) + content
        except Misfit as misfit:
            raise SchemaError(misfit.cause, feature=name) from None
    features, lists = (b"".join([entries[key] for key in sorted(entries, key=key_order)]) for entries in maps)
    return (field(FIELD_1, features) if features or not lists else b"") + (
        field(FIELD_2, lists) if lists else b""
    )


def encode_sequence_example(
    context: Mapping[str, Any], feature_lists: Mapping[str, Any], schema: Schema | None = None
) -> bytes:
    row = {**context, **{LIST_PREFIX + key: steps for key, steps in feature_lists.items()}}
    specs: Any = {name: natural_spec(value) or INTS for name, value in context.items() if value is not None}
    for key, steps in feature_lists.items():
        specs[LIST_PREFIX + key] = (
            natural_spec(steps) if isinstance(steps, Ragged) else Sequence(column_spec(list(steps)) or INTS)
        )
    return encode_example({k: v for k, v in row.items() if v is not None}, specs)


def decode_row(payload: bytes, decoder: Decoder) -> Row:
    return next(rows_of(decoder.shape(parse_payloads([payload], decoder.wanted)), 1))


def decode_example(payload: bytes, schema: Schema | None = None) -> Row:
    if schema is not None:
        return decode_row(bytes(payload), Decoder(schema))
    return next(iter(untyped_rows(parse_payloads([bytes(payload)]))))


def decode_sequence_example(payload: bytes, schema: Schema | None = None) -> tuple[Row, Row]:
    stored = parse_payloads([bytes(payload)])
    lists = {k: next(iter(each_feature_list(k, v))) for k, v in stored.feature_lists.items()}
    return next(iter(untyped_rows(stored._replace(feature_lists={})))), lists


def parse_examples(
    payloads: Iterable[bytes], schema: Schema | None = None, *, columns: Iterable[str] | None = None
) -> Columns:
    names = column_names(columns)
    if schema is not None:
        decoder = Decoder(schema, names)
        return decoder.shape(parse_payloads(list(map(bytes, payloads)), decoder.wanted))
    stored = parse_payloads(list(map(bytes, payloads)), wanted_keys(names))
    return Decoder.inferred(infer_from([stored]), names, None, sampled=False).shape(stored)
