"""What a colleague should know before training on a data set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfrcodec.summary import phrases
from tfrcodec.summary.contents import IMAGE_FORMATS
from tfrcodec.summary.sketches import Distribution
from tfrcodec.summary.statistics import FeatureStats, Stats
from tfrcodec.summary.strings import Strings
from tfrcodec.wording import plural


class Finding(NamedTuple):
    """A `title`, and for each feature concerned its index in the statistics and a detail."""

    title: str
    features: list[tuple[int, str]]


def findings(stats: Stats) -> Iterator[Finding]:
    kinds = Counter(feature.name for feature in stats.features)
    checks: dict[str, Callable[[FeatureStats], str | None]] = {
        "The kind changes between records": lambda f: f.kind if kinds[f.name] > 1 else None,
        "Not finite": lambda f: (
            ", ".join(phrases.oddities(f.values)) if isinstance(f.values, Distribution) else None
        ),
        "Missing from some records": lambda f: (
            phrases.percent(f.missing, stats.records) if f.missing else None
        ),
        "Empty lists": lambda f: (
            phrases.percent(f.lengths.zeros, f.lengths.count) if f.lengths.zeros else None
        ),
        "Empty strings": _empty_strings,
        "Always the same value": _constant,
        "Repeated images": _repeated_images,
        "Mixed image formats": _mixed_images,
    }
    for title, check in checks.items():
        if found := [
            (index, detail) for index, feature in enumerate(stats.features) if (detail := check(feature))
        ]:
            yield Finding(title, found)


def _empty_strings(feature: FeatureStats) -> str | None:
    values = feature.values
    return (
        phrases.percent(values.sizes.zeros, values.count)
        if isinstance(values, Strings) and values.sizes.zeros
        else None
    )


def _constant(feature: FeatureStats) -> str | None:
    values = feature.values
    if values.distinct == 1 and values.commonest[0][1] == values.count and feature.present > 1:
        return phrases.commonest(values, 24)[0][0]
    return None


def _repeated_images(feature: FeatureStats) -> str | None:
    values = feature.values
    if not isinstance(values, Strings) or not values.contents or values.contents.keys() - IMAGE_FORMATS:
        return None
    repeats = values.distinct and values.count - values.distinct - max(0, values.sizes.zeros - 1)
    return plural(repeats, "repeat") if repeats else None


def _mixed_images(feature: FeatureStats) -> str | None:
    values = feature.values
    if isinstance(values, Strings) and len(values.contents) > 1 and values.contents.keys() & IMAGE_FORMATS:
        return phrases.contents_of(values)
    return None
