"""`tfrcodec shuffle`."""

from __future__ import annotations

from typing import Any

import click

from tfrcodec.cli import common
from tfrcodec.reorder.shuffling import MEMORY, shuffle
from tfrcodec.storage import display_name


@common.subcommand(
    "shuffle",
    "tfrcodec shuffle sorted.tfrecord train.tfrecord",
    "tfrcodec shuffle 'raw/part-*' train.tfrecord --shards 64 --seed 7",
)
@common.sources_argument
@click.argument("destination", metavar="DST")
@common.seed_option
@click.option(
    "--memory", type=common.ByteSize(), default=MEMORY, help="Memory for records; 64MiB by default."
)
@common.temp_dir_option
@common.output_options
@common.force_option
@common.json_option
@common.source_options()
def command(
    sources: tuple[str, ...],
    destination: str,
    writing: dict[str, Any],
    force: bool,
    as_json: bool,
    reading: common.Reading,
    **options: Any,
) -> None:
    """Shuffle all records exactly, even more than fit in memory."""
    files = reading.files(sources)
    common.check_output(destination, force, files, reading.storage_options)
    with (
        common.progress(files, label="reading") as files,
        common.progress_bar(None, " records", "writing") as advance,
    ):
        options.update(writing, **reading.keywords)
        records = shuffle(
            files, destination, progress=advance, storage_options=reading.storage_options, **options
        )
    common.print_written({display_name(destination): records}, as_json)
