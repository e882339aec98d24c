"""A folder of images to TFRecord."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from tfrcodec.convert.inputs import open_buffered
from tfrcodec.convert.jobs import BATCH_BYTES, Converted, WriteOptions, encode
from tfrcodec.convert.suffixes import SUFFIXES
from tfrcodec.errors import SourceNotFoundError, TFRecordError, positive_int
from tfrcodec.extras import require
from tfrcodec.framing.block import Block
from tfrcodec.storage import Destination, File, display_name, write_blocks
from tfrcodec.storage.files import Folder, Store
from tfrcodec.storage.locations import locate
from tfrcodec.threads import map_ahead, thread_count
from tfrcodec.wording import plural

# What TensorFlow decodes. Naming them keeps a file from reaching Pillow's many other parsers.
_FORMATS = ["JPEG", "PNG", "GIF", "BMP", "WEBP"]
_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation", "dev"}
_ORIENTATION = 0x0112
_JPEG_QUALITY = 95
_IMAGES_AT_ONCE = 128


class _Picture(NamedTuple):
    encoded: bytes
    height: int
    width: int
    is_turned: bool  # its EXIF tag asks for a rotation that the pixels have not had


def from_images(
    folder: str | os.PathLike[str],
    path: Destination,
    *,
    resize: int | tuple[int, int] | None = None,
    crop: bool = False,
    classes: Sequence[str] | None = None,
    seed: int = 0,
    skip_broken: bool = False,
    advance: Callable[[int], object] | None = None,
    **options: Unpack[WriteOptions],
) -> Converted:
    """Write `image`, `filename`, `height` and `width` of each image, in an order shuffled by `seed`.

    Class folders add `label` and `label_name`; labels number `classes`, or the sorted folder names.
    An image's bytes are copied untouched, unless `resize` gives a (height, width): then it is turned
    upright, made RGB and stretched, or with `crop` cut to its centre. `advance` is told of each
    number of images done.
    """
    require("PIL.Image", "image")
    size = None if resize is None else _checked_size(resize)
    if crop and size is None:
        raise ValueError("crop needs resize")
    listing = _Listing.of(folder, options.get("storage_options"))
    labels = _labels(listing, classes)
    names = sorted(listing.images)
    order = [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
    broken: list[str] = []
    turned = 0

    def convert(batch: list[str]) -> tuple[list[Block], list[str], int]:
        pictures, failures = {}, []
        for name in batch:
            try:
                pictures[name] = _load(listing.images[name], size, crop)
            except TFRecordError as error:
                if not skip_broken:
                    raise
                failures.append(f"passed over {name}, a broken image: {error.__cause__}")
        return (
            encode(_columns(pictures, labels), None, len(pictures)),
            failures,
            sum(p.is_turned for p in pictures.values()),
        )

    def blocks() -> Iterator[Block]:
        nonlocal turned
        workers = thread_count(options.get("workers"))
        for made, failures, rotations in map_ahead(
            convert, _batches(order, listing.images), workers, at_once=True
        ):
            broken.extend(failures)
            turned += rotations
            if advance:
                advance(sum(map(len, made)) + len(failures))
            yield from made

    records = write_blocks(path, blocks(), count=None if skip_broken else len(order), **options)
    notes = [*listing.notes(), *sorted(broken)]
    if turned:
        notes.append(
            f"{plural(turned, 'image')} kept an EXIF rotation, which decoders ignore; a resize applies it"
        )
    return Converted(records, notes, list(labels))


def _checked_size(resize: Any) -> tuple[int, int]:
    sides = [resize] * 2 if np.ndim(resize) == 0 else list(resize)
    if len(sides) != 2 or max(positive_int("resize", side) for side in sides) > 2**14:
        raise ValueError(f"resize must be a height and a width of at most {2**14:,} pixels, not {resize!r}")
    return int(sides[0]), int(sides[1])


@dataclass
class _Listing:
    name: str
    images: dict[str, File]  # by their path within the folder
    strays: list[str]
    classes: list[str]

    @classmethod
    def of(cls, folder: Any, storage_options: Any) -> _Listing:
        store, root = locate(os.fspath(folder), storage_options)
        listing = cls(display_name(folder), {}, [], [])
        if not isinstance(store.find(root), Folder):
            raise SourceNotFoundError("there is no such folder.", listing.name)
        listing._walk(store, root, "", {os.path.realpath(root)})
        if not listing.images:
            raise SourceNotFoundError(
                f"this folder holds no images ({', '.join(SUFFIXES['images'])}).", listing.name
            )
        if any("/" in name for name in listing.images):
            loose = [name for name in listing.images if "/" not in name]
            if 2 * len(loose) > len(listing.images):
                raise TFRecordError(
                    f"most images, such as {loose[0]!r}, are in no class folder, but some are. "
                    "Move them, so that all have a class or none has.",
                    listing.name,
                )
            listing.strays += loose
            listing.images = {name: file for name, file in listing.images.items() if "/" in name}
        else:
            listing.classes = []
        return listing

    def _walk(self, store: Store, folder: str, prefix: str, above: set[str]) -> None:
        for name, entry in sorted(store.entries(folder).items()):
            is_hidden = name.startswith(".") or name == "__MACOSX"
            if isinstance(entry, File):
                if is_hidden or entry.is_stream or not name.lower().endswith(SUFFIXES["images"]):
                    self.strays.append(prefix + name)
                else:
                    self.images[prefix + name] = entry
            elif not is_hidden and (real := os.path.realpath(path := store.join(folder, name))) not in above:
                self.classes += [name] * (not prefix)
                self._walk(store, path, f"{prefix}{name}/", above | {real})

    def notes(self) -> list[str]:
        counts = Counter(name.partition("/")[0] for name in self.images)
        notes = [f"the class {name!r} has no images" for name in self.classes if not counts[name]]
        if self.strays:
            notes.append(f"passed over {plural(len(self.strays), 'stray file')}, such as {self.strays[0]!r}")
        return notes


def _labels(listing: _Listing, classes: Sequence[str] | None) -> dict[str, int]:
    if classes is None:
        if listing.classes and {name.lower() for name in listing.classes} <= _SPLITS:
            raise TFRecordError(
                f"its folders ({', '.join(listing.classes)}) look like splits, not classes. Convert each "
                "on its own or, if they are the classes, list them with classes=.",
                listing.name,
            )
        classes = listing.classes
    labels = {name: label for label, name in enumerate(classes)}
    if isinstance(classes, str) or len(labels) < len(classes):
        raise ValueError(f"classes must be a list of different folder names, not {classes!r}")
    if labels and (unknown := {name.partition("/")[0] for name in listing.images} - labels.keys()):
        raise TFRecordError(f"{min(unknown)!r} is not among the classes that were given.", listing.name)
    return labels


def _batches(names: list[str], files: dict[str, File]) -> Iterator[list[str]]:
    start = size = 0
    for end, name in enumerate(names, 1):
        size += files[name].size or 0
        if size >= BATCH_BYTES or end - start == _IMAGES_AT_ONCE or end == len(names):
            yield names[start:end]
            start, size = end, 0


def _columns(pictures: dict[str, _Picture], labels: dict[str, int]) -> dict[str, Any]:
    columns: dict[str, Any] = {
        "image": [picture.encoded for picture in pictures.values()],
        "height": [picture.height for picture in pictures.values()],
        "width": [picture.width for picture in pictures.values()],
        "filename": list(map(os.fsencode, pictures)),
    }
    if labels:
        classes = [name.partition("/")[0] for name in pictures]
        columns |= {
            "label": [labels[name] for name in classes],
            "label_name": list(map(os.fsencode, classes)),
        }
    return columns


def _load(file: File, size: tuple[int, int] | None, crop: bool) -> _Picture:
    """Every image is decoded, since only that shows one that is cut short."""
    pillow = require("PIL.Image", "image")
    with open_buffered(file) as stream:
        encoded = stream.read()
    try:
        image = pillow.open(io.BytesIO(encoded), formats=_FORMATS + ["TIFF"] * bool(size))
        if size:
            return _Picture(_resized(image, size, crop), *size, False)
        width, height = image.size
        image.draft(None, (1, 1))  # a JPEG then decodes at an eighth of its size
        image.load()
        return _Picture(encoded, height, width, image.getexif().get(_ORIENTATION, 1) in range(2, 9))
    except (OSError, ValueError, SyntaxError, EOFError, pillow.DecompressionBombError) as error:
        reason: Exception = error
        if isinstance(error, pillow.UnidentifiedImageError):
            reason = ValueError(
                "it is no JPEG, PNG, GIF, BMP or WebP file" + " (TIFF needs a resize)" * (not size)
            )
        raise TFRecordError(
            f"the image is broken: {reason}. Remove it, or say skip_broken=True.", file.name
        ) from reason


def _resized(image: Any, size: tuple[int, int], crop: bool) -> bytes:
    from PIL import Image, ImageOps

    if image.format == "TIFF" and image.mode in ("I", "F"):
        raise ValueError("its pixels are 32-bit or signed numbers, with no set range to scale to 8 bits")
    is_jpeg = image.format in ("JPEG", "MPO")
    image.draft(None, (2 * max(size),) * 2)  # twice the size leaves the filter enough to work with
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image = ImageOps.fit(image, size[::-1]) if crop else image.resize(size[::-1])
    image.info.clear()  # a colour profile or a tag of the original would no longer be true
    encoded = io.BytesIO()
    image.save(encoded, "JPEG" if is_jpeg else "PNG", quality=_JPEG_QUALITY)
    return encoded.getvalue()
