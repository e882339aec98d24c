"""The types, shapes and class names that a TensorFlow Datasets folder declares in `features.json`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from tfrcodec.errors import SchemaError
from tfrcodec.example.decoder import infer_from
from tfrcodec.example.parse import parse_block
from tfrcodec.example.specs import Fixed, Image, Raw, Sequence, Shape, Spec, VarLen
from tfrcodec.storage import File, Source, StorageOptions, resolve
from tfrcodec.stream import read_blocks

# A class from elsewhere may store its values in another way than its description says.
_OWN_CLASSES = "tensorflow_datasets.core.features."
_SAMPLE_BLOCKS = 4


class _Leaf(NamedTuple):
    """A feature with no parts, under its stored key. `outer` has the length of each sequence around it."""

    key: str
    node: dict[str, Any]
    outer: Shape


def declared_schema(files: list[File]) -> dict[str, Spec] | None:
    """Return the schema of a TFDS folder's files, or None if the folder does not describe them.

    A feature that no spec can decode keeps its stored form, which the first records show.
    """
    leaves = _read_leaves(files[0])
    if not leaves or not leaves[0].key:
        return None
    specs = {leaf.key: _spec(leaf) for leaf in leaves}
    schema = {key: spec for key, spec in specs.items() if spec is not None}
    if len(schema) < len(specs):
        schema = _stored_forms(files) | schema
    return dict(sorted(schema.items()))


def class_names(
    source: Source, *, split: str | None = None, storage_options: StorageOptions | None = None
) -> dict[str, list[str]]:
    """Return the names of each label feature's classes, by index. Only a TFDS folder has any."""
    files = resolve(source, split, storage_options)
    if not files or not files[0].in_tfds_folder:
        return {}
    names = {}
    for key, node, _ in _read_leaves(files[0]):
        if "classLabel" in node or "label" in node.get("image", ()):
            text = _text_beside(files[0], key.replace("/", "-") + ".labels.txt")
            if text is not None:
                names[key] = list(filter(None, map(str.strip, text.split("\n"))))
    return names


def _text_beside(file: File, name: str) -> str | None:
    if (sibling := file.sibling(name)) is None:
        return None
    with sibling.open() as content:
        return content.read().decode("utf-8-sig")


def _read_leaves(file: File) -> list[_Leaf]:
    try:
        text = _text_beside(file, "features.json")
        return [] if text is None else list(_leaves("", json.loads(text), ()))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise SchemaError(
            f"the features.json beside this file cannot be read ({error}). Restore it, or pass a schema.",
            file.name,
        ) from None


def _leaves(key: str, node: dict[str, Any], outer: Shape) -> Iterator[_Leaf]:
    prefix = key and key + "/"
    if not node.get("pythonClassName", "").startswith(_OWN_CLASSES):
        yield _Leaf(key, {}, outer)
    elif "featuresDict" in node:
        for name, child in node["featuresDict"].get("features", {}).items():
            yield from _leaves(prefix + name, child, outer)
    elif "sequence" in node:
        sequence = node["sequence"]
        yield from _leaves(key, sequence["feature"], (*outer, _size(sequence.get("length", 0))))
    elif (translation := node.get("translation")) is None:
        yield _Leaf(key, node, outer)
    elif translation.get("variableLanguagesPerExample"):
        yield from (
            _Leaf(prefix + name, {"text": {}}, (*outer, None)) for name in ("language", "translation")
        )
    else:
        yield from (_Leaf(prefix + name, {"text": {}}, outer) for name in translation.get("languages", ()))


def _size(declared: str | int) -> int | None:
    return None if int(declared) < 0 else int(declared)


def _shape(description: dict[str, Any]) -> Shape:
    return tuple(map(_size, description.get("shape", {}).get("dimensions", ())))


def _spec(leaf: _Leaf) -> Spec | None:
    _, node, outer = leaf
    if len(outer) > 1:
        return None  # stored as flat values and row lengths, under keys of their own
    if "classLabel" in node:
        return _listed("int64", outer)
    if "text" in node:
        return _listed("bytes", outer)
    if image := node.get("image"):
        is_plain = image.get("dtype") == "uint8" and len(_shape(image)) in (2, 3) and not outer
        return Image(_shape(image)) if is_plain else _listed("bytes", outer)
    if "video" in node and not outer:
        return VarLen("bytes")
    tensor = node.get("tensor") or node.get("boundingBox") or node.get("audio")
    try:
        return _tensor_spec(tensor, outer) if tensor and not tensor.get("lazyDecode") else None
    except SchemaError:  # a dtype that no spec has, or several sizes that vary
        return None


def _tensor_spec(tensor: dict[str, Any], outer: Shape) -> Spec | None:
    dtype, shape, encoding = tensor.get("dtype"), _shape(tensor), tensor.get("encoding", "none").lower()
    if shape.count(None) > 1:
        return None  # stored as a shape and a value, under keys of their own
    optional = tensor.get("optional", False)
    if optional and None not in shape and not outer:
        shape = (None, *shape[1:])  # only a `Ragged` column can mark a row as missing
    if encoding == "none":
        # TFDS lets uint64 wrap into int64, which only `view` undoes.
        stored = {"string": "bytes", "object": "bytes", "str": "bytes", "uint64": "int64"}
        return _listed(stored.get(str(dtype), dtype), (*outer, *shape))
    if encoding == "bytes" and not outer:
        return Raw(dtype, shape)
    return VarLen("bytes") if optional else _listed("bytes", outer)


def _listed(dtype: Any, shape: Shape) -> Spec:
    return VarLen(dtype) if shape == (None,) else Fixed(dtype, shape)


def _stored_forms(files: list[File]) -> dict[str, Spec]:
    # Damage is for the read that follows to raise or report.
    with closing(read_blocks(files, on_corrupt=lambda _: None)) as blocks:
        schema = infer_from(map(parse_block, islice(blocks, _SAMPLE_BLOCKS))).schema()
        if next(blocks, None) is None:
            return schema
    # A size that held throughout the sample may change later.
    return {key: spec if isinstance(spec, Sequence) else VarLen(spec.dtype) for key, spec in schema.items()}
