"""Check that numbered shards are all there, and all from one write."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.storage.files import File, Store
from tfrcodec.storage.names import Family, Shard, parse_shard

ShardSet = tuple[Store, str, Family]  # the string is the folder


def missing_shard(store: Store, path: str) -> SourceNotFoundError:
    return SourceNotFoundError(
        "this shard is missing. Restore it, or list the shards to read without it.", store.describe(path)
    )


def _group(files: list[File]) -> dict[ShardSet, list[Shard]]:
    sets: dict[ShardSet, list[Shard]] = {}
    for file in files:
        if "-of-" in file.name:
            folder, name = file.store.split(file.location)
            if shard := parse_shard(name):
                sets.setdefault((file.store, folder, shard.family), []).append(shard)
    return sets


def check_settled(files: list[File], sets: Iterable[ShardSet] = ()) -> None:
    """Refuse shards that a write has begun to replace."""
    for store, folder, family in [*_group(files), *sets]:
        try:
            marker = store.find(store.join(folder, family.marker))
        except OSError:  # a server that only hands out the files that were named
            continue
        if marker is not None:
            raise TFRecordError(
                "these shards are being replaced, or the write that did so crashed, so some may be old "
                f"and some new. Wait, or write them again. {family.marker} lists the old and new files.",
                store.describe(store.join(folder, family.prefix + family.suffix)),
            )


def check_sets(files: list[File], pattern: str = "*") -> None:
    """Refuse leftovers of another write, and the lack of a shard whose name fits `pattern`."""
    sets = _group(files)
    locations = {file.location for file in files} if sets else set()
    for (store, folder, family), shards in sets.items():
        forms = sorted({f"{int(shard.total)} shards" for shard in shards})
        if family.plain and store.join(folder, family.plain) in locations:
            forms.append("one file")
        missing = _first_missing(shards, pattern)
        if len(forms) > 1 or missing:
            check_settled([], [(store, folder, family)])
        if len(forms) > 1:
            raise TFRecordError(
                f"it is there as {' and as '.join(forms)}, probably from different writes. Remove the "
                f"stale files, or choose one set, as in {family.prefix}@{int(shards[0].total)}{family.suffix}",
                store.describe(store.join(folder, family.prefix + family.suffix)),
            )
        if missing:
            raise missing_shard(store, store.join(folder, missing))


def _first_missing(shards: list[Shard], pattern: str) -> str | None:
    family, _, total_text = shards[0]
    total, present = int(total_text), {int(shard.number) for shard in shards}
    first = int(total in present and 0 not in present)  # some tools count from 1
    digits = min(len(shard.number) for shard in shards)
    absent = (index for index in range(first, first + total) if index not in present)
    names = (family.shard(index, total, digits, len(total_text)) for index in absent)
    return next((name for name in names if fnmatchcase(name, pattern)), None)
