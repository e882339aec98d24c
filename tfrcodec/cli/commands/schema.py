"""`tfrcodec schema`."""

from __future__ import annotations

import click

from tfrcodec.cli import common
from tfrcodec.schema_files import schema_to_json
from tfrcodec.summary.code import schema_code, tensorflow_code
from tfrcodec.summary.outline import outline


@common.subcommand(
    "schema",
    "tfrcodec schema train.tfrecord",
    "tfrcodec schema 'train-*' --sample 10000 --tensorflow",
    "tfrcodec schema train.tfrecord --json > schema.json",
)
@common.sources_argument
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Look only at the first N records.")
@click.option("--tensorflow", is_flag=True, help="Print a feature spec for tf.io.parse_example.")
@click.option("--json", "as_json", is_flag=True, help="Print a schema file, for --schema and load_schema.")
@common.source_options()
def command(
    sources: tuple[str, ...], sample: int | None, tensorflow: bool, as_json: bool, reading: common.Reading
) -> None:
    """Print the schema that fits every record, as code to paste."""
    if tensorflow and as_json:
        raise click.UsageError("give --tensorflow or --json, not both.")
    with common.progress(reading.files(sources)) as files:
        found = outline(files, sample, reading.on_corrupt, reading.workers)
    if as_json:
        common.print_json(schema_to_json(found.schema))
        if found.is_sample:
            common.note(found.origin)
    else:
        print(f"# {found.origin}")
        print((tensorflow_code if tensorflow else schema_code)(found.schema, found.remarks))
