"""`tfrcodec report`."""

from __future__ import annotations

from typing import Any

import click

from tfrcodec.cli import common
from tfrcodec.cli.outputs import announce
from tfrcodec.storage import display_name
from tfrcodec.summary.page import SAMPLES, report


@common.subcommand(
    "report",
    "tfrcodec report train.tfrecord -o train.html",
    "tfrcodec report 'train-*' -o train.html --schema schema.json --title 'Training set, March'",
)
@common.sources_argument
@click.option("-o", "--output", required=True, metavar="FILE.html", help="Where the page goes.")
@click.option("--title", help="The page's heading. By default it is the source's name.")
@click.option(
    "--samples",
    type=click.IntRange(0, 1000),
    default=SAMPLES,
    show_default=True,
    metavar="N",
    help="Records to show.",
)
@common.seed_option
@common.columns_option
@common.schema_option
@common.force_option
@common.source_options()
def command(
    sources: tuple[str, ...], output: str, force: bool, reading: common.Reading, **options: Any
) -> None:
    """Write one HTML page that explains the data set.

    It has the schema, histograms, missing values, sample records and thumbnails, and loads nothing else.
    """
    files = reading.files(sources)
    common.check_output(output, force, files, reading.storage_options)
    with common.progress(files) as files:
        found = report(files, output, storage_options=reading.storage_options, **options, **reading.keywords)
    announce(f"Described {common.plural(found.records, 'record')} in {display_name(output)}", [output])
