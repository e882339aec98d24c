"""Other formats to TFRecord and back. Each converter streams, and writes its output whole or not at all."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tfrcodec.extras import require

if TYPE_CHECKING:
    from tfrcodec.convert.cifar import from_cifar10 as from_cifar10
    from tfrcodec.convert.cifar import from_cifar100 as from_cifar100
    from tfrcodec.convert.csv_in import from_csv as from_csv
    from tfrcodec.convert.csv_out import to_csv as to_csv
    from tfrcodec.convert.images import from_images as from_images
    from tfrcodec.convert.jobs import Converted as Converted
    from tfrcodec.convert.jsonl_in import from_jsonl as from_jsonl
    from tfrcodec.convert.jsonl_out import to_jsonl as to_jsonl
    from tfrcodec.convert.mnist import from_mnist as from_mnist
    from tfrcodec.convert.npz_in import from_npz as from_npz
    from tfrcodec.convert.npz_out import to_npz as to_npz
    from tfrcodec.convert.parquet import from_parquet as from_parquet
    from tfrcodec.convert.parquet import to_parquet as to_parquet
    from tfrcodec.convert.records import copy_records as copy_records

_MODULES = {
    "Converted": "jobs",
    "copy_records": "records",
    "from_cifar10": "cifar",
    "from_cifar100": "cifar",
    "from_csv": "csv_in",
    "from_images": "images",
    "from_jsonl": "jsonl_in",
    "from_mnist": "mnist",
    "from_npz": "npz_in",
    "from_parquet": "parquet",
    "to_csv": "csv_out",
    "to_jsonl": "jsonl_out",
    "to_npz": "npz_out",
    "to_parquet": "parquet",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name.endswith(("_csv", "_parquet")):
        require("pyarrow", "arrow")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
