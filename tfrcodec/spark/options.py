"""Spark's options, which are all text, checked once."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tfrcodec.example.specs import Schema
from tfrcodec.schema_files import load_schema

FORMAT = "tfrcodec"
PAYLOAD_COLUMN = "byteArray"  # as in spark-tfrecord

_NAMES = (
    *("path", "paths", "storageOptions", "schemaFile", "recordType"),
    *("columns", "inferFrom", "split", "splitSize", "wholeFiles", "onCorrupt"),
    *("compression", "codec", "fastDeflate"),
)
_FLAGS = {"false": False, "true": True}
_CODECS = {
    "none": None,
    "gzip": "gzip",
    "zlib": "zlib",
    "uncompressed": None,
    "deflate": "zlib",
    "org.apache.hadoop.io.compress.GzipCodec": "gzip",
    "org.apache.hadoop.io.compress.DefaultCodec": "zlib",
    "org.apache.hadoop.io.compress.DeflateCodec": "zlib",
}


@dataclass(frozen=True)
class Options:
    paths: list[str] = field(repr=False)  # a URL may hold a password
    storage_options: dict[str, Any] | None = field(default=None, repr=False)
    declared: Schema = field(default_factory=dict)
    record_type: str | None = None
    columns: list[str] | None = None
    infer_from_all: bool = False
    split: str | None = None
    split_size: int | None = None
    whole_files: bool = False
    on_corrupt: Any = "raise"
    compression: Any = None
    fast_deflate: bool = False

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Options:
        given = {name.lower(): str(value) for name, value in options.items() if value is not None}
        # Spark adds names that start with an underscore. Any other, if ignored, could change a result.
        known = {name.lower() for name in _NAMES}
        if unknown := [name for name in given if name not in known and not name.startswith("_")]:
            raise ValueError(f"{FORMAT} has no option {unknown[0]!r}. It has {', '.join(_NAMES[2:])}.")

        def choice(name: str, meanings: Mapping[str, Any], default: Any = None) -> Any:
            if (text := given.get(name.lower())) is None:
                return default
            for spelling, meaning in meanings.items():
                if spelling.lower() == text.lower():
                    return meaning
            raise ValueError(f"the option {name} is one of {', '.join(list(meanings)[:3])}, not {text!r}")

        paths = [*([given["path"]] if "path" in given else []), *json.loads(given.get("paths", "[]"))]
        if not paths:
            raise ValueError("there is no path. Give one to load() or save().")
        storage_options = _storage_options(given["storageoptions"]) if "storageoptions" in given else None
        schema_file, columns = given.get("schemafile"), given.get("columns")
        on_corrupt = choice("onCorrupt", {"raise": "raise", "skip": "skip"}, "raise")
        return cls(
            paths=[re.sub(r"^file:(//)?(?=/)", "", path) for path in paths],
            storage_options=storage_options,
            declared=load_schema(schema_file, storage_options=storage_options) if schema_file else {},
            record_type=choice(
                "recordType", {name: name for name in ("Example", "SequenceExample", "ByteArray")}
            ),
            columns=None if columns is None else [name.strip() for name in columns.split(",")],
            infer_from_all=choice("inferFrom", {"sample": False, "all": True}, False),
            split=given.get("split"),
            split_size=_split_size(given["splitsize"]) if "splitsize" in given else None,
            # A split cannot tell damage at its start from the end of the record before it.
            whole_files=choice("wholeFiles", _FLAGS, False) or on_corrupt == "skip",
            on_corrupt=on_corrupt,
            compression=choice("compression", _CODECS, choice("codec", _CODECS)),
            fast_deflate=choice("fastDeflate", _FLAGS, False),
        )


def _split_size(text: str) -> int:
    """Read a size as Spark does: 64m and 64MB are both 64 times 2**20."""
    match = re.fullmatch(r"([1-9][0-9]*) *([kmgt]?)i?b?", text.strip().lower())
    if not match:
        raise ValueError(f"the option splitSize is a size such as 128m, not {text!r}")
    return int(match[1]) * 1024 ** " kmgt".index(match[2] or " ")


def _storage_options(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):  # the text is not shown, since it may hold credentials
        raise ValueError("the option storageOptions is a JSON object. Pass json.dumps(options).")
    return parsed
