"""The page's view of each feature: a row in the schema, and a card with charts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tfrcodec.summary import phrases
from tfrcodec.summary.markup import Html, tag
from tfrcodec.summary.phrases import number, percent
from tfrcodec.summary.sketches import Distribution
from tfrcodec.summary.statistics import FeatureStats
from tfrcodec.summary.strings import Strings
from tfrcodec.wording import byte_size, plural

SCHEMA_HEADER = ("Feature", "Kind", "Length", "Present", "Values")
_LISTED = 6


def schema_row(index: int, feature: FeatureStats, records: int) -> Html:
    values = feature.values
    if isinstance(values, Strings):
        holds = f"{phrases.contents_of(values)}, {phrases.size_span(values.sizes)}" if values.count else ""
    else:
        holds = ", ".join(filter(None, [phrases.span(values), *phrases.oddities(values)]))
    meter = tag("span.meter", tag("i", style=f"width:{feature.present / records:.1%}"))
    return tag(
        "tr",
        tag("th", tag("a", _name(feature), href=f"#feature-{index}"), scope="row"),
        tag("td", _badge(feature)),
        tag("td", phrases.lengths_of(feature)),
        tag(
            "td",
            meter,
            percent(feature.present, records),
            title=f"{feature.present:,} of {records:,} records",
        ),
        tag("td", holds),
        data_name=feature.name,
    )


def card(index: int, feature: FeatureStats, records: int, classes: dict[str, list[str]]) -> Html:
    values = feature.values
    body = (
        _strings(values) if isinstance(values, Strings) else _numbers(values, classes.get(feature.name, []))
    )
    for label, counts in (("Steps in a record", feature.steps), ("Values in a list", feature.lengths)):
        if counts and counts.histogram:
            body.append(_histogram(counts, label, "small"))
    facts = [plural(values.count, "value")]
    if feature.steps or feature.lengths.max not in (1, None):
        facts.append(phrases.lengths_of(feature) + " each")
    missing = tag("b", f" · {percent(feature.missing, records)} missing") if feature.missing else None
    head = tag("header", tag("h3", _name(feature)), _badge(feature))
    return tag(
        "article.card",
        head,
        tag("p.aside", " · ".join(facts), missing),
        body,
        id=f"feature-{index}",
        data_name=feature.name,
    )


def _name(feature: FeatureStats) -> Html:
    return tag("code", feature.name) if feature.name else tag("em", "(empty name)")


def _badge(feature: FeatureStats) -> Html:
    family = {"b": "bytes", "f": "float", "i": "int", "u": "int"}.get((feature.kind or "?")[0], "plain")
    return tag(f"span.badge.{family}", phrases.kind_of(feature))


def _numbers(values: Distribution, classes: list[str]) -> list[Html]:
    if not values.count:
        return []
    names = dict(enumerate(classes))
    figures = {"min": values.min, "mean": values.mean, "max": values.max, "std": values.std}
    shown = {name: number(value) for name, value in figures.items() if value is not None}
    shown["distinct"] = _distinct(values)
    for name, count in (("NaN", values.nans), ("infinite", values.infinities)):
        if count:
            shown[name] = percent(count, values.count)
    if values.distinct == len(values.commonest):
        chart = _bars(
            [(f"{value} {names.get(value, '')}".strip(), count) for value, count in sorted(values.commonest)],
            values,
        )
    else:
        chart = _histogram(values, None)
        for value, count in values.commonest[:1]:
            if count > max(2, values.count / 20):  # a spike that the bins would blur, such as 0 or -999
                shown[f"exactly {value}"] = _share(count, values)
    return [chart, _figures(shown)]


def _strings(values: Strings) -> list[Html]:
    if not values.count:
        return []
    is_text = "text" in values.contents
    chart = []
    if (leaders := phrases.commonest(values, 60)) and (is_text or values.distinct == len(values.commonest)):
        chart.append(_bars(leaders if values.distinct == len(leaders) else leaders[:_LISTED], values))
    elif values.sizes.histogram:
        chart.append(_histogram(values.sizes, "Size of a value", show=byte_size))
    shown = {
        "holds": phrases.contents_of(values),
        "size": phrases.size_span(values.sizes),
        "distinct": _distinct(values),
    }
    return [*chart, _figures(shown)]


def _distinct(values: Distribution | Strings) -> str:
    if values.distinct is None:
        return "very many"
    return "all" if values.distinct == values.count > 1 else f"{values.distinct:,}"


def _share(count: int, values: Distribution | Strings) -> str:
    """Return the share of one of the commonest values, whose count may be a lower bound."""
    return "≥ " * (values.distinct is None) + percent(count, values.count)


def _figures(figures: dict[str, str]) -> Html:
    return tag("dl", (tag("div", tag("dt", name), tag("dd", text)) for name, text in figures.items()))


def _heights(count: int, most: int) -> str:
    return f"--linear:{count / most:.4f};--log:{math.log1p(count) / math.log1p(most):.4f}"


def _bars(counts: list[tuple[str, int]], values: Distribution | Strings) -> Html:
    most = max((count for _, count in counts), default=1)
    at_least = "≥ " * (values.distinct is None)
    rows = (
        tag(
            "li",
            tag("code", label),
            tag("span", tag("i", style=_heights(count, most))),
            tag("span", _share(count, values)),
            title=f"{label}: {at_least}{count:,}",
        )
        for label, count in counts
    )
    return tag("ul.bars", rows)


def _histogram(
    numbers: Distribution, label: str | None, size: str = "large", show: Callable[[Any], str] | None = None
) -> Html:
    bins = numbers.histogram
    most, is_whole = max(part.count for part in bins), isinstance(numbers.min, int)

    def edge(value: float) -> str:
        return number(value) if is_whole else f"{value:,.10g}"

    bars = []
    for low, high, count in bins:
        ends = dict.fromkeys([edge(low), edge(high - 1) if is_whole else f"under {edge(high)}"])
        bar = tag("i", style=_heights(count, most)) if count else None
        bars.append(
            tag("span", bar, title=f"{' to '.join(ends)}: {count:,} ({percent(count, numbers.count)})")
        )
    first, last = map(show or edge, (bins[0].low, bins[-1].high - is_whole))
    return tag(
        f"figure.histogram.{size}",
        tag("div", bars, role="img", aria_label=f"Histogram of {label or 'values'}, from {first} to {last}"),
        tag("figcaption", tag("span", first), tag("span", label), tag("span", last)),
    )
