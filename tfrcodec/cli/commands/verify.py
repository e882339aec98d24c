"""`tfrcodec verify`."""

from __future__ import annotations

import click

from tfrcodec.cli import common
from tfrcodec.damage import DamageReport, verify
from tfrcodec.damage.checking import missing_shard


def print_report(report: DamageReport, as_json: bool) -> None:
    if as_json:
        common.print_json(report.to_dict())
        return
    for loss in report.losses:
        print(common.safe(loss))
    print(report.summary())


@common.subcommand("verify", "tfrcodec verify train.tfrecord", "tfrcodec verify data/ --decode --json")
@common.sources_argument
@click.option(
    "--decode", is_flag=True, help="Also check that each payload is an Example or a SequenceExample."
)
@common.json_option
@common.source_options(skip_corrupt=False)
def command(sources: tuple[str, ...], decode: bool, as_json: bool, reading: common.Reading) -> None:
    """List every damaged range and missing shard. Exit with 1 if there is any."""
    missing: list[str] = []
    with common.progress(reading.files(sources, on_missing=missing.append)) as files:
        report = verify(files, decode=decode, workers=reading.workers)
    report.losses[:0] = map(missing_shard, missing)
    print_report(report, as_json)
    if not report.ok:
        raise click.exceptions.Exit(common.BAD_DATA)
