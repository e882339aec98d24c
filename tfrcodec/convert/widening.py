"""Write records from text, whose types show only in its values.

The first chunk suggests the types, and mostly holds for the rest, so that one pass is enough. If a
later chunk contradicts it, that output is dropped, all the text is examined, and writing starts again.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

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


class Examined(NamedTuple, Generic[Evidence]):
    evidence: dict[str, Evidence]  # by column
    rows: int
    parsed: Any


class TextFormat(Generic[Evidence]):
    """A source of text in chunks. `Evidence` is what some values say about their column's type."""

    def chunks(self) -> Generator[Any, None, None]:
        raise NotImplementedError

    def examine(self, chunk: Any, known: dict[str, Evidence]) -> Examined[Evidence]:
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
    workers = options.get("workers")
    if _can_start_again(path) and not options.get("shards"):  # shards need the number of rows
        # If other types do not cure an error, it comes again.
        with suppress(SchemaError), closing(text.chunks()) as chunks:
            first = [text.examine(chunk, {}) for chunk in islice(chunks, 1)]
            evidence = first[0].evidence if first else {}
            blocks = _blocks(text, evidence, chain((first.pop() for _ in range(len(first))), chunks), workers)
            return write_blocks(path, blocks, **options), evidence
    evidence, rows = _examine_all(text, workers)
    return write_blocks(
        path, _blocks(text, evidence, text.chunks(), workers), count=rows, **options
    ), evidence


def _can_start_again(path: Destination) -> bool:
    """What went into a pipe cannot be taken back."""
    name = as_text(path)
    if name is None or name.startswith(DESCRIPTORS):
        return False
    return os.path.isfile(name) or not os.path.exists(name)


def merged(known: dict[str, Evidence], later: dict[str, Evidence]) -> dict[str, Evidence]:
    return {name: known[name].merged(new) if name in known else new for name, new in later.items()}


def _examine_all(text: TextFormat[Evidence], workers: int | None) -> tuple[dict[str, Evidence], int]:
    evidence: dict[str, Evidence] = {}
    rows = 0
    # A chunk sees more or less of the evidence, as threads run. That only saves work.
    for found in map_ahead(lambda chunk: text.examine(chunk, evidence), text.chunks(), workers):
        evidence.update(merged(evidence, found.evidence))
        rows += found.rows
    return evidence, rows


def _blocks(
    text: TextFormat[Evidence], evidence: dict[str, Evidence], chunks: Iterable[Any], workers: int | None
) -> Iterator[Block]:
    plan = text.plan(evidence)

    def convert(chunk: Any) -> list[Block]:
        found = chunk if isinstance(chunk, Examined) else text.examine(chunk, evidence)
        if text.plan(evidence | merged(evidence, found.evidence)) != plan:
            raise SchemaError("the file changed while it was being read.")
        return text.encode(found.parsed, plan)

    written = 0
    try:
        for blocks in map_ahead(convert, chunks, workers, at_once=True):
            written += sum(map(len, blocks))
            yield from blocks
    except SchemaError as error:
        if error.record is not None:
            error.record += written
        raise
