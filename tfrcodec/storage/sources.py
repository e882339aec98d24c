"""Turn a source into its files, and refuse one that would give partial or mixed data."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple, TypeAlias

from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.storage.files import Entry, File, FileObject, Store
from tfrcodec.storage.locations import StorageOptions, as_text, check_binary, display_name, is_url, locate
from tfrcodec.storage.names import HIDDEN, MAX_SHARDS, Family, is_side_file, parse_at_count
from tfrcodec.storage.shard_sets import (
    OnMissing,
    check_markers,
    check_sets,
    check_settled,
    group_shards,
    refuse_missing,
)
from tfrcodec.threads import map_ahead

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | File | Iterable["Source"]

_WILDCARD = re.compile(r"[*?[]")
_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+")
_LOOKUPS_AHEAD = 16


def resolve(
    source: Source,
    split: str | None = None,
    storage_options: StorageOptions = None,
    on_missing: OnMissing = refuse_missing,
) -> list[File]:
    """Return the files of `source`, in reading order: at least one.

    `on_missing` is given the name of each absent shard.
    """
    parts = list(_flatten(source))
    if not parts:
        raise SourceNotFoundError("the list of sources is empty")
    search = _Search(split, storage_options, on_missing, named=[])
    if isinstance(parts[0], str) and is_url(parts[0]):
        files = [file for found in map_ahead(search.expand, parts, _LOOKUPS_AHEAD) for file in found]
    else:
        files = [file for part in parts for file in search.expand(part)]
    if len(parts) > 1:  # one shard alone is whole, whichever write it is from
        for store, folder, family in group_shards(search.named):
            check_settled(store, folder, family.marker)
    if split is not None and (other := next((file for file in files if not file.in_tfds_folder), None)):
        raise TFRecordError(
            f"split={split!r} needs a TFDS folder, which has a dataset_info.json. "
            "Name the folder, or leave out the split and choose files with a pattern.",
            other.name,
        )
    return files


def _flatten(source: Any) -> Iterator[str | File]:
    if (text := as_text(source)) is not None:
        yield text
    elif isinstance(source, File):
        yield source
    elif isinstance(source, Iterable) and not (
        hasattr(source, "read") or isinstance(source, bytes | bytearray | memoryview | Mapping)
    ):
        # A set's own order changes from process to process.
        for part in sorted(source, key=str) if isinstance(source, set | frozenset) else source:
            yield from (part,) if type(part) is str else _flatten(part)
    else:
        check_binary(source, "read", "a path, pattern, URL or binary file, or a list of those")
        yield FileObject(source, display_name(source))


class _Search(NamedTuple):
    split: str | None
    storage_options: StorageOptions
    on_missing: OnMissing
    named: list[File]  # those that were named one by one

    def expand(self, part: str | File) -> list[File]:
        if not isinstance(part, str):
            return [part]
        store, path = locate(part, self.storage_options)
        entry = store.find(path)
        if isinstance(entry, File):
            self.named.append(entry)
            return [entry]
        if entry is not None:
            return self.folder(store, path)
        folder, name = store.split(path)
        if files := self.shards(store, folder, *parse_at_count(name)):
            return files
        if _WILDCARD.search(path):
            return self.glob(store, path)
        check_settled(store, folder, parse_at_count(name)[0].marker)
        raise SourceNotFoundError(
            "there is no such file or folder." + _hint(store, path), store.describe(path)
        )

    def shards(self, store: Store, folder: str, family: Family, total: int | None) -> list[File]:
        """Return the shards that `name@10`, or a name that was written with `shards=`, stands for."""
        entries = _entries_if_listable(store, folder, family.prefix + "-")
        files = [file for name, file in entries.items() if isinstance(file, File) and family.owns(name)]
        if total is not None:
            names = [family.shard(index, total) for index in range(total if total <= MAX_SHARDS else 0)]
            if files:
                found = [entries.get(name) for name in names]
            elif names and (first := store.find(store.join(folder, names[0]))):
                paths = (store.join(folder, name) for name in names[1:])
                found = [first, *map_ahead(store.find, paths, _LOOKUPS_AHEAD)]
            else:
                found = []
            files = [file for file in found if isinstance(file, File)]
        check_sets(files, self.on_missing)
        return sorted(files, key=lambda file: (len(file.location), file.location))

    def folder(self, store: Store, path: str) -> list[File]:
        entries = store.entries(path)
        check_markers(entries)
        if "dataset_info.json" in entries:
            from tfrcodec.storage.tfds_folders import split_files

            if (
                chosen := split_files(entries, self.split, store.describe(path), self.on_missing)
            ) is not None:
                return chosen
        names = sorted(name for name in entries if not is_side_file(name))
        if files := [entry for name in names if isinstance(entry := entries[name], File)]:
            check_sets(files, self.on_missing)
            return files
        if version := _newest_version(store, path, names):
            return self.folder(store, version)
        hint = ""
        if names:
            everything = store.describe(store.join(path, "**"))
            hint = f" Name one of its folders ({', '.join(names[:10])}), or all of them with {everything!r}."
        raise SourceNotFoundError(f"this folder holds no record files.{hint}", store.describe(path))

    def glob(self, store: Store, pattern: str) -> list[File]:
        last = store.split(pattern)[1]
        files: list[File] = []
        file_folders, folders = set(), []
        for path, entry in _visible(store.glob(pattern), pattern).items():
            folder, name = store.split(path)
            if not isinstance(entry, File):
                folders.append(path)
            elif not is_side_file(name) or is_side_file(last):
                files.append(entry)
                file_folders.add(folder)
        for folder in file_folders or [store.split(pattern)[0]]:
            check_markers(_entries_if_listable(store, folder, "."), last)
        if files:
            check_sets(files, self.on_missing, last)
            return files
        if not folders:
            raise SourceNotFoundError("this pattern matches no record file", store.describe(pattern))
        return [file for folder in folders for file in self.folder(store, folder)]


def _entries_if_listable(store: Store, folder: str, prefix: str) -> dict[str, Entry]:
    try:
        return store.entries(folder, prefix)
    except OSError:  # as on most web servers
        return {}


def _hint(store: Store, path: str) -> str:
    import difflib

    folder, name = store.split(path)
    close = difflib.get_close_matches(name, _entries_if_listable(store, folder, name[:2]), 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _newest_version(store: Store, path: str, folders: list[str]) -> str | None:
    """Return the TFDS folder that `name` means: `name/1.2.0`, or `name/only_config/1.2.0`."""
    if len(folders) == 1 and not _VERSION.fullmatch(folders[0]):
        path = store.join(path, folders[0])
        folders = list(store.entries(path))
    versions = sorted(filter(_VERSION.fullmatch, folders), key=lambda name: [*map(int, name.split("."))])
    paths = (store.join(path, version) for version in reversed(versions))
    return next((path for path in paths if store.find(store.join(path, "dataset_info.json"))), None)


def _visible(matches: dict[str, Entry], pattern: str) -> dict[str, Entry]:
    """Sort `matches`, and drop those where a wildcard led into something like `_temporary`."""

    def hidden_parts(path: str) -> int:
        path = "/" + path.replace(os.sep, "/")
        return sum(path.count("/" + start) for start in HIDDEN)

    asked_for = hidden_parts(pattern)
    return {path: matches[path] for path in sorted(matches) if hidden_parts(path) <= asked_for}
