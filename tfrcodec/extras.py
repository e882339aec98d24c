"""Optional packages, imported on first use."""

from __future__ import annotations

import importlib
from types import ModuleType

from tfrcodec.errors import MissingExtraError


def require(module: str, extra: str) -> ModuleType:
    """Return `module`, or raise an error with the command that installs `extra`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {module.partition('.')[0]}, which could not be imported ({error}). "
            f'Install it with: pip install "tfrcodec[{extra}]" (in a clone: pip install ".[{extra}]")'
        ) from error
