"""The six specs of which a schema is made."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tfrcodec.errors import Misfit, SchemaError
from tfrcodec.example.casts import cast, category, numpy_dtype
from tfrcodec.example.wire import BYTES, FLOAT, INT64, STEPS

Shape: TypeAlias = tuple[int | None, ...]

TEXT_DTYPES = ("bytes", "str")
# A feature list goes under this prefix where the context has a feature of the same name.
LIST_PREFIX = "feature_lists/"


def _dtype_name(dtype: Any, spec: str, categories: str) -> str:
    try:
        resolved = numpy_dtype(dtype) if isinstance(dtype, str) else np.dtype(dtype)
    except TypeError:
        resolved = np.dtype(object)
    letter = category(resolved)
    if dtype is None or letter not in categories or resolved.itemsize > (16 if letter == "c" else 8):
        text = ', "bytes" or "str"' if "S" in categories else ""
        raise SchemaError(
            f'{spec} cannot hold dtype {dtype!r}. Use a NumPy number type such as "int64"{text}.'
        )
    return {"S": "bytes", "U": "str"}.get(letter, resolved.name)


def _shape(shape: Any, spec: str, most_unknown: int) -> Shape:
    try:
        sizes = tuple(
            None if size is None else operator.index(size) for size in np.array(shape, object, ndmin=1)
        )
    except TypeError:
        sizes = (-1,)
    if len(sizes) > 32 or any(size is not None and size < 0 for size in sizes):
        raise SchemaError(f"the shape {shape!r} must be a tuple of sizes, with None for a size that varies.")
    if sizes.count(None) > most_unknown or (None in sizes and 0 in sizes and most_unknown == 1):
        raise SchemaError(f"{spec} stores no shape, so it cannot tell the sizes of {sizes}. Use Tensor.")
    return sizes


def _list_kind(dtype: str) -> int:
    return BYTES if dtype in TEXT_DTYPES else FLOAT if "float" in dtype else INT64


class _Shaped:
    shape: Shape

    @cached_property
    def varies(self) -> bool:
        return None in self.shape

    @cached_property
    def size(self) -> int:
        """The product of the sizes that do not vary."""
        return math.prod(size for size in self.shape if size is not None)


@dataclass(frozen=True, init=False, eq=False)
class Fixed(_Shaped):
    """A list that fills `shape` exactly. `default` stands in for a missing one, broadcast to the shape."""

    dtype: str
    shape: Shape
    default: Any

    def __init__(self, dtype: Any, shape: Any = (), default: Any = None) -> None:
        vars(self).update(dtype=_dtype_name(dtype, "Fixed", "biufSU"), shape=_shape(shape, "Fixed", 1))
        vars(self).update(default=None if default is None else self._plain(default))

    def _plain(self, default: Any) -> Any:
        """Return the default as a Python value or nested lists, having checked that it fits."""
        if self.varies:
            raise SchemaError("a shape that varies takes no default: missing rows are marked in the column.")
        try:
            if self.dtype in TEXT_DTYPES:
                values = np.array(default, object)
                encoded = [
                    text.encode() if isinstance(text, str) else bytes(memoryview(text))
                    for text in values.flat
                ]
                values.flat[:] = [text.decode() for text in encoded] if self.dtype == "str" else encoded
            else:
                values = np.asarray(default)
                if self.dtype == "float32" and values.dtype == np.float64:
                    cast(values, self.dtype)  # checked, but kept as typed: 0.1 stays 0.1 in a schema file
                else:
                    values = cast(values, self.dtype)
            if values.ndim:
                shape: Any = self.shape
                values = values.reshape(shape) if values.size == self.size else np.broadcast_to(values, shape)
        except (Misfit, ValueError, TypeError) as error:
            raise SchemaError(
                f"the default {default!r} does not fit {self.dtype} {self.shape}: {error}"
            ) from None
        return values.tolist()

    @cached_property
    def default_array(self) -> Any:
        """The default in the full shape: an array of numbers, or of `bytes` or `str` objects."""
        dtype = object if self.dtype in TEXT_DTYPES else numpy_dtype(self.dtype)
        shape: Any = self.shape
        return np.broadcast_to(np.array(self.default, dtype), shape)

    @cached_property
    def kind(self) -> int:
        return _list_kind(self.dtype)

    # By text, so that a default of NaN equals itself.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape))

    def __repr__(self) -> str:
        shape = f", {self.shape}" if self.shape else ""
        default = "" if self.default is None else f", default={self.default!r}"
        return f'Fixed("{self.dtype}"{shape}{default})'


@dataclass(frozen=True, init=False)
class VarLen:
    """A list of any size, read as `Ragged`."""

    dtype: str

    def __init__(self, dtype: Any) -> None:
        vars(self).update(dtype=_dtype_name(dtype, "VarLen", "biufSU"))

    @cached_property
    def kind(self) -> int:
        return _list_kind(self.dtype)

    def __repr__(self) -> str:
        return f'VarLen("{self.dtype}")'


@dataclass(frozen=True, init=False)
class Raw(_Shaped):
    """An array's little-endian bytes, in one bytes value."""

    dtype: str
    shape: Shape
    kind = BYTES

    def __init__(self, dtype: Any, shape: Any = ()) -> None:
        vars(self).update(dtype=_dtype_name(dtype, "Raw", "biufc"), shape=_shape(shape, "Raw", 1))

    def __repr__(self) -> str:
        return f'Raw("{self.dtype}", {self.shape})'


@dataclass(frozen=True, init=False)
class Tensor(_Shaped):
    """What `tf.io.serialize_tensor` writes, in one bytes value. It keeps the dtype and the shape."""

    dtype: str
    shape: Shape
    kind = BYTES

    def __init__(self, dtype: Any, shape: Any = ()) -> None:
        vars(self).update(dtype=_dtype_name(dtype, "Tensor", "biufcSU"), shape=_shape(shape, "Tensor", 64))

    def __repr__(self) -> str:
        return f'Tensor("{self.dtype}", {self.shape})'


@dataclass(frozen=True, init=False)
class Image(_Shaped):
    """A JPEG or PNG file, read as uint8 (height, width, channels), or (height, width) in grey."""

    shape: Shape
    dtype = "uint8"
    kind = BYTES

    def __init__(self, shape: Any = (None, None, 3)) -> None:
        vars(self).update(shape=_shape(shape, "Image", 3))
        if len(self.shape) < 2 or self.shape[2:] not in ((), (None,), (1,), (2,), (3,), (4,)):
            raise SchemaError(
                f"an Image's shape is (height, width) or has 1 to 4 channels last, not {shape!r}."
            )

    def __repr__(self) -> str:
        return f"Image({self.shape})"


StepSpec: TypeAlias = Fixed | VarLen | Raw | Tensor | Image


@dataclass(frozen=True)
class Sequence:
    """A feature list of a SequenceExample, each step of which is a `spec`."""

    spec: StepSpec
    kind = STEPS

    def __post_init__(self) -> None:
        if not isinstance(self.spec, StepSpec):
            raise SchemaError(
                f"a Sequence's steps are Fixed, VarLen, Raw, Tensor or Image, not {self.spec!r}."
            )

    def __repr__(self) -> str:
        return f"Sequence({self.spec!r})"


Spec: TypeAlias = StepSpec | Sequence
Schema: TypeAlias = Mapping[str, Spec]


def check_schema(schema: Schema) -> None:
    if not isinstance(schema, Mapping):
        raise TypeError(
            f"a schema is a dict from feature name to spec, not {type(schema).__name__}. "
            "To choose features, pass columns=; to use a schema file, load_schema."
        )
    for name, spec in schema.items():
        if not isinstance(spec, Spec):
            raise SchemaError(f'{spec!r} is not a spec. Use one such as Fixed("int64").', feature=name)


def shape_fits(found: Shape, wanted: Shape) -> bool:
    return len(found) == len(wanted) and all(size in (None, other) for size, other in zip(wanted, found))


def is_image(spec: Spec) -> bool:
    """Pillow's calls are long and free the GIL, so images are what threads speed up."""
    return isinstance(spec.spec if isinstance(spec, Sequence) else spec, Image)


def stored_key(name: str, spec: Spec) -> str:
    """Return the key that the file has for a schema's feature."""
    return name.removeprefix(LIST_PREFIX) if isinstance(spec, Sequence) else name


def list_name(key: str, context: Mapping[str, Any]) -> str:
    """Return the name for the feature list `key`, beside the features of `context`."""
    if key not in context and not key.startswith(LIST_PREFIX):
        return key
    if LIST_PREFIX + key in context:
        raise Misfit(
            f"this feature list cannot be named: the context also has {LIST_PREFIX + key!r}.", 0, key
        )
    return LIST_PREFIX + key
