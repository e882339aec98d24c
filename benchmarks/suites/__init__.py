"""The suites. Every module here is one, and has `tables(bench)`; see benchmarks/README.md."""

import importlib
import pkgutil
from collections.abc import Iterator

from benchmarks.harness import Bench
from benchmarks.tables import Table

_FIRST = ("read", "write", "rows", "examples", "records", "small", "memory", "startup")


def names() -> list[str]:
    """All suites in the order of the report: the codec's own, then the others by name."""
    found = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")
    return sorted(found, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))


def run(name: str, bench: Bench) -> Iterator[Table]:
    """A suite's tables, without those that the choice of workloads left empty."""
    return (table for table in importlib.import_module(f"{__name__}.{name}").tables(bench) if table.rows)
