"""Replace one set of files by another, so that our readers see the old, the new, or an error."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

from tfrcodec.storage.files import File, Store
from tfrcodec.storage.local import LOCAL, absolute
from tfrcodec.storage.locations import Destination, StorageOptions, as_text, locate
from tfrcodec.storage.names import FOLDER_MARKER, Family, hidden_name, parse_at_count, parse_shard
from tfrcodec.storage.pending import published


class Target(NamedTuple):
    """Where a write goes. `total` is the count in `name@10`."""

    store: Store
    path: str
    folder: str
    family: Family
    total: int | None

    @staticmethod
    def of(text: str, storage_options: StorageOptions) -> Target:
        store, path = locate(text, storage_options)
        if store is LOCAL:
            path = absolute(path)
        folder, name = store.split(path)
        return Target(store, path, folder, *parse_at_count(name))

    def shards(self) -> list[File]:
        entries = self.store.entries(self.folder, self.family.prefix + "-")
        return [
            file
            for name, file in sorted(entries.items())
            if isinstance(file, File) and self.family.owns(name)
        ]

    def stale_shards(self) -> list[File]:
        """Return the shards that a single file replaces, as far as a quick look finds them.

        Listing a crowded folder for each new file would take quadratic time. Readers refuse what it misses.
        """
        if parse_shard(self.family.prefix) or not self.store.may_hold(self.folder, self.family.prefix + "-0"):
            return []
        try:
            return self.shards()
        except PermissionError:  # the right to write need not come with the right to list
            return []

    def plain(self) -> list[File]:
        found = self.family.plain and self.store.find(self.store.join(self.folder, self.family.plain))
        return [found] if isinstance(found, File) and not found.is_stream else []

    def existing(self) -> list[File]:
        return self.plain() + self.shards()


def existing_outputs(path: Destination, storage_options: StorageOptions = None) -> list[File]:
    """Return the files that a write to `path` would replace, shards too."""
    text = as_text(path)
    return [] if text is None else Target.of(text, storage_options).existing()


def swap(target: Target, staged: list[tuple[str, str]]) -> None:
    """Move each staged file to its final path, in place of all that is there of `target`'s family."""
    _swap(
        target.store,
        target.folder,
        target.family.marker,
        staged,
        lambda: [file.location for file in target.existing()],
    )


def swap_files(
    store: Store, folder: str, staged: list[tuple[str, str]], old: list[str] | Callable[[], list[str]]
) -> None:
    """Move each staged file to its final path and remove the `old` ones, as one change to `folder`."""
    _swap(store, folder, FOLDER_MARKER, staged, old if callable(old) else lambda: old)


def _swap(
    store: Store,
    folder: str,
    marker_name: str,
    staged: list[tuple[str, str]],
    find_old: Callable[[], list[str]],
) -> None:
    """The old files step aside before any new one arrives, so even other readers never see a mix."""
    marker = store.join(folder, marker_name)
    with store.lock(folder):
        was_marked = store.find(marker) is not None
        aside = [(old, store.join(folder, hidden_name(store.split(old)[1], "old"))) for old in find_old()]
        cleared = False
        try:
            if not was_marked:  # an earlier crash's marker knows where the last whole set is
                _write_marker(store, marker, aside, staged)
            store.sync(folder)
            store.rename(aside)
            cleared = True
            store.rename(staged)
            store.sync(folder)
            store.remove([marker])
        except BaseException as error:
            try:
                store.remove([final for _, final in staged] if cleared else [])
                store.rename([(hidden, old) for old, hidden in aside if store.find(hidden)])
                store.remove([] if was_marked else [marker])
            except Exception:
                error.add_note(f"The old files could not be put back. {store.describe(marker)} lists them.")
            raise
    try:
        store.remove([hidden for _, hidden in aside])
    except OSError as error:
        warnings.warn(f"The write is done, but old files remain under hidden names: {error}", stacklevel=2)


def _write_marker(
    store: Store, path: str, aside: list[tuple[str, str]], staged: list[tuple[str, str]]
) -> None:
    import json

    folder = store.join(store.split(path)[0], "")
    content = {
        "version": 1,
        "old": {store.split(old)[1]: hidden.removeprefix(folder) for old, hidden in aside},
        "new": {store.split(final)[1]: hidden.removeprefix(folder) for hidden, final in staged},
    }
    with published(store.create(path)) as file:
        file.write(json.dumps(content, indent=1).encode())
