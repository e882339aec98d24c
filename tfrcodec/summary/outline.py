"""A source's schema, with where it came from and what its bytes features seem to hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tfrcodec.decoding import known_schema
from tfrcodec.example.infer import Inference
from tfrcodec.example.parse import parse_block
from tfrcodec.example.specs import Schema
from tfrcodec.example.stored import Stored
from tfrcodec.example.wire import BYTES
from tfrcodec.framing.block import Block
from tfrcodec.storage import File
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.summary.contents import IMAGE_FORMATS, as_text, describe_binary, file_format, tensor_type
from tfrcodec.threads import map_ahead
from tfrcodec.wording import byte_size, plural


class Outline(NamedTuple):
    schema: Schema
    origin: str
    is_sample: bool
    remarks: dict[str, str]


def outline(files: list[File], sample: int | None, on_corrupt: OnCorrupt, workers: int | None) -> Outline:
    """Look at all records, or the first `sample`, unless a TFDS folder declares the schema."""
    if (declared := known_schema(files, None)) is not None:
        return Outline(declared, "As the TFDS folder declares it.", False, {})
    inference, is_sample = Inference(), False
    remarks: dict[str, str] = {}

    def blocks() -> Iterator[Block]:
        nonlocal is_sample
        left = sample
        for block in read_blocks(files, on_corrupt):
            if left is not None and len(block) > left:
                is_sample = True
                yield from [block.slice(0, left)] if left else []
                return
            yield block
            left = left and left - len(block)

    for stored in map_ahead(parse_block, blocks(), workers, one_thread=True):
        inference.add(stored)
        _add_remarks(stored, remarks)
    records = plural(inference.records, "record")
    origin = (
        f"From a sample, the first {records}: later ones may differ." if is_sample else f"From all {records}."
    )
    return Outline(inference.schema(), origin, is_sample, remarks)


def _add_remarks(stored: Stored, remarks: dict[str, str]) -> None:
    for name in stored.features.keys() - remarks.keys():
        if (lists := stored.features[name].get(BYTES)) and len(lists.values):
            remarks[name] = remark_on(lists.values[0])


def remark_on(value: bytes) -> str:
    """Return what a bytes feature's first value holds, and the spec that opens it."""
    if as_text(value) is not None:
        return "text"
    if tensor := tensor_type(value):
        return f'such as {describe_binary(value)}; Tensor("{tensor[0]}", {tensor[1]}) opens it'
    if name := file_format(value):
        return f"such as {describe_binary(value)}" + "; Image() decodes it" * (name in IMAGE_FORMATS)
    return f"binary, such as {byte_size(len(value))}; if it is an array, Raw(dtype, shape) opens it"
