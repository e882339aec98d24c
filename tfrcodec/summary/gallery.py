"""The page's sample records: their images, and a table of their values."""

from __future__ import annotations

import math
import re
import warnings
from itertools import islice
from typing import Any

import numpy as np

from tfrcodec.errors import MissingExtraError
from tfrcodec.example.columns import Row
from tfrcodec.summary.markup import Html, table, tag
from tfrcodec.summary.pictures import TINY, Thumbnail, thumbnail
from tfrcodec.summary.records import describe
from tfrcodec.summary.statistics import FeatureStats
from tfrcodec.summary.strings import Strings

_MOST_GALLERIES, _MOST_COLUMNS = 4, 60
_LABEL_NAME = re.compile(r"(?i)label|class|categor|species|target|caption|synset")


def galleries(
    features: list[FeatureStats], rows: dict[int, Row], classes: dict[str, list[str]]
) -> list[Html]:
    """Return a grid of thumbnails for each of the first few features that hold images."""
    # A class's name comes first, then its number, then a caption.
    labels = sorted(
        filter(_is_label, features), key=lambda f: ("caption" in f.name.lower(), f.kind != "bytes")
    )[:2]
    names = dict.fromkeys(
        feature.name for feature in features if feature.kind == "bytes" or (feature.lengths.max or 0) >= 16
    )
    captions = {label.name: classes.get(label.name, []) for label in labels}
    try:
        grids = (_gallery(name, rows, captions) for name in names)
        return list(islice(filter(None, grids), _MOST_GALLERIES))
    except MissingExtraError as error:
        warnings.warn(f"the report has no thumbnails: {error}", stacklevel=1)
        return [
            tag(
                "p.aside",
                "There are no thumbnails, because Pillow was not installed where this page was made.",
            )
        ]


def _is_label(feature: FeatureStats) -> bool:
    is_binary = isinstance(feature.values, Strings) and list(feature.values.contents) != ["text"]
    return bool(_LABEL_NAME.search(feature.name)) and not is_binary


def _gallery(name: str, rows: dict[int, Row], labels: dict[str, list[str]]) -> Html | None:
    found = {position: picture for position, row in rows.items() if (picture := thumbnail(name, row))}
    if not found:
        return None
    sizes = sorted({picture.size for picture in found.values() if picture.url}, key=math.prod)
    ends = dict.fromkeys(f"{width}x{height}" for width, height in sizes[:1] + sizes[-1:])
    about = f"These are {' to '.join(ends)} pixels." if ends else ""
    if any(picture.is_guess for picture in found.values()):
        about += " The file stores no shape, so that is a guess; a schema settles it."
    figures = (
        _figure(picture, name, position, rows[position], labels) for position, picture in found.items()
    )
    return tag("div", tag("h3", tag("code", name)), tag("p.aside", about), tag("div.gallery", figures))


def _figure(picture: Thumbnail, name: str, position: int, row: Row, labels: dict[str, list[str]]) -> Html:
    about = f"{name} of record {position}"
    image = tag("img.tiny" if max(picture.size) <= TINY else "img", src=picture.url, alt=about)
    content = image if picture.url else tag("span.broken", "cannot be shown")
    caption = [
        _caption(label, row[label], classes)
        for label, classes in labels.items()
        if row.get(label) is not None
    ]
    link = tag("a", content, href=f"#record-{position}", title=about)
    return tag("figure", link, tag("figcaption", caption or tag("span", f"record {position}")))


def _caption(label: str, value: Any, classes: list[str]) -> Html:
    """Words stand for themselves, and a number needs its name."""
    if classes and all(number in range(len(classes)) for number in np.ravel(value).tolist()):
        value = [classes[number] for number in np.ravel(value)]
    text = describe(value)
    is_words = text.startswith(('"', '["'))
    shown = text.strip('["]').replace('", "', ", ") if is_words else f"{label.rpartition('/')[2]} {text}"
    return tag("span", shown, title=f"{label}: {text}")


def sample_table(features: list[FeatureStats], rows: dict[int, Row]) -> list[Html | None]:
    narrow_first = sorted(features, key=lambda feature: bool(feature.steps) or (feature.lengths.max or 0) > 1)
    names = list(dict.fromkeys(feature.name for feature in narrow_first))
    shown = names[:_MOST_COLUMNS]
    lines = (
        tag(
            "tr",
            tag("th", position, scope="row"),
            (
                tag("td.none" if row.get(name) is None else "td", describe(row.get(name), 44))
                for name in shown
            ),
            id=f"record-{position}",
        )
        for position, row in rows.items()
    )
    cut = (
        tag("p.aside", f"Only the first {len(shown)} of {len(names):,} features.")
        if len(names) > len(shown)
        else None
    )
    return [cut, tag("div.samples", table(["record", *shown], lines))]
