"""`python -m benchmarks`."""

import sys
import time
import traceback
from pathlib import Path

import click

from benchmarks import publish, suites
from benchmarks.harness import Bench
from benchmarks.workloads import WORKLOADS

ROOT = Path(__file__).parent.parent


@click.command(context_settings={"show_default": True})
@click.option(
    "--suite", "chosen_suites", multiple=True, type=click.Choice(suites.names()), help="Repeatable."
)
@click.option("--workload", "chosen", multiple=True, type=click.Choice(list(WORKLOADS)), help="Repeatable.")
@click.option("--scale", default=1.0, type=click.FloatRange(0, min_open=True), help="Multiplies data sizes.")
@click.option("--repeats", default=5, type=click.IntRange(1), help="Timed runs of each contender.")
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TFRecord file of your own, in place of the workloads. Default suites: read and write.",
)
@click.option(
    "--cache",
    default=ROOT / "build" / "bench",
    type=click.Path(file_okay=False, path_type=Path),
    show_default="build/bench",
    help="Where workloads are kept and writers write.",
)
@click.option("--publish", "publishing", is_flag=True, help="Put the results in the docs.")
def main(
    chosen_suites: tuple[str, ...],
    chosen: tuple[str, ...],
    scale: float,
    repeats: int,
    file: Path | None,
    cache: Path,
    publishing: bool,
) -> None:
    """Measure tfrcodec beside its peers: every suite on every workload, unless some are chosen.

    Exits with 1 if a suite fails or contenders disagree. A missed target is only reported.
    """
    if publishing and (chosen or file):
        raise click.UsageError("--publish replaces whole tables, so it cannot go with --workload or --file.")
    if chosen and file:
        raise click.UsageError("--file takes the place of the workloads, so it cannot go with --workload.")
    if file:
        from benchmarks import own_file

        try:
            own_file.check(file)
        except ValueError as error:
            raise click.ClickException(str(error)) from None
        chosen_suites = chosen_suites or ("read", "write")
    measured, failed = [], []
    with Bench(cache, scale=scale, repeats=repeats, chosen=chosen, file=file) as bench:
        for name in chosen_suites or suites.names():
            click.echo(f"{name}:", err=True)
            started = time.monotonic()
            try:
                tables = list(suites.run(name, bench))
            except Exception:  # minutes of other suites' results should survive it
                traceback.print_exc()
                failed.append(name)
                continue
            click.echo(f"  took {time.monotonic() - started:.0f} s", err=True)
            for table in tables:
                click.echo(f"\n## {table.title}\n\n{table.markdown()}\n")
            measured += tables
            if publishing and tables:
                publish.publish(ROOT, name, tables, scale=scale, repeats=repeats)
    click.echo(publish.summary(measured) if measured else "Nothing was measured.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
