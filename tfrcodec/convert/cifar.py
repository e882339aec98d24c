"""The binary version of CIFAR-10 and CIFAR-100 to TFRecord."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Unpack

import numpy as np

from tfrcodec.convert.inputs import input_files, open_inflated, rereadable
from tfrcodec.convert.jobs import BATCH_BYTES, Converted, WriteOptions
from tfrcodec.errors import TFRecordError
from tfrcodec.example.columns import Columns
from tfrcodec.example.specs import Fixed, Raw, Spec
from tfrcodec.storage import Destination, File, Source
from tfrcodec.writer import write_batches

_PIXELS = 3 * 32 * 32


def from_cifar10(source: Source, path: Destination, **options: Unpack[WriteOptions]) -> Converted:
    """Write `image`, as `Raw("uint8", (32, 32, 3))`, and `label`, from files such as data_batch_1.bin."""
    return _convert(source, path, "CIFAR-10", {"label": 10}, options)


def from_cifar100(source: Source, path: Destination, **options: Unpack[WriteOptions]) -> Converted:
    """Like `from_cifar10`. `label` is one of the 100 classes, and `coarse_label` one of their 20 groups."""
    return _convert(source, path, "CIFAR-100", {"coarse_label": 20, "label": 100}, options)


def _convert(
    source: Source, path: Destination, title: str, classes: dict[str, int], options: WriteOptions
) -> Converted:
    schema: dict[str, Spec] = {"image": Raw("uint8", (32, 32, 3)), **dict.fromkeys(classes, Fixed("int64"))}
    with rereadable(input_files(source, "cifar10", options.get("storage_options"))) as files:
        batches = (batch for file in files for batch in _batches(file, title, classes))
        return Converted(write_batches(path, batches, schema, **options))


def _batches(file: File, title: str, classes: dict[str, int]) -> Iterator[Columns]:
    """A row is its label bytes, then the red, the green and the blue plane."""
    width, first = len(classes) + _PIXELS, 0
    advice = f"It is cut, or is not the binary version of {title}, unpacked."
    with open_inflated(file) as stream:
        while content := stream.read(BATCH_BYTES // width * width):
            if len(content) % width:
                raise TFRecordError(f"its size is no multiple of {width:,} bytes. {advice}", file.name)
            rows = np.frombuffer(content, np.uint8).reshape(-1, width)
            labels = dict(zip(classes, rows.T))
            for name, values in labels.items():
                if values.max() >= classes[name]:
                    cause = f"the label {values.max()} is not below {classes[name]}. {advice}"
                    raise TFRecordError(cause, file.name, first + int(values.argmax()))
            planes = rows[:, len(classes) :].reshape(-1, 3, 32, 32)
            yield labels | {"image": np.stack(list(planes.swapaxes(0, 1)), axis=-1)}
            first += len(rows)
