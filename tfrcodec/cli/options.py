"""The arguments and options that commands share."""

from __future__ import annotations

import csv
import functools
import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tfrcodec.example.specs import Schema
    from tfrcodec.storage import File
    from tfrcodec.stream import OnCorrupt

Callback = Callable[..., Any]

STANDARD_STREAM = "-"
OTHER_INPUTS = "tfrcodec.inputs"  # in click's context: the files that options name


def subcommand(name: str, *examples: str) -> Callable[[Callback], click.Command]:
    """Like `click.command`, with `examples` (whole command lines) at the end of the help."""
    # \b keeps click from wrapping the lines.
    return click.command(name, epilog="\n".join(["\b", "Examples:", *(f"  {line}" for line in examples)]))


def add_options(options: Sequence[Callable[[Callback], Callback]], callback: Callback) -> Callback:
    for option in reversed(options):
        callback = option(callback)
    return callback


@dataclass(frozen=True)
class Reading:
    """How to read a command's sources. The fields are the readers' keywords of the same names."""

    split: str | None = None
    storage_options: dict[str, Any] | None = None
    workers: int | None = None
    on_corrupt: OnCorrupt = "raise"

    def files(self, sources: str | Sequence[str], **options: Any) -> list[File]:
        """Return the files that the arguments name; `-` is standard input. `options` go to `resolve`."""
        from tfrcodec.storage import resolve

        names = [sources] if isinstance(sources, str) else sources
        if STANDARD_STREAM in names and sys.stdin.isatty():
            raise click.UsageError("- stands for standard input, but nothing is piped in.")
        opened: list[Any] = [sys.stdin.buffer if name == STANDARD_STREAM else name for name in names]
        return resolve(opened, self.split, self.storage_options, **options)

    @property
    def keywords(self) -> dict[str, Any]:
        """What a function for whole-source work needs beside `files`."""
        return {"on_corrupt": self.on_corrupt, "workers": self.workers}


def source_options(*, skip_corrupt: bool = True, workers: bool = True) -> Callable[[Callback], Callback]:
    """Add the options for reading. The command gets them as one `reading: Reading`."""

    def decorate(callback: Callback) -> Callback:
        @functools.wraps(callback)
        def bundled(**given: Any) -> Any:
            on_corrupt: OnCorrupt = "skip" if given.pop("skip_corrupt", False) else "raise"
            reading = Reading(
                given.pop("split"), given.pop("storage_option"), given.pop("workers", None), on_corrupt
            )
            return callback(reading=reading, **given)

        options = [_SPLIT, _STORAGE_OPTION, *[_WORKERS] * workers, *[_SKIP_CORRUPT] * skip_corrupt]
        return add_options(options, bundled)

    return decorate


def _storage_options(_context: click.Context, _option: click.Parameter, pairs: Sequence[str]) -> Any:
    options: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not key:
            raise click.BadParameter("write it as KEY=VALUE.")  # not echoed: it may be a secret
        options[key] = text
        if text.lower() in ("true", "false"):
            options[key] = text.lower() == "true"
        elif text.startswith(("{", "[")):
            try:
                options[key] = json.loads(text)
            except ValueError as error:
                raise click.BadParameter(f"the value of {key} is not valid JSON: {error}.") from None
    return options or None


def _schema(context: click.Context, _option: click.Parameter, path: str | None) -> Schema | None:
    if path is None:
        return None
    from tfrcodec.schema_files import load_schema

    context.meta[OTHER_INPUTS] = [path]
    return load_schema(path)


def names_option(flag: str, help: str) -> Callable[[Callback], Callback]:
    """An option that takes feature names, with commas or repeated. The command gets a list, or None."""

    def names(_context: click.Context, _option: click.Parameter, lists: Sequence[str]) -> list[str] | None:
        # Read as CSV, so that a name with a comma can be given in double quotes.
        return [name for row in csv.reader(lists, skipinitialspace=True) for name in row] or None

    return click.option(flag, multiple=True, metavar="A,B", callback=names, help=help)


class ByteSize(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A number of bytes, such as 200MB or 1.5GiB."""

    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(value).lower())
        size = match and float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
        if not size or size < 1:
            self.fail(f"{value!r} is not a size such as 200MB or 1GiB.", param, ctx)
        return int(size)


_SPLIT = click.option("--split", metavar="NAME", help="The split to read from a TFDS folder.")
_STORAGE_OPTION = click.option(
    "--storage-option",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_storage_options,
    help="An fsspec option for URLs, such as anon=true. Repeat it for several.",
)
_WORKERS = click.option("--workers", type=click.IntRange(1, 256), metavar="N", help="The number of threads.")
_SKIP_CORRUPT = click.option(
    "--skip-corrupt", is_flag=True, help="Pass over damaged records, and report each loss on standard error."
)

sources_argument = click.argument("sources", metavar="SRC...", nargs=-1, required=True)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for another program to read.")
force_option = click.option("-f", "--force", is_flag=True, help="Replace an output that exists.")
schema_option = click.option(
    "--schema",
    type=click.Path(exists=True, dir_okay=False),
    callback=_schema,
    help="A schema file, as `tfrcodec schema --json` prints it.",
)
columns_option = names_option("--columns", "Only these features.")
seed_option = click.option(
    "--seed",
    type=click.IntRange(0),
    metavar="N",
    default=0,
    show_default=True,
    help="The same seed gives the same result.",
)
temp_dir_option = click.option(
    "--temp-dir",
    type=click.Path(exists=True, file_okay=False),
    help="Where records wait on disk. By default that is beside the output.",
)
