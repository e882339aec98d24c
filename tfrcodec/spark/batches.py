"""Between blocks and the Arrow batches that Spark gives and takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from tfrcodec.arrow import from_record_batch, schema_from_arrow
from tfrcodec.arrow.exporting import to_array
from tfrcodec.decoding import decode_blocks
from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.columns import Column, Columns, Ragged
from tfrcodec.example.decoder import Decoder
from tfrcodec.example.encoder import Encoder
from tfrcodec.example.specs import Schema, Sequence, stored_key
from tfrcodec.example.stored import Stored
from tfrcodec.framing.block import Block, frame_payloads
from tfrcodec.spans import run_holding
from tfrcodec.spark.folders import Labels
from tfrcodec.spark.options import PAYLOAD_COLUMN, Options

_WRITE_FIX = "In Spark, cast the column (to float or string, say), or declare it in the option schemaFile."


class BatchDecoder(Decoder):
    """Decodes to Arrow arrays of the types in `fields`, and names the record that does not fit them."""

    sample_fix = (
        " The schema was inferred from a sample. Give one with .schema(), or set the option inferFrom=all."
    )
    fields: Iterable[pa.Field] = ()

    def shape(self, stored: Stored) -> Columns:
        columns, arrays = super().shape(stored), {}
        for field in self.fields:
            try:
                self._check_part(field.name, stored)
                arrays[field.name] = to_array(_fitted(columns[field.name], field), field.type)
            except Misfit as misfit:
                raise SchemaError(misfit.cause, *stored.locate(misfit.index), feature=field.name) from None
            except pa.ArrowException as error:
                cause = f"Spark's type cannot hold it: {error}"
                raise SchemaError(cause, stored.locate(0).path, feature=field.name) from None
        return arrays

    def _check_part(self, name: str, stored: Stored) -> None:
        """Refuse to give nulls for a key that the records have, but in their other part."""
        spec = self.schema[name]
        is_list, key = isinstance(spec, Sequence), stored_key(name, spec)
        if (
            key == name
            and key not in (stored.feature_lists if is_list else stored.features)
            and key in stored.skipped
        ):
            found, fix = (
                ("a plain feature", "scalar or array") if is_list else ("a feature list", "array of arrays")
            )
            raise Misfit(f"it is {found} in this file. Declare it a {fix}.")


def _fitted(column: Column, field: pa.Field) -> Column:
    if not isinstance(column, Ragged):
        return column
    has_nulls = column.missing.any()
    if has_nulls and not field.nullable:
        raise Misfit(
            "it is missing from this record, but is declared NOT NULL.", int(column.missing.argmax())
        )
    if pa.types.is_list(field.type):
        steps = column.values
        if isinstance(steps, Ragged) and not field.type.value_field.nullable and steps.missing.any():
            row = run_holding(column.offsets, int(steps.missing.argmax()))
            raise Misfit("a step has no list, but the array is declared to hold no nulls.", row)
        return column
    if (wrong := column.lengths + column.missing != 1).any():
        raise Misfit(
            f"expected one value, found {column.lengths[wrong][0]}. Declare it an array with .schema(), "
            "or infer the schema with the option inferFrom=all.",
            wrong.argmax(),
        )
    return column if has_nulls else column.values


def to_batches(
    blocks: Iterable[Block], labels: Labels, target: pa.Schema, decoder: BatchDecoder | None
) -> Iterator[pa.RecordBatch]:
    """Yield the records with exactly the schema `target`. With no decoder, payloads are left as they are."""
    decoded: Iterable[tuple[int, dict[str, Any]]]
    if decoder is None:
        decoded = (
            (len(block), {PAYLOAD_COLUMN: pa.array(block.payloads(), pa.binary())}) for block in blocks
        )
    else:
        decoded = decode_blocks(decoder, blocks)  # on this thread: Spark gives a task one core
    values = dict(labels)
    for size, arrays in decoded:
        columns = [
            arrays[field.name] if field.name in arrays else _repeated(values.get(field.name), field, size)
            for field in target
        ]
        yield pa.RecordBatch.from_arrays(columns, schema=target)


def _repeated(label: str | None, field: pa.Field, size: int) -> pa.Array:
    try:
        if label is not None or field.nullable:
            return pa.repeat(pa.scalar(label, pa.string()).cast(field.type), size)
    except pa.ArrowException:
        pass
    raise SchemaError(
        f"a partition folder gives it the value {label!r}, which does not fit its type.", feature=field.name
    )


def to_blocks(batches: Iterable[pa.RecordBatch], options: Options, name: str) -> Iterator[Block]:
    """Yield the rows as records. Errors give `name` as their place."""
    encoder: Encoder | None = None
    schema: Schema | None = None
    try:
        for batch in batches:
            if options.record_type == "ByteArray":
                yield _framed(batch.column(0))
                continue
            if encoder is None:
                schema = schema_from_arrow(batch.schema, options.declared)
                _check_record_type(schema, options)
                encoder = Encoder(schema, name)
            yield from encoder.encode_columns(from_record_batch(batch, schema, encoder.count))
    except SchemaError as error:
        error.path = name
        error.add_note(_WRITE_FIX)
        raise


def _framed(payloads: pa.Array) -> Block:
    if payloads.null_count:
        raise SchemaError("a payload is null. Drop such rows first.")
    return frame_payloads(payloads.to_pylist())


def _check_record_type(schema: Schema, options: Options) -> None:
    for name, spec in schema.items():
        if isinstance(spec, Sequence) and options.record_type == "Example":
            raise SchemaError(
                "an Example cannot hold arrays of arrays. Leave out the option recordType.", feature=name
            )
