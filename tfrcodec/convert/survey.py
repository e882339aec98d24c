"""Read records for export. A first pass finds what a format with fixed column types must know."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tfrcodec.convert.inputs import rereadable
from tfrcodec.convert.jobs import ReadOptions
from tfrcodec.decoding import Crew, Decoded, decode_blocks
from tfrcodec.errors import Misfit
from tfrcodec.example.casts import to_text
from tfrcodec.example.columns import BytesColumn
from tfrcodec.example.decoder import Decoder, column_names, wanted_keys
from tfrcodec.example.infer import Inference
from tfrcodec.example.parse import parse_block
from tfrcodec.example.specs import Fixed, Schema, Sequence, Spec, VarLen, stored_key
from tfrcodec.example.stored import Stored
from tfrcodec.framing.block import Block
from tfrcodec.storage import File, Source, resolve
from tfrcodec.stream import read_blocks
from tfrcodec.threads import map_ahead

_Key = tuple[str, bool]  # a stored key, and whether it is a feature list's


@dataclass
class Export:
    """A source, and the schema to export it under. If inferred, bytes that are all text are "str"."""

    files: list[File]
    options: ReadOptions
    decoder: Decoder
    scalars: set[str] = field(default_factory=set)  # VarLen features with one value or none
    longest: dict[str, int] = field(default_factory=dict)  # in bytes, of each feature's values; 0 for numbers
    is_inferred: bool = False

    @property
    def schema(self) -> dict[str, Spec]:
        return self.decoder.schema

    def blocks(self) -> Iterator[Block]:
        return read_blocks(self.files, self.options.get("on_corrupt", "raise"))

    def batches(self) -> Iterator[Decoded]:
        return decode_blocks(self.decoder, self.blocks(), Crew(self.options.get("workers")))


@contextmanager
def open_export(
    source: Source, schema: Schema | None, columns: Iterable[str] | None, options: ReadOptions
) -> Iterator[Export]:
    if unknown := options.keys() - ReadOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    files = resolve(source, options.get("split"), options.get("storage_options"))
    if schema is not None:
        yield Export(files, options, Decoder(schema, column_names(columns)))
        return
    with rereadable(files) as files:
        yield _survey(files, column_names(columns), options)


def _survey(files: list[File], columns: list[str] | None, options: ReadOptions) -> Export:
    # The second pass reports the losses.
    blocks = read_blocks(files, "raise" if options.get("on_corrupt", "raise") == "raise" else lambda _: None)
    inference = Inference()
    longest: dict[_Key, int] = {}
    binary: set[_Key] = set()
    for stored in map_ahead(
        partial(parse_block, wanted=wanted_keys(columns)), blocks, options.get("workers")
    ):
        inference.add(stored)
        for key, values in _values_by_key(stored):
            longest.setdefault(key, 0)
            if isinstance(values, BytesColumn):
                longest[key] = max(longest[key], int(np.diff(values.offsets).max()))
                if key not in binary and not _is_text(values):
                    binary.add(key)
    schema = Decoder.inferred(
        inference, columns, files[0].name if len(files) == 1 else None, sampled=False
    ).schema
    keys = {name: (stored_key(name, spec), isinstance(spec, Sequence)) for name, spec in schema.items()}
    schema = {name: spec if keys[name] in binary else _as_text(spec) for name, spec in schema.items()}
    found = {name: longest[key] for name, key in keys.items() if key in longest}
    return Export(files, options, Decoder(schema), set(inference.optional_scalars()), found, is_inferred=True)


def _values_by_key(stored: Stored) -> Iterator[tuple[_Key, object]]:
    features = {(key, False): feature for key, feature in stored.features.items()}
    features |= {(key, True): feature_list.steps for key, feature_list in stored.feature_lists.items()}
    return (
        (key, lists.values)
        for key, feature in features.items()
        for lists in feature.values()
        if len(lists.values)
    )


def _is_text(values: BytesColumn) -> bool:
    """Dark pixels and small numbers are valid UTF-8 too, but text has no control bytes below the tab."""
    try:
        return bool(values.data.min(initial=255) >= ord("\t")) and to_text(values).text
    except Misfit:
        return False


def _as_text(spec: Spec) -> Spec:
    if isinstance(spec, Sequence):
        return Sequence(_as_text(spec.spec))  # type: ignore[arg-type]
    if spec.dtype != "bytes":
        return spec
    return VarLen("str") if isinstance(spec, VarLen) else Fixed("str", spec.shape)
