"""The errors that users see. Each carries its place as attributes and says the fix."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, SupportsIndex


class Place(NamedTuple):
    """Where a record is. `offset` is the start of its header, in the uncompressed stream."""

    path: str | None = None
    record: int | None = None
    offset: int | None = None


class TFRecordError(ValueError):
    """Data could not be read or written. `path`, `record`, `offset` and `feature` are None if unknown."""

    def __init__(
        self,
        cause: str,
        path: str | None = None,
        record: int | None = None,
        offset: int | None = None,
        feature: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.path = path
        self.record = record
        self.offset = offset
        self.feature = feature

    def __str__(self) -> str:
        place = [] if self.path is None else [self.path]
        if self.record is not None:
            place.append(f"record {self.record}" + ("" if self.offset is None else f" (byte {self.offset})"))
        elif self.offset is not None:
            place.append(f"byte {self.offset}")
        if self.feature is not None:
            place.append(f"feature {self.feature!r}")
        return f"{', '.join(place)}: {self.cause}" if place else self.cause


class CorruptRecordError(TFRecordError):
    """The bytes are not a whole TFRecord file: damaged, cut, or another format."""


class SchemaError(TFRecordError):
    """A record or a value does not fit the schema, or a payload is not an Example."""


class SourceNotFoundError(TFRecordError, FileNotFoundError):
    """A source matches no file, or lacks a shard."""


class MissingExtraError(TFRecordError, ImportError):
    """An optional package is needed and is not installed."""


class Misfit(Exception):
    """A `SchemaError` on its way up from code that knows an index in an array, but no file.

    Each level rewrites `index` in its own terms: value, then step, then row.
    """

    def __init__(self, cause: str, index: SupportsIndex = 0, feature: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.index = int(index)
        self.feature = feature

    def at(self, place: Place) -> SchemaError:
        return SchemaError(self.cause, *place, feature=self.feature)


def positive_int(option: str, value: Any) -> int:
    """Return `value` as an int, or refuse it by the name of its `option`."""
    if not hasattr(value, "__index__") or value < 1:
        raise ValueError(f"{option} must be a whole number of at least 1, not {value!r}")
    return int(value)


def suggest_names(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest of the `known` names, or lists a few."""
    import difflib

    names = sorted(set(known) - {name})
    by_folded = {other.casefold(): other for other in names}
    if close := difflib.get_close_matches(name.casefold(), by_folded):
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in close)}?"
    if not names:
        return "There are no other features."
    return f"The features include {', '.join(map(repr, names[:10]))}."
