"""`tfrcodec repair`."""

from __future__ import annotations

from typing import Any

import click

from tfrcodec.cli import common
from tfrcodec.cli.commands.verify import print_report
from tfrcodec.damage import repair
from tfrcodec.damage.checking import missing_shard
from tfrcodec.storage import display_name


@common.subcommand(
    "repair", "tfrcodec repair broken.tfrecord saved.tfrecord", "tfrcodec repair data/ saved/train --shards 8"
)
@common.sources_argument
@click.argument("destination", metavar="DST")
@click.option(
    "--keep-ambiguous", is_flag=True, help="Also save records that may be the content of a damaged record."
)
@common.force_option
@common.json_option
@common.output_options
@common.source_options(skip_corrupt=False)
def command(
    sources: tuple[str, ...],
    destination: str,
    keep_ambiguous: bool,
    force: bool,
    as_json: bool,
    writing: dict[str, Any],
    reading: common.Reading,
) -> None:
    """Save every intact record, and list what was lost. Exit with 1 if damage left none."""
    if destination == common.STANDARD_STREAM:
        raise click.UsageError("give DST a file name: standard output takes the report.")
    missing: list[str] = []
    found = reading.files(sources, on_missing=missing.append)
    common.check_output(destination, force, found, reading.storage_options)
    with common.progress(found) as files:
        report = repair(
            files,
            destination,
            keep_ambiguous=keep_ambiguous,
            storage_options=reading.storage_options,
            workers=reading.workers,
            **writing,
        )
    report.losses[:0] = map(missing_shard, missing)
    print_report(report, as_json)
    common.note(
        f"Saved {common.plural(report.records, 'record')} in {common.safe(display_name(destination))}."
    )
    if any(loss.kind == "ambiguous" for loss in report.losses):
        common.note("If no payload holds framed records, add --keep-ambiguous to save those ranges too.")
    if not report.ok and not report.records:
        raise click.exceptions.Exit(common.BAD_DATA)
