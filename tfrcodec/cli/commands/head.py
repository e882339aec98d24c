"""`tfrcodec head`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import click

from tfrcodec.cli import common
from tfrcodec.decoding import known_schema
from tfrcodec.errors import suggest_names
from tfrcodec.example.columns import Row
from tfrcodec.example.specs import Schema
from tfrcodec.framing.block import Block
from tfrcodec.framing.pacing import Pacing
from tfrcodec.stream import read_blocks
from tfrcodec.summary.records import WIDTH, as_json, describe, describe_type, each_record


@common.subcommand(
    "head",
    "tfrcodec head train.tfrecord",
    "tfrcodec head train.tfrecord --skip 1041 -n 1 --columns tokens --full",
    "tfrcodec head train.tfrecord -n 100 --json | jq .label",
)
@common.sources_argument
@click.option(
    "-n", "count", type=click.IntRange(0), default=5, show_default=True, metavar="N", help="How many."
)
@click.option("--skip", type=click.IntRange(0), default=0, metavar="N", help="Start after this many records.")
@click.option("--full", is_flag=True, help="Shorten no list and no text.")
@common.columns_option
@common.schema_option
@click.option("--json", "as_lines", is_flag=True, help="Print whole records, as JSON Lines.")
@common.source_options(workers=False)
def command(
    sources: tuple[str, ...],
    count: int,
    skip: int,
    full: bool,
    columns: list[str] | None,
    schema: Schema | None,
    as_lines: bool,
    reading: common.Reading,
) -> None:
    """Show the first records. Images and tensors are shown as what they are."""
    files = reading.files(sources)
    schema = known_schema(files, schema)
    shown, unseen, last = 0, set(columns or ()), None
    for last in _window(read_blocks(files, reading.on_corrupt, Pacing(most_bytes=2**19)), skip, count):
        for index, record in enumerate(each_record(last, schema, columns)):
            if isinstance(record, dict):
                unseen -= record.keys()
            if as_lines:
                common.print_json(as_json(record), indent=None)
            else:
                path, number, _ = last.locate(index)
                print("\n" * bool(shown) + f"record {number}" + f" of {common.safe(path)}" * (len(files) > 1))
                _print_record(record, math.inf if full else WIDTH)
            shown += 1
    if last is None and count:
        common.note(f"There are no records{f' after the first {skip:,}' if skip else ''}.")
    if last and unseen:
        known = [key for record in each_record(last) if isinstance(record, dict) for key in record]
        for name in sorted(unseen):
            common.note(common.safe(f"None of these records has {name!r}. {suggest_names(name, known)}"))


def _window(blocks: Iterable[Block], skip: int, count: int) -> Iterator[Block]:
    """Yield `count` records after the first `skip`, and read no block beyond them."""
    for block in blocks if count else ():
        if skip < len(block):
            yield block.slice(skip, skip + count)
            count -= len(block) - skip
            if count <= 0:
                return
        skip = max(0, skip - len(block))


def _print_record(record: Row | bytes, width: float) -> None:
    if isinstance(record, bytes):
        print(f"  not an Example: {describe(record, width)}")
    elif not record:
        print("  no features")
    else:
        rows = [
            (name, describe_type(value), describe(value, width)) for name, value in sorted(record.items())
        ]
        common.print_table(rows, indent="  ")
