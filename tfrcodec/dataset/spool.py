"""One temporary file for the records that have no random access where they are: compressed, or piped."""

from __future__ import annotations

import os
import sys
import tempfile
import weakref
from collections.abc import Iterable
from contextlib import suppress

from tfrcodec.dataset.ranges import stamp_of
from tfrcodec.framing.block import Block


class Spool:
    """It lasts as long as the object that made it. Copies in any process read it by its `path` until then."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="tfrcodec-", suffix=".spool")
        self.path, self.size = name, 0
        # On Linux a file with no name can be shared, so even a killed process leaves nothing behind.
        if sys.platform == "linux" and os.path.exists(nameless := f"/proc/{os.getpid()}/fd/{descriptor}"):
            self.path = nameless
            os.unlink(name)
        weakref.finalize(self, _release, descriptor, name if self.path == name else None, os.getpid())
        self._stamp = stamp_of(self.path)

    def append(self, blocks: Iterable[Block]) -> None:
        try:
            with open(self.path, "ab") as file:
                for block in blocks:
                    self.size += file.write(block.framed().data)
        except OSError as error:
            error.add_note(
                f"Compressed records are inflated into {tempfile.gettempdir()}. "
                "If that is full, set TMPDIR to a folder with more room."
            )
            raise
        self._stamp = stamp_of(self.path)

    def exists(self) -> bool:
        try:
            return stamp_of(self.path) == self._stamp
        except OSError:
            return False


def _release(descriptor: int, name: str | None, owner: int) -> None:
    os.close(descriptor)
    if name is not None and os.getpid() == owner:
        with suppress(OSError):
            os.unlink(name)
