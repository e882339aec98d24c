"""Copy the intact records of a damaged source."""

from __future__ import annotations

from collections.abc import Iterator

from tfrcodec.damage.checking import DamageReport, open_report
from tfrcodec.errors import TFRecordError
from tfrcodec.framing.block import Block
from tfrcodec.storage import (
    BY_SUFFIX,
    Compression,
    Destination,
    Source,
    StorageOptions,
    existing_outputs,
    read_ahead,
    write_blocks,
)
from tfrcodec.storage.files import FileObject
from tfrcodec.stream import salvage


def repair(
    source: Source,
    destination: Destination,
    *,
    keep_ambiguous: bool = False,
    compression: Compression = BY_SUFFIX,
    shards: int | None = None,
    shard_bytes: int | None = None,
    fast_deflate: bool = False,
    split: str | None = None,
    storage_options: StorageOptions = None,
    workers: int | None = None,
) -> DamageReport:
    """Write every intact record of `source` to `destination`, in order, and return what was lost.

    Valid records that may be the content of a damaged record are reported as "ambiguous" and left
    out, unless `keep_ambiguous`. The source is only read.
    """
    files, report = open_report(source, split, storage_options)
    replaced = {file.identity() for file in existing_outputs(destination, storage_options)}
    if hasattr(destination, "write"):
        replaced.add(FileObject(destination, "").identity())
    if replaced and (clash := next((file for file in files if file.identity() in replaced), None)):
        raise TFRecordError("repair would replace its own source. Choose another destination.", clash.name)

    def intact() -> Iterator[Block]:
        for file in read_ahead(files):
            for item in salvage(file, keep_ambiguous):
                if isinstance(item, Block):
                    yield item
                else:
                    report.losses.append(item)

    report.records = write_blocks(
        destination,
        intact(),
        compression=compression,
        shards=shards,
        shard_bytes=shard_bytes,
        fast_deflate=fast_deflate,
        workers=workers,
        storage_options=storage_options,
    )
    return report
