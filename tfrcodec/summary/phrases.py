"""Statistics in words, for both the terminal and the page."""

from __future__ import annotations

from tfrcodec.summary.contents import as_text, describe_binary, file_format
from tfrcodec.summary.records import quoted
from tfrcodec.summary.sketches import Distribution
from tfrcodec.summary.statistics import FeatureStats
from tfrcodec.summary.strings import KEPT_BYTES, Strings
from tfrcodec.wording import byte_size, plural


def number(value: float | None, digits: int = 4) -> str:
    """Return an integer in full, and a float to `digits` digits or to the unit, whichever is finer."""
    if value is None:
        return ""
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}" if isinstance(value, float) and abs(value) >= 1e4 else _whole(round(value))
    return f"{value:.{digits}g}"


def _whole(value: int) -> str:
    return f"{value:,}" if abs(value) >= 10_000 else str(value)  # a year keeps its usual look


def percent(part: int, whole: int) -> str:
    """Return a share that reads 0% or 100% only if it is exactly that."""
    if part in (0, whole):
        return "100%" if part else "0%"
    share = 100 * part / whole
    return "<0.1%" if share < 0.1 else ">99.9%" if share > 99.9 else f"{share:.1f}".removesuffix(".0") + "%"


def span(numbers: Distribution) -> str:
    """Return such as "3" or "0 to 9"."""
    if numbers.min == numbers.max:
        return number(numbers.min, 7)
    digits = 7 if number(numbers.min) == number(numbers.max) else 4
    return f"{number(numbers.min, digits)} to {number(numbers.max, digits)}"


def size_span(sizes: Distribution) -> str:
    return " to ".join(dict.fromkeys(map(byte_size, (sizes.min, sizes.max)))) if sizes.count else ""


def kind_of(feature: FeatureStats) -> str:
    return (feature.kind or "no kind") + (" sequence" if feature.steps else "")


def lengths_of(feature: FeatureStats) -> str:
    """Return such as "128", "0 to 12" or "1 to 30 steps of 2"."""
    if feature.steps is None:
        return span(feature.lengths)
    steps = f"{span(feature.steps)} step{'' if feature.steps.min == feature.steps.max == 1 else 's'}"
    return f"{steps} of {span(feature.lengths)}" if feature.lengths.count else steps


def contents_of(strings: Strings) -> str:
    """Return such as "text" or "JPEG (99), PNG (1)"."""
    if len(strings.contents) <= 1:
        return next(iter(strings.contents), "empty")
    return ", ".join(f"{name} ({count:,})" for name, count in strings.contents.items())


def oddities(numbers: Distribution) -> list[str]:
    return [
        plural(count, noun)
        for count, noun in ((numbers.nans, "NaN"), (numbers.infinities, "infinite value"))
        if count
    ]


def commonest(values: Distribution | Strings, width: int) -> list[tuple[str, int]]:
    """Return the commonest values as text with their counts; none if no value repeats."""
    if not values.commonest or values.commonest[0][1] == 1:
        return []
    return [(_label(value, width), count) for value, count in values.commonest]


def _label(value: float | bytes, width: int) -> str:
    if not isinstance(value, bytes):
        return str(value)
    if len(value) < KEPT_BYTES:
        text = as_text(value)
        return describe_binary(value) if text is None else quoted(text[:width]) + "..." * (len(text) > width)
    # Only its start was kept, and the cut may have fallen inside a character.
    text = next(filter(None, (as_text(value[: KEPT_BYTES - cut]) for cut in range(4))), None)
    return f"{quoted(text[:width])}..." if text else f"one {file_format(value) or 'binary'} value"
