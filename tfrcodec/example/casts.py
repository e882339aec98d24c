"""Change the type of values, and refuse to change a value in silence. `Misfit.index` is a flat index."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from tfrcodec.errors import Misfit
from tfrcodec.example.columns import BytesColumn
from tfrcodec.spans import Array, run_holding

# Below this, rounding to float32 moves a number by less than 0.5.
SAFE_FLOAT = 2.0**23


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        from tfrcodec.extras import require

        return np.dtype(require("ml_dtypes", "tensorflow").bfloat16)
    return np.dtype(name)


def category(dtype: np.dtype[Any]) -> str:
    """Return NumPy's letter for the sort of type, which it does not know for bfloat16."""
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind


def refuse(values: Array, wrong: Array, problem: str) -> None:
    if wrong.any():
        index = int(wrong.argmax())
        raise Misfit(f"the value {values.flat[index].item()!r} {problem}", index)


def _moved(integers: Array, floats: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return (floats.astype(integers.dtype) != integers) | (
            floats >= np.float64(np.iinfo(integers.dtype).max + 1)
        )


def cast(values: Array, name: str) -> Array:
    """Return numbers as dtype `name`. Floats may round; any other change is a `Misfit`."""
    target = numpy_dtype(name)
    if values.dtype == target:
        return values
    source = category(values.dtype)
    if source not in "biufc" or (source == "c" and target.kind != "c"):
        raise Misfit(f"expected {name} values, found {values.dtype}. Convert them, or declare another dtype.")
    if np.can_cast(values.dtype, target):
        result = values.astype(target)
        if (
            source in "iu" and target.kind in "fc" and values.dtype.itemsize == 8
        ):  # safe only by NumPy's rules
            refuse(
                values,
                _moved(values, result.real),
                f'is not exact as {name}. Declare it "{values.dtype.name}".',
            )
        return result
    with np.errstate(all="ignore"):
        if target.kind in "biu":
            result = values.astype(target)
            wrong = result != values
            if source == "f" and target.kind != "b":
                wrong |= values >= np.float64(np.iinfo(target).max + 1)
        else:
            # Protobuf rounds an integer twice, through a double.
            result = (values.astype(np.float64) if source in "iu" else values).astype(target)
            wrong = np.isinf(result)
            if wrong.any():
                wrong &= np.isfinite(values)
    if source == "f" and target.kind in "biu":
        refuse(
            values,
            wrong,
            f'is no {name}. If the feature holds fractions, declare it as "float32" in a schema.',
        )
    wider = "float64" if source == "f" else "int64" if source == "i" else values.dtype.name
    refuse(
        values,
        wrong,
        f'does not fit in {name}. Declare a type that holds it; Raw("{wider}", shape) keeps any.',
    )
    return result


def to_float_list(values: Array, name: str) -> Array:
    """Return numbers that are declared as dtype `name` in the float32 that a float list holds."""
    rounded = cast(values, "float32")
    if name != "float64":
        cast(rounded, name)
    elif (
        rounded is not values
        and values.size
        and not -SAFE_FLOAT < rounded.min() <= rounded.max() < SAFE_FLOAT
    ):
        with np.errstate(invalid="ignore"):
            moved = _moved(values, rounded) if values.dtype.kind in "iu" else abs(rounded - values) >= 0.5
        refuse(
            values,
            moved,
            "would change by 0.5 or more as a float32, which is all that a float list holds. Declare the "
            'feature Fixed("float32") to accept the rounding, or Raw("float64", ()) to keep the value.',
        )
    return rounded


def to_int64_list(values: Array, name: str) -> Array:
    return cast(cast(values, name), "int64")


def quiet_nans(floats: Array) -> Array:
    """Set the quiet bit of each NaN, as passing through protobuf's double does."""
    nans = np.isnan(floats)
    if not nans.any():
        return floats
    return (floats.view(np.uint32) | (nans * np.uint32(0x00400000))).view(np.float32)


def to_text(values: BytesColumn) -> BytesColumn:
    """Return the same bytes as a column of `str`, having checked that each value is UTF-8."""
    data, offsets = values.data, values.offsets
    if data.max(initial=0) > 0x7F:
        starts = offsets[offsets < len(data)]
        # The whole buffer is valid, and no value starts inside a character.
        wrong = (starts[(data.take(starts) & 0xC0) == 0x80][:1] - 1).clip(0).tolist()
        try:
            str(data.data, "utf-8")
        except UnicodeDecodeError as error:
            wrong.append(error.start)
        if wrong:
            raise Misfit(
                'a value is not UTF-8 text. Declare the feature as "bytes".', run_holding(offsets, min(wrong))
            )
    return BytesColumn.trusted(data, offsets, values.shape, text=True)
