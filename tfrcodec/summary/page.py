"""One self-contained HTML page that explains a data set."""

from __future__ import annotations

import base64
import hashlib
import warnings
from collections.abc import Iterable
from importlib import resources
from os.path import commonprefix
from typing import Any

from tfrcodec import __version__
from tfrcodec.decoding import known_schema
from tfrcodec.errors import SchemaError, TFRecordError
from tfrcodec.example.columns import Row
from tfrcodec.example.decoder import Decoder, column_names
from tfrcodec.example.infer import Inference
from tfrcodec.example.specs import Schema
from tfrcodec.framing.losses import DataLossWarning, Loss
from tfrcodec.storage import Destination, File, Source, StorageOptions, atomic_file, existing_outputs, resolve
from tfrcodec.stream import OnCorrupt, read_blocks
from tfrcodec.summary import cards
from tfrcodec.summary.code import schema_code, tensorflow_code
from tfrcodec.summary.findings import findings
from tfrcodec.summary.gallery import galleries, sample_table
from tfrcodec.summary.markup import Html, table, tag
from tfrcodec.summary.records import each_record
from tfrcodec.summary.sampling import Sampler
from tfrcodec.summary.statistics import Collector, Stats
from tfrcodec.tfds import class_names
from tfrcodec.wording import byte_size, plural

SAMPLES = 24

# Past these a page gets too heavy for a browser, or a list too long to read.
_MOST_FEATURES, _MOST_NAMED = 1000, 12


def report(
    source: Source,
    path: Destination,
    schema: Schema | None = None,
    *,
    title: str | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    on_corrupt: OnCorrupt = "raise",
    storage_options: StorageOptions | None = None,
    workers: int | None = None,
) -> Stats:
    """Write the page to `path`, and return the statistics that it shows.

    They cover every record. `samples` records, drawn at random by `seed`, are shown with their images.
    """
    if samples < 0:
        raise ValueError(f"samples must be 0 or more, not {samples}")
    files = resolve(source, split, storage_options)
    for old in existing_outputs(path, storage_options):
        if old.identity() in (file.identity() for file in files):
            raise TFRecordError("the report would replace its own source. Choose another path.", old.name)
    schema, names = known_schema(files, schema), column_names(columns)
    collector, sampler = Collector(schema, names), Sampler(samples, seed)
    inference = Inference() if schema is None else None
    skips, losses = on_corrupt == "skip" or callable(on_corrupt), 0

    def count_loss(loss: Loss) -> None:
        nonlocal losses
        losses += 1
        if callable(on_corrupt):
            on_corrupt(loss)
        else:
            warnings.warn(DataLossWarning(loss), stacklevel=1)

    with atomic_file(path, storage_options) as output:
        blocks = sampler.watch(read_blocks(files, count_loss if skips else on_corrupt))
        for stored, sizes in collector.parse(blocks, workers):
            collector.add(stored, sizes)
            try:
                if inference:
                    inference.add(stored)
            except SchemaError:  # a kind changes, which the page reports; no schema fits then
                inference = None
        stats = collector.result()
        rows = {
            sample.position: row
            for sample in sampler.samples()
            for row in each_record(sample.block, schema, names)
            if isinstance(row, dict)
        }
        schema = inference.schema() if inference else schema and Decoder(schema, names).schema
        sections = _sections(stats, rows, schema, class_names(files), losses)
        output.write(_document(title or _name_of(files), _tiles(stats, files), sections, stats).encode())
    return stats


def _name_of(files: list[File]) -> str:
    """The folders are left out: they are the sender's own business."""
    names = [file.base_name for file in files]
    if len(names) == 1:
        return names[0]
    return commonprefix(names).rstrip("0123456789-_. ") or "TFRecord files"  # noqa: RUF071


def _tiles(stats: Stats, files: list[File]) -> list[Html]:
    tiles = {
        "Records": f"{stats.records:,}",
        "Features": f"{len({feature.name for feature in stats.features}):,}",
    }
    if all(file.size is not None for file in files):
        tiles[f"In {plural(len(files), 'file')}"] = byte_size(sum(file.size or 0 for file in files))
    if stats.record_bytes.mean is not None:
        tiles["Average record"] = byte_size(stats.record_bytes.mean)
    return [tag("div", tag("dt", label), tag("dd", figure)) for label, figure in tiles.items()]


def _sections(
    stats: Stats, rows: dict[int, Row], schema: Schema | None, classes: dict[str, list[str]], losses: int
) -> dict[str, list[Any]]:
    """Return each section's content by its heading; a section with none is left out."""
    features = stats.features[:_MOST_FEATURES]
    sections: dict[str, list[Any]] = {
        "Worth knowing": _findings(stats, losses),
        "Images": galleries(features, rows, classes),
    }
    if features:
        cut = len(stats.features) > len(features)
        schema_rows = (cards.schema_row(i, feature, stats.records) for i, feature in enumerate(features))
        sections["Schema"] = [
            tag("p.aside", f"Only the first {len(features):,} of {len(stats.features):,} features are shown.")
            if cut
            else None,
            table(cards.SCHEMA_HEADER, schema_rows),
            tag("p.aside", "No feature has that in its name.", id="no-match", hidden=""),
        ]
        sections["Distributions"] = [
            tag("label.switch", tag("input", type="checkbox", id="log"), "Logarithmic counts"),
            tag(
                "div.cards",
                (cards.card(i, feature, stats.records, classes) for i, feature in enumerate(features)),
            ),
        ]
    if features and rows:
        drawn = (
            "Every record."
            if len(rows) == stats.records
            else f"{len(rows):,} of {stats.records:,} records, drawn at random."
        )
        sections["Sample records"] = [tag("p.aside", drawn), sample_table(features, rows)]
    if schema and len(schema) <= _MOST_FEATURES:
        ours = schema_code(schema, {}) + "\n\ncolumns = tfr.read(path, schema)"
        snippets = {"With tfrcodec": ours, "With TensorFlow": tensorflow_code(schema, {})}
        sections["How to read it"] = [
            tag(
                "div.snippets",
                (
                    tag("div", tag("h3", name), tag("pre", code, tabindex=0))
                    for name, code in snippets.items()
                ),
            )
        ]
    return {heading: content for heading, content in sections.items() if content}


def _findings(stats: Stats, losses: int) -> list[Html]:
    items = []
    if losses:
        skipped = f"{plural(losses, 'damaged part')} had to be skipped. No figure here counts them."
        items.append(tag("li", tag("b", "Damage"), tag("div", skipped)))
    if not stats.records:
        items.append(tag("li", tag("b", "Empty"), tag("div", "There are no records.")))
    for title, found in findings(stats):
        chips = [
            tag("a.chip", tag("code", stats.features[index].name), " ", detail, href=f"#feature-{index}")
            for index, detail in found[:_MOST_NAMED]
        ]
        more = tag("span.aside", f"and {len(found) - len(chips):,} more") if len(found) > len(chips) else None
        items.append(tag("li", tag("b", title), tag("div", chips, more)))
    clean = "No feature is missing from any record, and there are no NaNs, infinities or empty lists."
    return [tag("ul.findings", items) if items else tag("p.clean", clean)]


def _document(title: str, tiles: list[Html], sections: dict[str, list[Any]], stats: Stats) -> str:
    style, script = (
        Html(resources.files(__package__).joinpath(f"page.{kind}").read_text("utf-8"))
        for kind in ("css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    anchors = {heading: heading.lower().replace(" ", "-") for heading in sections}
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", style),
    ]
    links = (tag("a", heading, href=f"#{anchor}") for heading, anchor in anchors.items())
    search = tag(
        "input",
        type="search",
        id="find",
        placeholder="Find a feature",
        aria_label="Find a feature",
        hidden="",
    )
    body = [
        tag("header.top", tag("p.aside", "TFRecord data set"), tag("h1", title), tag("dl.tiles", tiles)),
        tag("nav", tag("div", links), search if stats.features else None),
        tag(
            "main",
            (
                tag("section", tag("h2", heading), content, id=anchors[heading])
                for heading, content in sections.items()
            ),
        ),
        tag(
            "footer",
            f"The figures cover all {plural(stats.records, 'record')}. Made with tfrcodec {__version__}.",
        ),
        tag("script", script),
    ]
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', body), lang='en')}\n"
