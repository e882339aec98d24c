"""Check that numbered shards are all there, and all from one write."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import TypeAlias

from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.storage.files import Entry, File, Store
from tfrcodec.storage.names import FOLDER_MARKER, Family, Shard, parse_shard

ShardSet: TypeAlias = tuple[Store, str, Family]  # the string is the folder
OnMissing: TypeAlias = Callable[[str], object]


def refuse_missing(name: str) -> None:
    raise SourceNotFoundError(
        "this shard is missing. Restore it, or list the shards to read without it.", name
    )


def group_shards(files: list[File]) -> dict[ShardSet, list[Shard]]:
    sets: dict[ShardSet, list[Shard]] = {}
    for file in files:
        if "-of-" in file.name:
            folder, name = file.store.split(file.location)
            if shard := parse_shard(name):
                sets.setdefault((file.store, folder, shard.family), []).append(shard)
    return sets


def check_settled(store: Store, folder: str, marker: str) -> None:
    """Refuse files that a write has begun to replace."""
    try:
        found = store.find(store.join(folder, marker))
    except OSError:  # a server that only hands out the files that were named
        return
    if isinstance(found, File):
        raise _unsettled(found)


def check_markers(entries: dict[str, Entry], pattern: str = "*") -> None:
    """Refuse a folder in which a write has begun to replace files whose names fit `pattern`."""
    for name, marker in entries.items():
        is_marker = name.startswith(".") and name.endswith(FOLDER_MARKER)
        if is_marker and isinstance(marker, File) and _concerns(marker, pattern):
            raise _unsettled(marker)


def _concerns(marker: File, pattern: str) -> bool:
    import json

    try:
        with marker.open() as file:
            listed = json.loads(file.read())
        return any(fnmatchcase(name, pattern) for name in [*listed["old"], *listed["new"]])
    except (OSError, ValueError, KeyError, TypeError):
        return True


def _unsettled(marker: File) -> TFRecordError:
    return TFRecordError(
        "a write is replacing the files that this marker lists, or crashed while it did, so they may "
        "be incomplete. Wait for it, or write them again.",
        marker.name,
    )


def check_sets(files: list[File], on_missing: OnMissing, pattern: str = "*") -> None:
    """Refuse a mix of writes, and report each absent shard whose name fits `pattern`."""
    sets = group_shards(files)
    locations = {file.location for file in files} if sets else set()
    for (store, folder, family), shards in sets.items():
        check_settled(store, folder, family.marker)
        forms = [f"{total} shards" for total in sorted({int(shard.total) for shard in shards})]
        if family.plain and store.join(folder, family.plain) in locations:
            forms.append("one file")
        if len(forms) > 1:
            one_set = f"{family.prefix}@{int(shards[0].total)}{family.suffix}"
            raise TFRecordError(
                f"it is there as {' and as '.join(forms)}, probably from different writes. "
                f"Remove the stale files, or choose one set, as in {one_set}",
                store.describe(store.join(folder, family.prefix + family.suffix)),
            )
        for name in _absent(shards):
            if fnmatchcase(name, pattern):
                on_missing(store.describe(store.join(folder, name)))


def _absent(shards: list[Shard]) -> Iterator[str]:
    family, _, total_text = shards[0]
    total, present = int(total_text), {int(shard.number) for shard in shards}
    first = int(total in present and 0 not in present)  # some tools count from 1
    digits = min(len(shard.number) for shard in shards)
    absent = (index for index in range(first, first + total) if index not in present)
    return (family.shard(index, total, digits, len(total_text)) for index in absent)
