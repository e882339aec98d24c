"""Keep results in benchmarks/results.json, and write the docs page and its chart from them."""

import datetime
import json
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from string import Template
from typing import Any

from benchmarks import suites
from benchmarks.tables import Table, grid
from benchmarks.workloads import WORKLOADS

_PACKAGES = ("tfrcodec", "numpy", "protobuf", "crc32c", "isal", "tensorflow", "tfrecord", "tfrecord-lite")
_PACKAGES += ("torch", "grain", "array-record", "pandas", "pyarrow", "pyspark", "s3fs")


def summary(tables: Sequence[Table]) -> str:
    rows = [[table.title, table.result, table.target, table.status] for table in tables]
    return grid(["measure", "result", "target", "status"], rows)


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    processor = models[0] if models else platform.processor() or platform.machine()
    versions = [
        f"{name} {found.version}" for name in _PACKAGES for found in metadata.distributions(name=name)
    ]
    return (
        f"{os.cpu_count()} cores of {processor}, {platform.system()}, "
        f"Python {platform.python_version()}, {', '.join(dict.fromkeys(versions))}"
    )


def publish(root: Path, suite: str, tables: Sequence[Table], *, scale: float, repeats: int) -> None:
    """Replace one suite's results, keep the others', and rewrite the page and the chart."""
    stored = root / "benchmarks" / "results.json"
    results = json.loads(stored.read_text("utf-8")) if stored.exists() else {}
    results[suite] = {
        "setup": f"{datetime.date.today()}, scale {scale:g}, {repeats} runs each, on {_machine()}",
        "tables": [asdict(table) for table in tables],
    }
    results = {name: results[name] for name in suites.names() if name in results}
    stored.write_text(json.dumps(results, default=str) + "\n", "utf-8")
    write_page(root / "docs", results)


def write_page(docs: Path, results: dict[str, Any]) -> None:
    from benchmarks.chart import draw

    tables = [Table(**table) for result in results.values() for table in result["tables"]]
    charted = [table for table in tables if table.chart]
    if charted:
        draw(charted, docs / "benchmarks.svg")
    setups: dict[str, list[str]] = {}
    for name, result in results.items():
        setups.setdefault(result["setup"], []).append(f"`{name}`")
    workloads = [[name, workload.about, f"{workload.records:,}"] for name, workload in WORKLOADS.items()]
    page = Template(Path(__file__).with_name("page.md").read_text("utf-8")).substitute(
        chart="![Speed-up over TensorFlow on each workload](benchmarks.svg)" if charted else "",
        summary=summary(tables),
        machines="\n\n".join(f"Measured {setup} ({', '.join(names)})." for setup, names in setups.items()),
        workloads=grid(["name", "a record", "records at scale 1"], workloads),
        tables="\n\n".join(f"## {table.title}\n\n{table.markdown()}" for table in tables),
    )
    (docs / "benchmarks.md").write_text(page, "utf-8")
