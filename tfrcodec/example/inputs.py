"""Make sense of the values that users hand in for writing, and check them against a spec."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.casts import cast, category, numpy_dtype, to_float_list, to_int64_list
from tfrcodec.example.columns import BytesColumn, Ragged
from tfrcodec.example.specs import Fixed, Raw, Sequence, StepSpec, VarLen, shape_fits
from tfrcodec.example.wire import FLOAT, INT64
from tfrcodec.spans import Array

# What values get with no schema. Declaring float64 is what refuses a coarse rounding.
INTS, FLOATS, STRINGS = VarLen("int64"), VarLen("float64"), VarLen("bytes")

# For a feature list with no step to show its kind. It gives way to any other, and is never settled.
NO_STEPS = Sequence(VarLen("str"))

STRING_TYPES = (bytes, str, bytearray, memoryview)
_NESTING = (list, tuple, range)
_UNEVEN = (
    "these nested lists are uneven or have gaps. For a list of lists, declare the feature Sequence(spec)."
)


def natural_spec(value: Any) -> VarLen | Sequence | None:
    """Return the spec for a value that has none. None means that an empty list leaves it open."""
    if isinstance(value, Ragged):
        steps = value.values if isinstance(value.values, Ragged) else value
        if steps.missing.all():
            return NO_STEPS
        step_spec = natural_spec(steps.values)
        return Sequence(step_spec if isinstance(step_spec, VarLen) else FLOATS)
    if type(value) is np.ndarray and value.size and value.dtype.kind in "biuf":
        return FLOATS if value.dtype.kind == "f" else INTS
    leaf = _first_leaf(value)
    if type(leaf) is float:
        return FLOATS
    if type(leaf) is int and (
        leaf is value or set(map(type, value if type(value) is list else [value])) == {int}
    ):
        return INTS
    if isinstance(leaf, (*STRING_TYPES, BytesColumn)) or (
        isinstance(leaf, np.ndarray) and leaf.dtype.kind in "SUT"
    ):
        return STRINGS
    array = as_numbers(value)
    if not array.size and array.dtype == np.float64:  # NumPy's guess for a list with nothing in it
        return None
    return INTS if category(array.dtype) in "biu" else FLOATS


def empty_spec(value: Any) -> VarLen:
    """Return the spec for an empty list whose kind no other record shows.

    Reading gives numbers as typed arrays, so a plain `[]` that is being written back was a bytes list.
    """
    return FLOATS if isinstance(value, np.ndarray | Ragged) else STRINGS


def _is_nested(value: Any) -> bool:
    return isinstance(value, _NESTING) or (isinstance(value, np.ndarray) and value.dtype == object)


def _first_leaf(value: Any) -> Any:
    while _is_nested(value) and (value.size if isinstance(value, np.ndarray) else len(value)):
        value = value.flat[0] if isinstance(value, np.ndarray) else value[0]
    return value


def as_numbers(value: Any) -> Array:
    """Return an array that holds exactly the numbers of `value`."""
    parts = value if type(value) in (list, tuple) and value and hasattr(value[0], "__len__") else [value]
    if any(hasattr(part, "mask") and np.ma.is_masked(part) for part in parts):
        raise Misfit(
            "a masked value cannot be stored inside a list. Fill it, or give None for the whole list."
        )
    if isinstance(value, STRING_TYPES):
        raise _wrong_type(value, "numbers")
    try:
        array = np.asarray(value)
        if array.dtype == object:
            value = array.tolist()
            array = np.asarray(value)
    except ValueError:
        raise Misfit(_UNEVEN) from None
    if array.dtype.kind in "OSUT" or (array.dtype == np.float64 and isinstance(value, _NESTING)):
        return _exact_numbers(np.array(value, object), array)
    if category(array.dtype) not in "biufc":
        raise Misfit(f"a record cannot hold {array.dtype} values. Convert them to numbers or text.")
    return array


def _exact_numbers(objects: Array, guess: Array) -> Array:
    """NumPy makes floats of integers that no one type holds, and text of numbers beside text."""
    leaves = objects.ravel().tolist()
    types = set(map(type, leaves))
    if types <= {float}:
        return guess if leaves else np.empty(objects.shape)
    for leaf in leaves:
        if (
            not isinstance(leaf, int | float | np.number | np.bool_)
            and np.asarray(leaf).dtype.kind not in "biuf"
        ):
            raise _wrong_type(leaf, "numbers")
    integers = [int(leaf) for leaf in leaves if isinstance(leaf, int | np.integer | np.bool_)]
    if len(integers) == len(leaves):
        dtype = "int64" if max(integers) < 2**63 else "uint64"
        wrong = [number for number in integers if not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max]
    else:
        dtype = "float64"
        wrong = [number for number in integers if abs(number) > 2**1023 or float(number) != number]
    if wrong:
        number = wrong[0] if dtype == "float64" else max(integers, key=abs)
        shown = number if abs(number) < 10**40 else f"of {number.bit_length()} bits"
        target = "float64" if dtype == "float64" else "int64"
        raise Misfit(f"the integer {shown} does not fit in {target}. Store it as text.")
    return np.array(leaves if dtype == "float64" else integers, dtype).reshape(objects.shape)


def as_strings(value: Any) -> tuple[list[bytes], tuple[int, ...]]:
    """Return the byte strings of `value` in row-major order, and its shape."""
    if isinstance(value, STRING_TYPES):
        return [_as_bytes(value)], ()
    if isinstance(value, BytesColumn):
        value = np.asarray(value)
    # As a list, so that NumPy does not look inside a bytearray.
    if isinstance(value, _NESTING) and not (
        value and (_is_nested(value[0]) or isinstance(value[0], np.ndarray))
    ):
        return list(map(_as_bytes, value)), (len(value),)
    try:
        objects = np.array(value, object)
    except ValueError:
        raise Misfit(_UNEVEN) from None
    return list(map(_as_bytes, objects.flat)), objects.shape


def _as_bytes(value: Any) -> bytes:
    if not isinstance(value, STRING_TYPES):
        raise _wrong_type(value, "bytes or text")
    try:
        return value.encode() if isinstance(value, str) else bytes(value)
    except UnicodeEncodeError as error:
        raise Misfit(f"the text cannot be written as UTF-8 ({error.reason}). Pass it as bytes.") from None


def _wrong_type(value: Any, expected: str) -> Misfit:
    if isinstance(value, (*_NESTING, np.ndarray)):
        return Misfit(_UNEVEN)
    if value is None:
        return Misfit("a list cannot hold None. Fill the gap, or give None for the whole list.")
    if isinstance(value, (*STRING_TYPES, int, float, np.number)):
        return Misfit(
            f"expected {expected}, found {value!r:.40}. A feature keeps one kind: convert the value."
        )
    return Misfit(f"a record cannot hold a {type(value).__name__}. Convert it to numbers, bytes or text.")


def check_shape(found: tuple[int, ...], spec: StepSpec) -> None:
    """A list or raw bytes may also come flat, but never with its axes swapped."""
    if isinstance(spec, VarLen) or shape_fits(found, spec.shape):
        return
    if isinstance(spec, Fixed | Raw):
        size = math.prod(found)
        if size % spec.size == 0 if spec.varies else size == spec.size:
            long, wanted = (tuple(n for n in shape if n != 1) for shape in (found, spec.shape))
            if len(long) < 2 or len(wanted) < 2 or shape_fits(long, wanted):
                return
    fix = f'declare it VarLen("{spec.dtype}")' if isinstance(spec, Fixed) else "put None in the shape"
    raise Misfit(f"expected the shape {spec.shape}, found {found}. If the size varies, {fix}.")


def stored_numbers(values: Array, spec: StepSpec) -> Array:
    """Return numbers in the type that `spec` stores them in."""
    if spec.kind == INT64:
        return to_int64_list(values, spec.dtype)
    if spec.kind == FLOAT:
        return to_float_list(values, spec.dtype)
    return cast(values, spec.dtype)


def check_raw_size(size: int, spec: Raw) -> None:
    """Check bytes that are given in place of an array."""
    items, spare = divmod(size, numpy_dtype(spec.dtype).itemsize)
    if spare:
        raise Misfit(f"{size} bytes are no {spec!r}. Give an array of that type and shape.")
    check_shape((items,), spec)
