"""Infer Spark's schema, on the driver."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from tfrcodec.errors import SchemaError
from tfrcodec.example import specs
from tfrcodec.example.decoder import infer_from, wanted_keys
from tfrcodec.example.parse import parse_block
from tfrcodec.example.specs import Fixed, Spec, VarLen
from tfrcodec.framing.block import Block
from tfrcodec.spark.batches import BatchDecoder
from tfrcodec.spark.folders import Listed
from tfrcodec.spark.options import Options
from tfrcodec.storage import File
from tfrcodec.stream import OnCorrupt, file_blocks, read_blocks
from tfrcodec.threads import map_ahead

_SAMPLE_BYTES = 2**25
_SAMPLE_FILES = 64
_FEW_FILES = 1024  # a source within this and _SAMPLE_BYTES is read whole
_EMPTY_FILE_BYTES = 20  # as gzip
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # "007" stays text


def infer_features(
    files: list[File], columns: list[str] | None, options: Options
) -> tuple[dict[str, Spec], set[str]]:
    """Return a list spec for each feature, and the names of those that never have more than one value."""
    is_small = len(files) <= _FEW_FILES and sum(file.size or 0 for file in files) <= _SAMPLE_BYTES
    is_whole = is_small or options.infer_from_all
    blocks = (read_blocks if is_whole else _sample)(files, options.on_corrupt)
    inference = infer_from(map_ahead(partial(parse_block, wanted=wanted_keys(columns)), blocks))
    if not inference.records:
        raise SchemaError(
            "there is no record to infer a schema from. Give one with .schema().", files[0].name
        )
    schema = BatchDecoder.inferred(inference, columns, None, sampled=not is_whole).schema
    scalars = {name for name, spec in schema.items() if isinstance(spec, Fixed) and not spec.shape}
    return {name: _loosened(spec) for name, spec in schema.items()}, {*scalars, *inference.optional_scalars()}


def infer_labels(files: Sequence[Listed]) -> dict[str, Spec]:
    """Return a spec for each column that partition folders give: int64 if all its values are, else text."""
    schema: dict[str, Spec] = {}
    for labels in dict.fromkeys(labels for _, labels in files):
        for name, value in labels:
            schema.setdefault(name, Fixed("int64"))
            if value is not None and not _PLAIN_INTEGER.fullmatch(value):
                schema[name] = Fixed("str")
    return schema


def _sample(files: list[File], on_corrupt: OnCorrupt) -> Iterator[Block]:
    """Yield the first blocks of files from all over the source."""
    filled = [file for file in files if (file.size or 0) > _EMPTY_FILE_BYTES] or files
    chosen = filled[:: -(-len(filled) // _SAMPLE_FILES)]
    for file in chosen:
        left = _SAMPLE_BYTES // len(chosen)
        with closing(file_blocks(file, on_corrupt)) as blocks:
            for block in blocks:
                yield block
                if (left := left - block.nbytes) <= 0:
                    break


def _loosened(spec: Spec) -> Spec:
    """Spark's arrays have no fixed length."""
    return specs.Sequence(VarLen(spec.spec.dtype)) if isinstance(spec, specs.Sequence) else VarLen(spec.dtype)
