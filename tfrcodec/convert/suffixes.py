"""The formats, and the file names that suggest them."""

from __future__ import annotations

SUFFIXES = {
    "tfrecord": (".tfrecord", ".tfrecords", ".tfrec", ".tfr", ".record"),
    "csv": (".csv", ".tsv"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "npz": (".npz",),
    "images": (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff"),
    "cifar10": (".bin",),
    "cifar100": (".bin",),
    "mnist": ("-ubyte",),
}


def has_suffix_of(name: str, format: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(SUFFIXES[format])


def format_of(name: str) -> str | None:
    return next((format for format in SUFFIXES if has_suffix_of(name, format)), None)
