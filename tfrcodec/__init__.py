"""Read and write TFRecord files without TensorFlow."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tfrcodec.errors import CorruptRecordError, SchemaError, TFRecordError

if TYPE_CHECKING:
    from tfrcodec.damage import DamageReport, repair, verify
    from tfrcodec.dataset import Dataset
    from tfrcodec.example.columns import BytesColumn, Ragged
    from tfrcodec.example.records import (
        decode_example,
        decode_sequence_example,
        encode_example,
        encode_sequence_example,
        parse_examples,
    )
    from tfrcodec.example.specs import Fixed, Image, Raw, Sequence, Tensor, VarLen
    from tfrcodec.framing.losses import DataLossWarning, Loss
    from tfrcodec.reader import (
        count,
        infer_schema,
        read,
        read_arrow,
        read_batches,
        read_examples,
        read_records,
    )
    from tfrcodec.reorder import shuffle, split
    from tfrcodec.schema_files import load_schema, save_schema
    from tfrcodec.summary import diff, report, stats
    from tfrcodec.tfds import class_names
    from tfrcodec.writer import Writer, write, write_batches

__version__ = "0.1.0"

# Imported on first use, so that a program pays only for what it calls.
_MODULES = {
    "damage": ["DamageReport", "repair", "verify"],
    "dataset": ["Dataset"],
    "framing.losses": ["DataLossWarning", "Loss"],
    "reorder": ["shuffle", "split"],
    "summary": ["diff", "report", "stats"],
    "tfds": ["class_names"],
    "example.columns": ["BytesColumn", "Ragged"],
    "example.specs": ["Fixed", "Image", "Raw", "Sequence", "Tensor", "VarLen"],
    "example.records": [
        "decode_example",
        "decode_sequence_example",
        "encode_example",
        "encode_sequence_example",
        "parse_examples",
    ],
    "reader": [
        "count",
        "infer_schema",
        "read",
        "read_arrow",
        "read_batches",
        "read_examples",
        "read_records",
    ],
    "schema_files": ["load_schema", "save_schema"],
    "writer": ["Writer", "write", "write_batches"],
}

__all__ = [
    "BytesColumn",
    "CorruptRecordError",
    "DamageReport",
    "DataLossWarning",
    "Dataset",
    "Fixed",
    "Image",
    "Loss",
    "Ragged",
    "Raw",
    "SchemaError",
    "Sequence",
    "TFRecordError",
    "Tensor",
    "VarLen",
    "Writer",
    "class_names",
    "count",
    "decode_example",
    "decode_sequence_example",
    "diff",
    "encode_example",
    "encode_sequence_example",
    "infer_schema",
    "load_schema",
    "parse_examples",
    "read",
    "read_arrow",
    "read_batches",
    "read_examples",
    "read_records",
    "repair",
    "report",
    "save_schema",
    "shuffle",
    "split",
    "stats",
    "verify",
    "write",
    "write_batches",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
