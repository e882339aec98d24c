"""The `tfrcodec` command."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from tfrcodec import __version__
from tfrcodec.cli import commands
from tfrcodec.cli.exits import run_guarded


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        names = self.list_commands(ctx)
        if cmd_name in names:
            return importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        if ctx.resilient_parsing:
            return None
        raise click.UsageError(f"there is no command {cmd_name!r}. The commands are {', '.join(names)}.", ctx)


@click.group(
    "tfrcodec",
    _Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`tfrcodec COMMAND --help` shows examples. The exit status is 0 for success, "
    "1 for bad data or a difference, and 2 for bad usage.",
)
@click.version_option(__version__, message="tfrcodec %(version)s")
def _tfrcodec() -> None:
    """Look inside, convert, shuffle, check and repair TFRecord files.

    A source is a file, a folder, a quoted pattern, NAME@10 for ten shards, a URL, or - for standard input.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line, and exit with its status."""

    def run() -> None:
        with _tfrcodec.make_context(
            "tfrcodec", list(sys.argv[1:] if arguments is None else arguments)
        ) as context:
            _tfrcodec.invoke(context)

    sys.exit(run_guarded(run))
