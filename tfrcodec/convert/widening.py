"""Write records from text, whose types show only in its values.

The first chunk suggests the types, and mostly holds for the rest, so that one pass is enough. If a
later chunk contradicts it, that output is dropped, all the text is examined, and writing starts again.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any, Generic, Protocol, Self, TypeVar

from tfrcodec.convert.jobs import WriteOptions
from tfrcodec.errors import SchemaError
from tfrcodec.framing.block import Block
from tfrcodec.storage import Destination, write_blocks
from tfrcodec.storage.local import DESCRIPTORS
from tfrcodec.storage.locations import as_text
from tfrcodec.threads import map_ahead


class _Mergeable(Protocol):
    def merged(self, later: Self) -> Self: ...


Evidence = TypeVar("Evidence", bound=_Mergeable)


class TextFormat(Generic[Evidence]):
    """A source of text in chunks. `Evidence` is what some values say about their column's type."""

    def chunks(self) -> Iterator[Any]:
        raise NotImplementedError

    def examine(self, chunk: Any, known: dict[str, Evidence]) -> tuple[dict[str, Evidence], int, Any]:
        """Return a chunk's evidence by column, its number of rows, and its parsed values."""
        raise NotImplementedError

    def plan(self, evidence: dict[str, Evidence]) -> Any:
        """Return the types that fit, or raise `SchemaError`."""
        raise NotImplementedError

    def encode(self, parsed: Any, plan: Any) -> list[Block]:
        raise NotImplementedError


def write_text(
    text: TextFormat[Evidence], path: Destination, options: WriteOptions
) -> tuple[int, dict[str, Evidence]]:
    """Return the number of records written, and the evidence for their types."""
    # A pipe cannot start again, and shards need the number of rows.
    if _can_start_again(path) and not options.get("shards"):
        evidence, _ = _examine(text, islice(text.chunks(), 1), 1)
        try:
            return write_blocks(path, _blocks(text, evidence, options), **options), evidence
        except SchemaError:
            pass  # if other types do not cure it, it comes again
    evidence, rows = _examine(text, text.chunks(), options.get("workers"))
    return write_blocks(path, _blocks(text, evidence, options), count=rows, **options), evidence


def _can_start_again(path: Destination) -> bool:
    name = as_text(path)
    return (
        name is not None
        and not name.startswith(DESCRIPTORS)
        and (os.path.isfile(name) or not os.path.exists(name))
    )


def _merged(known: dict[str, Evidence], later: dict[str, Evidence]) -> dict[str, Evidence]:
    return known | {name: known[name].merged(new) if name in known else new for name, new in later.items()}


def _examine(
    text: TextFormat[Evidence], chunks: Iterator[Any], workers: int | None
) -> tuple[dict[str, Evidence], int]:
    evidence: dict[str, Evidence] = {}
    rows = 0

    def examine(chunk: Any) -> tuple[dict[str, Evidence], int]:
        return text.examine(chunk, evidence)[:2]  # what is known by now only saves work

    for found, size in map_ahead(examine, chunks, workers):
        evidence, rows = _merged(evidence, found), rows + size
    return evidence, rows


def _blocks(
    text: TextFormat[Evidence], evidence: dict[str, Evidence], options: WriteOptions
) -> Iterator[Block]:
    plan = text.plan(evidence)

    def convert(chunk: Any) -> list[Block]:
        found, _, parsed = text.examine(chunk, evidence)
        if text.plan(_merged(evidence, found)) != plan:
            raise SchemaError("the file changed while it was being read.")
        return text.encode(parsed, plan)

    written = 0
    try:
        for blocks in map_ahead(convert, text.chunks(), options.get("workers")):
            written += sum(map(len, blocks))
            yield from blocks
    except SchemaError as error:
        if error.record is not None:
            error.record += written
        raise
