"""`tfrcodec split`."""

from __future__ import annotations

from typing import Any

import click

from tfrcodec.cli import common
from tfrcodec.cli.outputs import compression_options
from tfrcodec.reorder.splitting import check_fractions, check_paths, split
from tfrcodec.storage import display_name


@common.subcommand(
    "split",
    "tfrcodec split all.tfrecord train.tfrecord test.tfrecord --fractions 85/15",
    "tfrcodec split 'part-*' train.tfrecord valid.tfrecord test.tfrecord --fractions 80/10/10 --seed 7",
)
@click.argument("source", metavar="SRC")
@click.argument("destinations", metavar="DST...", nargs=-1, required=True)
@click.option(
    "--fractions", required=True, metavar="A/B", help="One share for each DST, such as 85/15 or 0.85/0.15."
)
@common.seed_option
@click.option("--in-order", is_flag=True, help="Cut the records as they come, as for a time series.")
@common.temp_dir_option
@compression_options
@common.force_option
@common.json_option
@common.source_options()
def command(
    source: str,
    destinations: tuple[str, ...],
    fractions: str,
    writing: dict[str, Any],
    force: bool,
    as_json: bool,
    reading: common.Reading,
    **options: Any,
) -> None:
    """Divide the records at random into parts of exact sizes."""
    try:
        shares = [
            float(share.strip().removesuffix("%"))
            for share in fractions.split("/" if "/" in fractions else ",")
        ]
    except ValueError:
        raise click.BadParameter(f"{fractions!r} is not like 85/15.", param_hint="--fractions") from None
    if len(shares) != len(destinations):
        raise click.UsageError(
            f"{common.plural(len(shares), 'fraction')} for {common.plural(len(destinations), 'output')}. "
            "Give one SRC (a pattern goes in quotes), then one DST for each fraction."
        )
    try:
        check_fractions(shares)
        check_paths(destinations, reading.storage_options)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    files = reading.files(source)
    for destination in destinations:
        common.check_output(destination, force, files, reading.storage_options)
    with common.progress(files, passes=2) as files:
        options.update(writing, **reading.keywords)
        counts = split(
            files, dict(zip(destinations, shares)), storage_options=reading.storage_options, **options
        )
    common.print_written({display_name(path): count for path, count in counts.items()}, as_json)
