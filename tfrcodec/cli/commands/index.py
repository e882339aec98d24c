"""`tfrcodec index`."""

from __future__ import annotations

from typing import Any

import click

from tfrcodec.cli import common
from tfrcodec.dataset.saved_index import SUFFIX, refuse_compressed, write_index
from tfrcodec.storage import atomic_file, display_name


@common.subcommand("index", "tfrcodec index 'train-*.tfrecord'", "tfrcodec index train.tfrecord -o train.idx")
@common.sources_argument
@click.option(
    "-o", "--output", metavar="FILE", help=f"Where to put one file's index, in place of SRC{SUFFIX}."
)
@common.force_option
@common.json_option
@common.source_options(skip_corrupt=False, workers=False)
def command(
    sources: tuple[str, ...], output: str | None, force: bool, as_json: bool, reading: common.Reading
) -> None:
    """Save a DALI-format index beside each file.

    Dataset needs none, but with one it opens a URL, or a file of large records, without a scan.
    """
    files = reading.files(sources)
    if any(file.is_stream for file in files):
        raise click.UsageError("an index belongs to a file, and this is a pipe. Save it to a file first.")
    if output and len(files) > 1:
        raise click.UsageError(f"--output names the index of one file, and there are {len(files):,}.")
    targets = [output or file.beside(file.base_name + SUFFIX) for file in files]
    for file, target in zip(files, targets):
        common.check_output(target, force, [file], reading.storage_options)
        refuse_compressed(file)
    written: list[dict[str, Any]] = []
    with common.progress(files) as files:
        for file, target in zip(files, targets):
            with atomic_file(target, reading.storage_options) as index:
                records = write_index(file, index)
            written.append({"file": file.name, "index": display_name(target), "records": records})
    if as_json:
        common.print_json({"indexes": written})
    else:
        for entry in written:
            print(f"{common.safe(entry['index'])}: {common.plural(entry['records'], 'record')}")
