"""List all that is wrong with a source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.messages import usual_encoding
from tfrcodec.example.parse import parse_block
from tfrcodec.framing.block import Block
from tfrcodec.framing.losses import Loss
from tfrcodec.storage import File, Source, StorageOptions, resolve
from tfrcodec.stream.parts import Read, count_if_sound, map_files
from tfrcodec.wording import byte_size, plural


@dataclass
class DamageReport:
    """`records` intact records were found in `files` files. It is true if there are no `losses`."""

    files: int = 0
    records: int = 0
    losses: list[Loss] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.losses

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        intact = f"{plural(self.records, 'intact record')} in {plural(self.files, 'file')}"
        if self.ok:
            return f"{intact}, no damage"
        size = byte_size(sum(loss.size for loss in self.losses))
        return f"{intact}; {plural(len(self.losses), 'finding')}, over {size}"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.losses), self.summary()])

    def to_dict(self) -> dict[str, Any]:
        """Return the report as values that JSON holds."""
        losses = [loss._asdict() for loss in self.losses]
        return {"ok": self.ok, "files": self.files, "records": self.records, "losses": losses}


def missing_shard(name: str) -> Loss:
    return Loss(name, None, None, 0, "missing shard", "this shard of a numbered set is missing")


def open_report(
    source: Source, split: str | None, storage_options: StorageOptions
) -> tuple[list[File], DamageReport]:
    """Return the files of `source` that are there, and a report of the shards that are not."""
    missing: list[str] = []
    files = resolve(source, split, storage_options, on_missing=missing.append)
    return files, DamageReport(len(files), losses=[*map(missing_shard, missing)])


def verify(
    source: Source,
    *,
    decode: bool = False,
    split: str | None = None,
    storage_options: StorageOptions = None,
    workers: int | None = None,
) -> DamageReport:
    """Check every checksum of a source, and return what is damaged or missing. Damage never raises.

    With `decode`, a payload that is neither an Example nor a SequenceExample is a finding too.
    """
    files, report = open_report(source, split, storage_options)
    if len(files) == 1 and not decode and (records := count_if_sound(files[0], workers)) is not None:
        report.records = records
        return report
    order = {file.name: number for number, file in enumerate(files)}
    for records, losses in map_files(partial(_check, decode=decode), files, workers):
        report.records += records
        report.losses += sorted(losses, key=lambda loss: (order[loss.path], loss.offset))
    return report


def _check(read: Read, decode: bool) -> tuple[int, list[Loss]]:
    records, losses = 0, list[Loss]()
    for block in read(losses.append):
        records += len(block)
        for loss in _undecodable(block) if decode else ():
            last = losses[-1] if losses else None
            if last and (last.path, last.kind, last.end) == (loss.path, loss.kind, loss.offset):
                losses[-1] = last._replace(size=last.size + loss.size)
            else:
                losses.append(loss)
    return records, losses


def _undecodable(block: Block) -> Iterator[Loss]:
    try:
        parse_block(block)
    except SchemaError:
        for index, payload in enumerate(block.payloads()):
            try:
                usual_encoding(payload)
            except Misfit:
                path, record, offset = block.locate(index)
                size = int(block.bounds[index + 1] - block.bounds[index])
                cause = "the checksums are right, but the payload is neither an Example nor a SequenceExample"
                yield Loss(str(path), record, offset, size, "payload", cause)
