"""TFRecord files in Spark 4, through its Python data source interface: no JAR and no TensorFlow."""

from __future__ import annotations

import os
from typing import Any

from tfrcodec.extras import require
from tfrcodec.spark.options import FORMAT, Options
from tfrcodec.spark.staging import Output

__all__ = ["register", "save"]

_REFUSING_MODES = ("error", "errorifexists", "default")


def register(session: Any) -> None:
    """Make `session.read.format("tfrcodec")` and `frame.write.format("tfrcodec")` work."""
    require("pyspark", "spark")
    require("pyarrow", "spark")
    from tfrcodec.spark.source import TFRecordSource

    # Spark plans a read in a process that has no session, so the class takes the count along.
    context = getattr(session, "sparkContext", None)  # Spark Connect has none
    cores = context.defaultParallelism if context else 1
    session.dataSource.register(type("TFRecordSource", (TFRecordSource,), {"cores": cores}))


def save(frame: Any, path: str | os.PathLike[str], mode: str = "error", **options: Any) -> None:
    """Write `frame` to the folder `path` in any of Spark's four save modes.

    Spark itself lets a Python data source only append or overwrite. "error" raises
    `FileExistsError`, and "ignore" does nothing, if `path` holds records already.
    """
    mode, output = mode.lower(), Output.of(Options.parse({**options, "path": os.fspath(path)}))
    if mode in (*_REFUSING_MODES, "ignore"):
        if output.has_records():
            if mode == "ignore":
                return
            raise FileExistsError(f'{output.name} already exists. Pass mode="overwrite" or mode="append".')
        mode = "append"
    # The folder that was checked. Spark would start a relative path from where its JVM was launched.
    frame.write.format(FORMAT).mode(mode).options(**options).save(output.url)
