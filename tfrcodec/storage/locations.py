"""From what a user typed to a store and a path in it."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

from tfrcodec.storage.credentials import without_credentials
from tfrcodec.storage.files import Store
from tfrcodec.storage.local import LOCAL

StorageOptions: TypeAlias = Mapping[str, Any] | None
Destination: TypeAlias = str | os.PathLike[str] | IO[bytes]

# fsspec chains protocols with "::". One letter before the colon would be a Windows drive.
_URL = re.compile(r"([A-Za-z][\w+.-]+::)*[A-Za-z][\w+.-]+://")


def is_url(text: str) -> bool:
    return "://" in text and _URL.match(text) is not None


def as_text(path: Any) -> str | None:
    """Return a path or URL as a string, or None for an open file or anything else."""
    if isinstance(path, str):
        return path
    # fsspec's open files claim to be paths too.
    if isinstance(path, os.PathLike) and not isinstance(path, io.IOBase):
        return os.fsdecode(path)
    return None


def display_name(path: object) -> str:
    """Return how messages name a path, URL or open file."""
    text = as_text(path)
    if text is None:
        name = getattr(path, "name", None)
        text = name if isinstance(name, str) else f"<{type(path).__name__}>"
    return without_credentials(text) if is_url(text) else text


def locate(text: str, storage_options: StorageOptions) -> tuple[Store, str]:
    if is_url(text):
        from tfrcodec.storage.remote import locate_url

        return locate_url(text, storage_options)
    if not text:
        raise ValueError("the path is empty")
    return LOCAL, os.path.expanduser(text) if text[0] == "~" else text


def check_binary(file: Any, method: str, expected: str) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError(f'{display_name(file)} is open as text. Open it with "{method[0]}b", or use .buffer.')
    if not hasattr(file, method):
        hint = " Wrap bytes in io.BytesIO." if isinstance(file, bytes | bytearray | memoryview) else ""
        raise TypeError(f"expected {expected}, not {type(file).__name__}.{hint}")
