"""Files behind URLs, through fsspec."""

from __future__ import annotations

from tfrcodec.extras import require
from tfrcodec.storage.files import Store
from tfrcodec.storage.locations import StorageOptions


def locate_url(url: str, storage_options: StorageOptions) -> tuple[Store, str]:
    require("fsspec", "remote")
    raise NotImplementedError("URLs are not supported yet")
