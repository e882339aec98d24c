"""What is reported when data cannot be read."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from tfrcodec.errors import TFRecordError
from tfrcodec.wording import plural

Kind: TypeAlias = Literal[
    "flipped",
    "zeros",
    "junk",
    "cut",
    "ambiguous",
    "too large",
    "compression",
    "wrong format",
    "missing shard",
    "payload",
]


class Loss(NamedTuple):
    """`size` bytes at `offset`, in the uncompressed stream, that gave no record.

    `record` counts the file's intact records before them. `kind` is the likely cause in a word,
    and `cause` is the same in a sentence. A missing shard has no offset and no record.
    """

    path: str
    record: int | None
    offset: int | None
    size: int
    kind: Kind
    cause: str

    @property
    def end(self) -> int | None:
        return None if self.offset is None else self.offset + self.size

    def __str__(self) -> str:
        extent = f" ({plural(self.size, 'byte')})" if self.size else ""
        return str(TFRecordError(self.cause + extent, self.path, self.record, self.offset))


class DataLossWarning(UserWarning):
    """Reading with `on_corrupt="skip"` passed over `loss`."""

    def __init__(self, loss: Loss) -> None:
        super().__init__(loss)
        self.loss = loss

    def __str__(self) -> str:
        return f"skipped damage in {self.loss}"
