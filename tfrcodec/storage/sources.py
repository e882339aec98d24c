"""Turn a source into its files, and refuse one that would give partial or mixed data."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any, TypeAlias

from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.storage.files import Entry, File, FileObject, Store
from tfrcodec.storage.locations import StorageOptions, as_text, check_binary, display_name, locate
from tfrcodec.storage.names import HIDDEN, Family, is_side_file, parse_at_count
from tfrcodec.storage.shard_sets import check_sets, check_settled, missing_shard

Source: TypeAlias = str | os.PathLike[str] | IO[bytes] | File | Iterable["Source"]

_WILDCARD = re.compile(r"[*?[]")
_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+")


def resolve(source: Source, split: str | None = None, storage_options: StorageOptions = None) -> list[File]:
    """Return the files of `source`, in reading order. There is at least one."""
    files: list[File] = []
    found: list[File] = []
    _collect(source, split, storage_options, files, found)
    if not files:
        raise SourceNotFoundError("the list of sources is empty")
    check_settled(found)
    if split is not None and (other := next((file for file in files if not file.in_tfds_folder), None)):
        raise TFRecordError(
            f"split={split!r} needs a TFDS folder, which has a dataset_info.json. "
            "Name the folder, or leave out the split and choose files with a pattern.",
            other.name,
        )
    return files


def _collect(
    source: Any, split: str | None, options: StorageOptions, files: list[File], found: list[File]
) -> None:
    """Add the files of `source` to `files`, and also to `found` if they were looked up just now."""
    if (text := as_text(source)) is not None:
        store, path = locate(text, options)
        more = _expand(store, path, split)
        files += more
        found += more
    elif isinstance(source, File):
        files.append(source)
    elif isinstance(source, Iterable) and not (
        hasattr(source, "read") or isinstance(source, bytes | bytearray | memoryview | Mapping)
    ):
        # A set's own order changes from process to process.
        for part in sorted(source, key=str) if isinstance(source, set | frozenset) else source:
            _collect(part, split, options, files, found)
    else:
        check_binary(source, "read", "a path, pattern, URL or binary file, or a list of those")
        files.append(FileObject(source, display_name(source)))


def _expand(store: Store, path: str, split: str | None) -> list[File]:
    entry = store.find(path)
    if isinstance(entry, File):
        return [entry]
    if entry is not None:
        return _folder(store, path, split)
    folder, name = store.split(path)
    family, total = parse_at_count(name)
    if files := _shards(store, folder, family, total):
        return files
    if _WILDCARD.search(path):
        return _glob(store, path, split)
    check_settled([], [(store, folder, family)])
    raise SourceNotFoundError("there is no such file or folder." + _hint(store, path), store.describe(path))


def _hint(store: Store, path: str) -> str:
    import difflib

    folder, name = store.split(path)
    try:
        close = difflib.get_close_matches(name, store.entries(folder, name[:2]), 1)
    except OSError:
        return ""
    return f" Did you mean {close[0]!r}?" if close else ""


def _shards(store: Store, folder: str, family: Family, total: int | None) -> list[File]:
    """Return the shards that `name@10`, or a name that was written with `shards=`, stands for."""
    try:
        entries = store.entries(folder, family.prefix + "-")
    except OSError:  # it cannot be listed, as on most web servers
        entries = {}
    shards = {name: file for name, file in entries.items() if isinstance(file, File) and family.owns(name)}
    if total is None:
        files = [shards[name] for name in sorted(shards)]
        check_sets(files)
        return files
    files = []
    for index in range(total):
        path = store.join(folder, name := family.shard(index, total))
        file = shards.get(name) or store.find(path)
        if isinstance(file, File):
            files.append(file)
        elif files or shards:
            check_settled([], [(store, folder, family)])
            raise missing_shard(store, path)
        else:
            break
    return files


def _folder(store: Store, path: str, split: str | None) -> list[File]:
    entries = store.entries(path)
    if "dataset_info.json" in entries:
        from tfrcodec.storage.tfds_folders import split_files

        if (chosen := split_files(entries, split, store.describe(path))) is not None:
            return chosen
    names = sorted(name for name in entries if not is_side_file(name))
    if files := [entry for name in names if isinstance(entry := entries[name], File)]:
        check_sets(files)
        return files
    if version := _newest_version(store, path, names):
        return _folder(store, version, split)
    hint = ""
    if names:
        everything = store.describe(store.join(path, "**"))
        hint = f" Name one of its folders ({', '.join(names[:10])}), or all of them with {everything!r}."
    raise SourceNotFoundError(f"this folder holds no record files.{hint}", store.describe(path))


def _newest_version(store: Store, path: str, folders: list[str]) -> str | None:
    """Return the TFDS folder that `name` means: `name/1.2.0`, or `name/only_config/1.2.0`."""
    if len(folders) == 1 and not _VERSION.fullmatch(folders[0]):
        path = store.join(path, folders[0])
        folders = list(store.entries(path))
    versions = sorted(filter(_VERSION.fullmatch, folders), key=lambda name: [*map(int, name.split("."))])
    paths = (store.join(path, version) for version in reversed(versions))
    return next((path for path in paths if store.find(store.join(path, "dataset_info.json"))), None)


def _glob(store: Store, pattern: str, split: str | None) -> list[File]:
    matches = _visible(store.glob(pattern), pattern)
    last = store.split(pattern)[1]
    if files := [
        entry
        for path, entry in matches.items()
        if isinstance(entry, File) and (is_side_file(last) or not is_side_file(store.split(path)[1]))
    ]:
        check_sets(files, last)
        return files
    folders = [path for path, entry in matches.items() if not isinstance(entry, File)]
    if not folders:
        raise SourceNotFoundError("this pattern matches no record file", store.describe(pattern))
    return [file for folder in folders for file in _folder(store, folder, split)]


def _visible(matches: dict[str, Entry], pattern: str) -> dict[str, Entry]:
    """Sort `matches`, and drop those where a wildcard led into something like `_temporary`."""

    def hidden_parts(path: str) -> int:
        path = "/" + path.replace(os.sep, "/")
        return sum(path.count("/" + start) for start in HIDDEN)

    asked_for = hidden_parts(pattern)
    return {path: matches[path] for path in sorted(matches) if hidden_parts(path) <= asked_for}
