"""`tfrcodec convert`."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import click

from tfrcodec import convert
from tfrcodec.cli import common
from tfrcodec.cli.options import names_option
from tfrcodec.cli.outputs import beside_outputs
from tfrcodec.convert.inputs import folder_entries, input_files, is_folder
from tfrcodec.convert.suffixes import SUFFIXES, format_of
from tfrcodec.errors import SchemaError, TFRecordError
from tfrcodec.example.specs import Raw, Schema, Spec, VarLen
from tfrcodec.storage import File, display_name
from tfrcodec.storage.names import is_side_file

_RECORDS = "tfrecord"
_OUTPUTS = [_RECORDS, "csv", "jsonl", "parquet", "npz"]
_OTHER_SUFFIXES = (".xlsx", ".xls", ".txt", ".npy", ".arrow", ".feather", ".h5", ".pkl", ".avro", ".zip")
_TYPES: dict[str, Spec] = {
    **{name: VarLen(name) for name in ("int64", "float32", "str", "bytes")},
    "float64": Raw("float64", ()),
}
_FLAGS = {
    "defaults": "--default",
    "shard_bytes": "--shard-size",
    "on_corrupt": "--skip-corrupt",
    "schema": "--schema or --type",
}


def _pairs(_context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, str] | None:
    if any("=" not in pair for pair in pairs):
        raise click.BadParameter(f"write it as {option.metavar}.")
    return dict(pair.split("=", 1) for pair in pairs) or None


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9]\d*)(?:[xX×]([1-9]\d*))?", text)):
        raise click.BadParameter("write it as HEIGHTxWIDTH, such as 224x224.")
    return int(match[1]), int(match[2] or match[1])


def _delimiter(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return "\t" if text in ("tab", "\\t") else text


@common.subcommand(
    "convert",
    "tfrcodec convert sales.csv sales.tfrecord --default units=0",
    "tfrcodec convert photos/ train.tfrecord --resize 224x224 --shards 8",
    "tfrcodec convert 'data_batch_*.bin' train.tfrecord --from cifar10",
    "tfrcodec convert train.tfrecord train.parquet",
    "tfrcodec convert train.tfrecord - --to jsonl",
    "tfrcodec convert 'part-*' all.tfrecord.gz --shard-size 200MB",
)
@common.sources_argument
@click.argument("target", metavar="DST")
@click.option(
    "--from", "source_format", type=click.Choice(list(SUFFIXES)), help="By default the suffix decides."
)
@click.option("--to", "target_format", type=click.Choice(_OUTPUTS), help="By default the suffix decides.")
@common.columns_option
@common.schema_option
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="NAME=TYPE",
    callback=_pairs,
    help="Store a column as int64, float32, str, bytes, or float64 (as 8 raw bytes).",
)
@click.option(
    "--default",
    "defaults",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_pairs,
    help="CSV: for empty cells.",
)
@names_option("--names", "CSV: the column names of a file with no header.")
@click.option("--header/--no-header", default=None, help="CSV: whether the first row holds names.")
@click.option("--delimiter", metavar="CHAR", callback=_delimiter, help="CSV: such as ';' or tab.")
@click.option("--decimal", type=click.Choice([".", ","]), help="CSV: the decimal mark.")
@click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="CSV: the lines above the header.")
@click.option(
    "--keep-total/--no-keep-total", default=None, help="CSV: whether a last row of totals is a record."
)
@click.option("--encoding", metavar="NAME", help="CSV and JSON Lines: such as cp1252, if not UTF-8.")
@click.option(
    "--keep-order/--no-keep-order", default=None, help="To JSON Lines: mark records whose keys are unsorted."
)
@click.option("--resize", metavar="HxW", callback=_size, help="Images: make them upright RGB of this size.")
@click.option(
    "--crop", is_flag=True, default=None, help="Images: resize by cutting to the centre, not stretching."
)
@names_option("--classes", "Images: the class folders, in label order.")
@click.option("--seed", type=click.IntRange(0), help="Images: the seed of their order (0).")
@click.option(
    "--skip-broken", is_flag=True, default=None, help="Images: pass over those that cannot be decoded."
)
@click.option("--labels", metavar="FILE", help="MNIST: the labels, if they are not named like the images.")
@common.output_options
@common.source_options()
@common.force_option
@common.json_option
def command(
    sources: tuple[str, ...],
    target: str,
    source_format: str | None,
    target_format: str | None,
    schema: Schema | None,
    types: dict[str, str] | None,
    writing: dict[str, Any],
    reading: common.Reading,
    force: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Convert to or from TFRecord, or reshard and recompress.

    CSV, JSON Lines, Parquet and NPZ go both ways. Image folders, CIFAR and MNIST go in.
    SRC and DST may be URLs, or - for a pipe.
    """
    is_guess = source_format is None
    source_format = source_format or _source_format(sources, reading)
    target_format = target_format or _target_format(target)
    if _RECORDS not in (source_format, target_format):
        raise click.UsageError(f"one side must be TFRecord, but this is {source_format} to {target_format}.")
    is_export = target_format != _RECORDS
    if types and is_export:
        raise click.UsageError("--type is for converting to TFRecord. Give --schema to say how to read it.")
    name = f"to_{target_format}" if is_export else f"from_{source_format}"
    function = getattr(convert, "copy_records" if source_format == target_format else name)
    on_corrupt = None if reading.on_corrupt == "raise" else reading.on_corrupt
    chosen |= {"schema": _with_types(schema, types), "split": reading.split, "on_corrupt": on_corrupt}
    keywords = {key: value for key, value in chosen.items() if value is not None} | writing
    accepted = {*inspect.signature(function).parameters, *(("split", "on_corrupt") if is_export else writing)}
    for key in keywords.keys() - accepted:
        flag = _FLAGS.get(key, "--" + key.replace("_", "-"))
        raise click.UsageError(f"{flag} does not apply to converting {source_format} to {target_format}.")
    keywords |= {"workers": reading.workers, "storage_options": reading.storage_options}

    with ExitStack() as stack:
        source: Any
        if source_format == "images":
            source, inputs = _only(sources), _image_at(target)
            keywords["advance"] = stack.enter_context(common.progress_bar(unit=" images"))
        else:
            inputs = _files(sources, source_format, reading)
            source = stack.enter_context(common.progress(inputs, 1 + (is_export and schema is None)))
            keywords.pop("split", None)
        output = _output(target, target_format, force, [*inputs, *filter(None, [chosen["labels"]])], reading)
        try:
            result = function(source, output, **keywords)
        except TFRecordError as error:
            error.cause = _in_shell_terms(error, is_export)
            if is_guess and "not a TFRecord file" in error.cause:
                error.cause = f"{error.cause.rstrip('.')}. If it is another format, name that with --from."
            raise
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            raise click.UsageError(f"{str(error).rstrip('.')}.") from None  # a keyword's value was refused
    with beside_outputs([target]):
        _report(result, target, as_json)


def _source_format(sources: Sequence[str], reading: common.Reading) -> str:
    formats = {format for source in sources for format in _suggested_formats(source, reading)}
    if "cifar10" in formats:
        raise click.UsageError(".bin could be anything. Give --from cifar10, cifar100 or tfrecord.")
    if len(formats) > 1:
        raise click.UsageError(
            f"the sources are of several formats ({', '.join(sorted(formats))}). Give --from."
        )
    return formats.pop()


def _suggested_formats(source: str, reading: common.Reading) -> set[str]:
    """Record files go by many names, so they are what is left when nothing suggests another format."""
    if source == common.STANDARD_STREAM or not is_folder(source, reading.storage_options):
        return {format_of(display_name(source)) or _RECORDS}
    entries = folder_entries(source, reading.storage_options)
    names = [name for name in entries if not is_side_file(name)]
    folders = [name for name in names if not isinstance(entries[name], File)]
    if reading.split or "dataset_info.json" in entries:
        return {_RECORDS}
    if any("=" in name for name in folders):
        return {"parquet"}
    if 2 * len(folders) >= len(names) > 0:
        return {"images"}
    return {format for name in names if (format := format_of(name))} or {_RECORDS}


def _target_format(target: str) -> str:
    name = display_name(target)
    found = format_of(name) or _RECORDS
    if found not in _OUTPUTS or name.lower().endswith(_OTHER_SUFFIXES):
        raise click.UsageError(f"{name} suggests a format that cannot be written. Choose one with --to.")
    return found


def _with_types(schema: Schema | None, types: dict[str, str] | None) -> Schema | None:
    for name in set((types or {}).values()) - _TYPES.keys():
        raise click.UsageError(f"--type takes one of {', '.join(_TYPES)}, not {name!r}.")
    return {**(schema or {}), **{name: _TYPES[kind] for name, kind in types.items()}} if types else schema


def _only(sources: Sequence[str]) -> str:
    if len(sources) > 1:
        raise click.UsageError("give one folder of images.")
    return sources[0]


def _image_at(target: str) -> list[Any]:
    """A target that is named like an image may be one of the inputs."""
    return [target] if format_of(target) == "images" else []


def _files(sources: Sequence[str], source_format: str, reading: common.Reading) -> list[File]:
    if source_format == _RECORDS or common.STANDARD_STREAM in sources:
        return reading.files(sources)
    return input_files(sources, source_format, reading.storage_options)


def _output(target: str, target_format: str, force: bool, inputs: list[Any], reading: common.Reading) -> Any:
    if target != common.STANDARD_STREAM:
        common.check_output(target, force, inputs, reading.storage_options)
        return target
    if sys.stdout.isatty() and target_format != "jsonl":  # the others may hold bytes that steer a terminal
        raise click.UsageError("this would write raw data to the terminal. Redirect it, or use --to jsonl.")
    return sys.stdout.buffer


def _in_shell_terms(error: TFRecordError, is_export: bool) -> str:
    """Spell the keywords that a message offers as this command's options."""
    keywords = (
        "columns|names|header|delimiter|decimal|skip_rows|keep_total|encoding|classes|skip_broken|labels"
    )
    cause = re.sub(
        rf'\b({keywords})=(?:True|(False)|(\d+)|"([^"]+)")?',
        lambda match: " ".join(
            filter(None, ["--" + "no-" * bool(match[2]) + match[1].replace("_", "-"), match[3] or match[4]])
        ),
        error.cause,
    )
    if (
        isinstance(error, SchemaError)
        and error.feature
        and not is_export
        and re.search("(?i)declare|as text", cause)
    ):
        cause += f" Here, declare it with --type NAME=TYPE, where TYPE is one of {', '.join(_TYPES)}."
    return cause


def _report(result: convert.Converted, target: str, as_json: bool) -> None:
    for note in result.notes:
        common.note(f"Note: {common.safe(note)}")
    if target == common.STANDARD_STREAM:
        return
    if as_json:
        common.print_json(result._asdict())
    else:
        classes = f" in {len(result.classes):,} classes" if result.classes else ""
        print(
            f"Wrote {common.plural(result.records, 'record')}{classes} to {common.safe(display_name(target))}"
        )
