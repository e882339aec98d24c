"""The options for writing records, and the checks that come before any output."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

from tfrcodec.cli.options import OTHER_INPUTS, STANDARD_STREAM, ByteSize, Callback, add_options
from tfrcodec.cli.terminal import print_json, safe
from tfrcodec.wording import plural

if TYPE_CHECKING:
    from tfrcodec.storage import File, StorageOptions

_COMPRESSION_OPTIONS = [
    click.option(
        "--compression",
        type=click.Choice(["none", "gzip", "zlib"], case_sensitive=False),
        help="How to compress the records. By default the suffix decides: .gz or .zlib.",
    ),
    click.option("--fast-deflate", is_flag=True, help="Compress faster, to other bytes than TensorFlow's."),
]
_SHARD_OPTIONS = [
    click.option("--shards", type=click.IntRange(1, 99_999), metavar="N", help="Write this many files."),
    click.option("--shard-size", type=ByteSize(), help="Start a new file at about this size, such as 200MB."),
]


def output_options(callback: Callback) -> Callback:
    """Add the options for writing records.

    The command gets one `writing: dict`, which holds the keywords of `write_blocks` that the user set.
    """
    return add_options(_SHARD_OPTIONS, compression_options(callback))


def compression_options(callback: Callback) -> Callback:
    """Like `output_options`, for a command that writes no shards."""

    @functools.wraps(callback)
    def bundled(
        compression: str | None, fast_deflate: bool, shards: int = 0, shard_size: int = 0, **given: Any
    ) -> Any:
        if shards and shard_size:
            raise click.UsageError("give --shards or --shard-size, not both.")
        chosen = {"shards": shards, "shard_bytes": shard_size, "fast_deflate": fast_deflate}
        writing: dict[str, Any] = {name: value for name, value in chosen.items() if value}
        if compression:
            writing["compression"] = None if compression == "none" else compression
        return callback(writing=writing, **given)

    return add_options(_COMPRESSION_OPTIONS, bundled)


def print_written(counts: Mapping[str, int], as_json: bool) -> None:
    """Print how many records went to each output."""
    if as_json:
        with beside_outputs(counts):
            return print_json({"records": sum(counts.values()), "outputs": counts})
    for name, count in counts.items():
        announce(f"Wrote {plural(count, 'record')} to {name}", counts)


def announce(message: str, outputs: Iterable[str]) -> None:
    with beside_outputs(outputs):
        print(safe(message))


def beside_outputs(outputs: Iterable[str]) -> AbstractContextManager[Any]:
    """Send what is printed to standard error, if it would land in an output such as /dev/stdout."""
    for name in outputs:
        with suppress(OSError, ValueError):
            if os.path.samestat(os.stat(name), os.fstat(sys.stdout.fileno())):
                return redirect_stdout(sys.stderr)
    return nullcontext()


def check_output(
    path: str, force: bool, inputs: Iterable[File | str] = (), storage_options: StorageOptions | None = None
) -> None:
    """Refuse an output that would replace one of `inputs`, or, without `force`, anything at all."""
    from tfrcodec.storage import display_name, existing_outputs

    if path in (STANDARD_STREAM, ""):
        raise click.UsageError("the output needs a file name.")
    if os.path.isdir(path):
        raise click.UsageError(f"{display_name(path)} is a folder. Give the output a file name.")
    existing = existing_outputs(path, storage_options)
    if not existing:
        return
    inputs = [*inputs, *click.get_current_context().meta.get(OTHER_INPUTS, ())]
    named = (existing_outputs(file, storage_options) if isinstance(file, str) else [file] for file in inputs)
    read = {file.identity() for files in named for file in files}
    for file in existing:
        if file.identity() in read:
            raise click.UsageError(
                f"the output would replace {file.name}, which is an input. Choose another name."
            )
    if not force:
        raise click.UsageError(f"{existing[0].name} exists. Add --force to replace it.")
