"""`tfrcodec diff`."""

from __future__ import annotations

from typing import Any

import click

from tfrcodec.cli import common
from tfrcodec.cli.options import names_option
from tfrcodec.summary.contrast import contrast
from tfrcodec.summary.differences import Diff, diff
from tfrcodec.summary.records import as_json

_PAYLOAD = "(payload)"


@common.subcommand(
    "diff", "tfrcodec diff old.tfrecord new.tfrecord.gz", "tfrcodec diff 'v1/*' 'v2/*' --ignore created_at"
)
@click.argument("a")
@click.argument("b")
@click.option(
    "-n", "limit", type=click.IntRange(0), default=5, show_default=True, metavar="N", help="Records to show."
)
@names_option("--ignore", "Features that may differ.")
@common.json_option
@common.source_options()
def command(
    a: str, b: str, limit: int, ignore: list[str] | None, as_json: bool, reading: common.Reading
) -> None:
    """Compare two sources by content, record by record.

    Key order, compression and sharding do not count. The exit status is 1 if they differ.
    """
    if a == b == common.STANDARD_STREAM:
        raise click.UsageError("only one side can be standard input.")
    first, second = reading.files(a), reading.files(b)
    with common.progress([*first, *second]) as files:
        found = diff(
            files[: len(first)], files[len(first) :], limit=limit, ignore=ignore or (), **reading.keywords
        )
    if as_json:
        common.print_json(_plain(found))
    else:
        _print(found)
    if not found.equal:
        raise click.exceptions.Exit(common.BAD_DATA)


def _print(found: Diff) -> None:
    for difference in found.first:
        moved = [
            f"record {record} of {path}"
            for path, record, _ in difference.places
            if record != difference.index
        ]
        print(common.safe(f"record {difference.index}" + (f" ({'; '.join(moved)})" if moved else "")))
        rows = []
        for name, values in difference.features.items():
            where, a, b = contrast(*values)
            rows += [((_PAYLOAD if name is None else name) + where, "A", a), ("", "B", b)]
        common.print_table(rows, indent="  ")
        print()
    compared = common.plural(min(found.records), "record")
    if found.equal:
        print(f"Equal: {compared}.")
    if found.differing:
        leaders = found.features.most_common(10)
        names = [f"{_PAYLOAD if name is None else name} ({count:,})" for name, count in leaders]
        rest = f" and {len(found.features) - len(leaders):,} more" * (len(found.features) > len(leaders))
        verb = "differs" if found.differing == 1 else "differ"
        print(common.safe(f"{found.differing:,} of {compared} {verb}, in {', '.join(names)}{rest}."))
    if found.records[0] != found.records[1]:
        same = " The records that both have are equal." * (not found.differing and min(found.records) > 0)
        print(f"A has {common.plural(found.records[0], 'record')} and B has {found.records[1]:,}.{same}")


def _plain(found: Diff) -> dict[str, Any]:
    return {
        "equal": found.equal,
        "records": found.records,
        "differing": found.differing,
        "features": [{"feature": name, "records": count} for name, count in found.features.most_common()],
        "first": [
            {"record": difference.index, "feature": name, "a": as_json(a), "b": as_json(b)}
            for difference in found.first
            for name, (a, b) in difference.features.items()
        ],
    }
