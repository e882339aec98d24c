"""`tfrcodec count`."""

from __future__ import annotations

from tfrcodec.cli import common
from tfrcodec.reader import count


@common.subcommand("count", "tfrcodec count train.tfrecord", "tfrcodec count 'train-*.tfrecord.gz' --json")
@common.sources_argument
@common.json_option
@common.source_options()
def command(sources: tuple[str, ...], as_json: bool, reading: common.Reading) -> None:
    """Count the records, verifying every checksum."""
    with common.progress(reading.files(sources)) as files:
        records = count(files, **reading.keywords)
    if as_json:
        common.print_json({"records": records, "files": len(files)})
    else:
        print(records)
