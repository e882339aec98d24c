"""List a source as Spark does, where a folder `year=2024` gives its records a column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from tfrcodec.spark.options import Options
from tfrcodec.storage import File, resolve
from tfrcodec.storage.files import Entry, Folder, Store
from tfrcodec.storage.locations import locate
from tfrcodec.storage.names import FOLDER_MARKER, is_side_file
from tfrcodec.storage.shard_sets import check_settled

# Column names and values. Hive's name for a null becomes None.
Labels: TypeAlias = tuple[tuple[str, str | None], ...]

_NULL = "__HIVE_DEFAULT_PARTITION__"


class Listed(NamedTuple):
    file: File
    labels: Labels


def list_files(options: Options) -> list[Listed]:
    """Return the files of all paths, in reading order."""
    listed = []
    for text in options.paths:
        store, path = locate(text, options.storage_options)
        folders = list(walk(store, path)) if isinstance(store.find(path), Folder) else []
        if len(folders) > 1:
            check_settled(store, path, FOLDER_MARKER)
        parts = [names for names, entries in folders if record_files(entries)]
        for names in parts or [()]:
            files = resolve(
                "/".join([text.rstrip("/"), *names]) if names else text,
                options.split,
                options.storage_options,
            )
            labels = tuple(map(_label, names))
            listed += [Listed(file, labels) for file in files]
    if stream := next((file for file, _ in listed if file.size is None), None):
        raise ValueError(f"{stream.name} has no size, so Spark cannot plan to read it. Copy it to a file.")
    return listed


def walk(
    store: Store, path: str, names: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Entry]]]:
    """Yield a folder's entries, then those of each partition folder, with the names that lead to it."""
    entries = store.entries(path)
    yield names, entries
    for name in sorted(entries):
        # As in Spark, `_id=7` is a partition although it starts with an underscore.
        if "=" in name[1:] and not name.startswith(".") and isinstance(entries[name], Folder):
            yield from walk(store, store.join(path, name), (*names, name))


def record_files(entries: dict[str, Entry]) -> dict[str, File]:
    return {name: file for name, file in entries.items() if isinstance(file, File) and not is_side_file(name)}


def _label(folder: str) -> tuple[str, str | None]:
    column, _, value = folder.partition("=")
    return unquote(column), None if value == _NULL else unquote(value)
