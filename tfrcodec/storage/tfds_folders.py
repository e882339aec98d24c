"""Choose the files of one split in a folder that TensorFlow Datasets made."""

from __future__ import annotations

import json
from typing import Any

from tfrcodec.errors import SourceNotFoundError, TFRecordError
from tfrcodec.storage.files import Entry, File
from tfrcodec.storage.shard_sets import OnMissing, check_sets

_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


def split_files(
    entries: dict[str, Entry], split: str | None, folder: str, on_missing: OnMissing
) -> list[File] | None:
    """Return the shards of `split`, or None if the `dataset_info.json` is some other tool's."""
    files = {name: entry for name, entry in sorted(entries.items()) if isinstance(entry, File)}
    info_file = files.get("dataset_info.json")
    if info_file is None:
        return None
    try:
        with info_file.open() as file:
            info = json.loads(file.read())
    except ValueError as error:
        raise TFRecordError(
            f"this is not valid JSON ({error}). Restore it, or choose the files with a pattern.",
            info_file.name,
        ) from None
    try:
        dataset, splits = info["name"], {entry["name"]: entry for entry in info["splits"]}
    except (KeyError, TypeError):
        return None
    if "tfrecord" not in [info.get("fileFormat", "tfrecord"), *info.get("alternativeFileFormats", [])]:
        raise TFRecordError(
            f"this TFDS data set is stored as {info['fileFormat']}, not as TFRecord. "
            'Prepare it with file_format="tfrecord".',
            folder,
        )
    if split is None and len(splits) == 1:
        [split] = splits
    if split is None or split not in splits:
        problem = "has several splits" if split is None else f"has no split {split!r}"
        raise TFRecordError(
            f"this TFDS data set {problem}. Choose one with split= (--split): {[*splits]}",
            folder,
        )
    chosen = _shards(files, info_file, dataset, splits[split], on_missing)
    if not chosen:
        raise SourceNotFoundError(f"the files of split {split!r} are missing", folder)
    for shard in chosen:
        shard.in_tfds_folder = True
    return chosen


def _shards(
    files: dict[str, File], info_file: File, dataset: str, split: dict[str, Any], on_missing: OnMissing
) -> list[File]:
    total = len(split.get("shardLengths", []))
    if not total:  # early versions of TFDS did not record them
        found = [
            file for name, file in files.items() if name.startswith(f"{dataset}-{split['name']}.tfrecord")
        ]
        check_sets(found, on_missing)
        return found
    fields = {
        "DATASET": dataset,
        "SPLIT": split["name"],
        "FILEFORMAT": "tfrecord",
        "NUM_SHARDS": f"{total:05}",
    }
    template, found = split.get("filepathTemplate") or _DEFAULT_TEMPLATE, []
    for index in range(total):
        fields |= {"SHARD_INDEX": f"{index:05}", "SHARD_X_OF_Y": f"{index:05}-of-{total:05}"}
        name = template
        for field, value in fields.items():
            name = name.replace(f"{{{field}}}", value)
        if name in files:
            found.append(files[name])
        else:
            on_missing(info_file.store.describe(info_file.store.beside(info_file.location, name)))
    return found
