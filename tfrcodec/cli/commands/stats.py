"""`tfrcodec stats`."""

from __future__ import annotations

import dataclasses
from typing import Any

from tfrcodec.cli import common
from tfrcodec.example.specs import Schema
from tfrcodec.summary import phrases
from tfrcodec.summary.records import as_json
from tfrcodec.summary.sketches import Bin
from tfrcodec.summary.statistics import FeatureStats, stats
from tfrcodec.summary.strings import Strings

_HEADER = ("feature", "kind", "present", "length", "range", "mean", "NaNs", "commonest")


@common.subcommand(
    "stats", "tfrcodec stats train.tfrecord", "tfrcodec stats 'train-*' --columns label --json"
)
@common.sources_argument
@common.columns_option
@common.schema_option
@common.json_option
@common.source_options()
def command(
    sources: tuple[str, ...],
    columns: list[str] | None,
    schema: Schema | None,
    as_json: bool,
    reading: common.Reading,
) -> None:
    """Summarise every feature over all records, in one pass."""
    with common.progress(reading.files(sources)) as files:
        found = stats(files, schema, columns=columns, **reading.keywords)
    if as_json:
        return common.print_json(_plain(found))
    sizes = f" of {phrases.size_span(found.record_bytes)}" if found.records else ""
    print(f"{common.plural(found.records, 'record')}{sizes}, {common.plural(len(found.features), 'feature')}")
    if found.features:
        print()
        common.print_table(
            [_HEADER, *(_row(feature, found.records) for feature in found.features)], "<<><<>>"
        )


def _row(feature: FeatureStats, records: int) -> list[str]:
    values = feature.values
    if isinstance(values, Strings):
        sizes = f"{phrases.contents_of(values)}, {phrases.size_span(values.sizes)}" if values.count else ""
        figures = [sizes, "", ""]
    else:
        infinite = f" (and {values.infinities:,} infinite)" if values.infinities else ""
        nans = f"{values.nans:,}" if "float" in (feature.kind or "") else ""
        figures = [phrases.span(values) + infinite, phrases.number(values.mean), nans]
    more = "+" if values.distinct is None else ""
    leaders = ", ".join(f"{text} ({count:,}{more})" for text, count in phrases.commonest(values, 20)[:3])
    if isinstance(values, Strings) and leaders and "text" not in values.contents and values.distinct:
        leaders = f"({values.distinct:,} distinct)"  # one image's description is much like another's
    presence = phrases.percent(feature.present, records)
    return [feature.name, phrases.kind_of(feature), presence, phrases.lengths_of(feature), *figures, leaders]


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: _plain(field) for name, field in vars(value).items()}
    if isinstance(value, Bin):
        return value._asdict()
    return list(map(_plain, value)) if isinstance(value, list) else as_json(value)
