"""What a file's name says: shard numbers, compression, and whether it holds records at all."""

from __future__ import annotations

import os
import re
from typing import Literal, NamedTuple

MAX_SHARDS = 1_000_000
COMPRESSION_BY_SUFFIX: dict[str, Literal["gzip", "zlib"]] = {".gz": "gzip", ".zlib": "zlib"}
HIDDEN = (".", "_")
FOLDER_MARKER = ".swap"  # is there while the files of a whole folder are being replaced

_SIDE_SUFFIXES = (".crc", ".json", ".idx", ".index", ".tfindex", ".txt", ".pbtxt", ".md", "_$folder$")
_SIDE_NAMES = frozenset({"LICENSE", "README", "Thumbs.db", "desktop.ini"})
_SHARD = re.compile(r"(.*)-([0-9]{1,7})-of-([0-9]{1,7})(?![0-9])(.*)")
_AT_COUNT = re.compile(r"(.+)@([0-9]+)(\..*|)")


def is_side_file(name: str) -> bool:
    return name.startswith(HIDDEN) or name.endswith(_SIDE_SUFFIXES) or name in _SIDE_NAMES


def hidden_name(name: str, ending: str) -> str:
    """Return a name that no other writer picks, that readers pass over, and that is never too long."""
    return f".{name[:48]}.{os.urandom(6).hex()}.{ending}"


class Family(NamedTuple):
    """The names `prefix-00000-of-00010suffix`, for any number of shards."""

    prefix: str
    suffix: str

    @staticmethod
    def of(name: str) -> Family:
        """Return the shards that a write to `name` makes: a compression suffix stays last."""
        stem, suffix = os.path.splitext(name)
        return Family(stem, suffix) if suffix in COMPRESSION_BY_SUFFIX else Family(name, "")

    @property
    def plain(self) -> str | None:
        """The name of the single file that these shards stand in for, if there is one."""
        name = self.prefix + self.suffix
        return name if Family.of(name) == self else None

    @property
    def marker(self) -> str:
        """The name of the file that is there while the shards are being replaced."""
        return f".{self.prefix}{self.suffix}.swap"

    def shard(self, index: int, total: int, digits: int = 5, total_digits: int = 5) -> str:
        return f"{self.prefix}-{index:0{digits}}-of-{total:0{total_digits}}{self.suffix}"

    def owns(self, name: str) -> bool:
        """Tell whether a write of these shards could have made `name`."""
        shard = parse_shard(name)
        return shard is not None and name == self.shard(int(shard.number), int(shard.total))


class Shard(NamedTuple):
    family: Family
    number: str
    total: str


def parse_shard(name: str) -> Shard | None:
    match = _SHARD.fullmatch(name) if "-of-" in name else None
    return match and Shard(Family(match[1], match[4]), match[2], match[3])


def parse_at_count(name: str) -> tuple[Family, int | None]:
    """Return the shards that `name` stands for, and the count in `name@10` or `name@10.ext`."""
    match = _AT_COUNT.fullmatch(name)
    return (Family(match[1], match[3]), int(match[2])) if match else (Family.of(name), None)
