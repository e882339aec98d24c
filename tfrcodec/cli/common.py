"""Everything that a command is built from."""

from tfrcodec.cli.exits import BAD_DATA
from tfrcodec.cli.options import (
    STANDARD_STREAM,
    ByteSize,
    Reading,
    columns_option,
    force_option,
    json_option,
    schema_option,
    seed_option,
    source_options,
    sources_argument,
    subcommand,
    temp_dir_option,
)
from tfrcodec.cli.outputs import check_output, output_options, print_written
from tfrcodec.cli.terminal import note, print_json, print_table, progress, progress_bar, safe
from tfrcodec.wording import plural

__all__ = [
    "BAD_DATA",
    "STANDARD_STREAM",
    "ByteSize",
    "Reading",
    "check_output",
    "columns_option",
    "force_option",
    "json_option",
    "note",
    "output_options",
    "plural",
    "print_json",
    "print_table",
    "print_written",
    "progress",
    "progress_bar",
    "safe",
    "schema_option",
    "seed_option",
    "source_options",
    "sources_argument",
    "subcommand",
    "temp_dir_option",
]
