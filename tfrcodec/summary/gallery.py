"""The page's sample records: their images, and a table of their values."""

from __future__ import annotations

import re
import warnings
from itertools import islice

from tfrcodec.errors import MissingExtraError
from tfrcodec.example.columns import Row
from tfrcodec.summary.markup import Html, table, tag
from tfrcodec.summary.pictures import Thumbnail, thumbnail
from tfrcodec.summary.records import describe
from tfrcodec.summary.statistics import FeatureStats
from tfrcodec.summary.strings import Strings

_MOST_GALLERIES, _MOST_COLUMNS = 4, 60
_LABEL_NAME = re.compile(r"(?i)label|class|categor|species|target|caption|synset")


def galleries(features: list[FeatureStats], rows: dict[int, Row]) -> list[Html]:
    """Return a grid of thumbnails for each of the first few features that hold images."""
    # Words say more than numbers, so they come first.
    labels = sorted(filter(_is_label, features), key=lambda feature: feature.kind != "bytes")[:2]
    names = dict.fromkeys(
        feature.name for feature in features if feature.kind == "bytes" or (feature.lengths.max or 0) >= 16
    )
    try:
        grids = (_gallery(name, rows, [label.name for label in labels]) for name in names)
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


def _gallery(name: str, rows: dict[int, Row], labels: list[str]) -> Html | None:
    found = {position: picture for position, row in rows.items() if (picture := thumbnail(name, row))}
    if not found:
        return None
    guessed = {
        "x".join(map(str, picture.guessed_shape)) for picture in found.values() if picture.guessed_shape
    }
    aside = None
    if guessed:
        shape = next(iter(guessed)) if len(guessed) == 1 else "pixels"
        aside = tag(
            "p.aside",
            f"The file stores no shape, so showing these as {shape} is a guess. A schema settles it.",
        )
    figures = (
        _figure(picture, name, position, rows[position], labels) for position, picture in found.items()
    )
    return tag("div", tag("h3", tag("code", name)), aside, tag("div.gallery", figures))


def _figure(picture: Thumbnail, name: str, position: int, row: Row, labels: list[str]) -> Html:
    about = f"{name} of record {position}"
    image = tag("img.tiny" if picture.is_tiny else "img", src=picture.url, alt=about)
    lines = [(label, describe(row[label], 40)) for label in labels if row.get(label) is not None]
    caption = [
        tag("span", text if text.startswith(('"', '["')) else f"{label} {text}", title=f"{label}: {text}")
        for label, text in lines
    ]
    return tag(
        "figure",
        tag(
            "a",
            image if picture.url else tag("span.broken", "cannot be shown"),
            href=f"#record-{position}",
            title=about,
        ),
        tag("figcaption", caption or tag("span", f"record {position}")),
    )


def sample_table(features: list[FeatureStats], rows: dict[int, Row]) -> list[Html | None]:
    names = list(dict.fromkeys(feature.name for feature in features))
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
