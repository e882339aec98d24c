"""`import tfrcodec` beside `import numpy`."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.tables import Race, Runs, Table, number, spread

LIMIT = 2.5
NOTE = """The import statement alone, each time in a new interpreter, from bytecode as after an install.
`import tfrcodec` puts off work until a name is used, so we time the import of `read` and `write`, which
includes NumPy's."""
STATEMENTS = {"tfrcodec": "from tfrcodec import read, write", "numpy": "import numpy"}
_SCRIPT = """
import time
wall, cpu = time.perf_counter(), time.process_time()
{statement}
print([time.perf_counter() - wall, time.process_time() - cpu])
"""


def time_import(module: str, bytecode: Path) -> list[float]:
    script = _SCRIPT.format(statement=STATEMENTS[module])
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
    return json.loads(subprocess.check_output([sys.executable, "-c", script], env=variables))


def tables(bench: Bench) -> Iterator[Table]:
    race = Race("import", 1, {module: Runs() for module in STATEMENTS})
    for module in race.runs:
        time_import(module, bench.scratch)  # warms the page cache and the bytecode cache
    for _ in range(2 * bench.repeats):
        for module, runs in race.runs.items():
            runs.add(*time_import(module, bench.scratch), None)
    ratio = race.speedup("numpy", "tfrcodec")
    yield Table(
        "Import time",
        NOTE,
        ["module", "wall, ms", "CPU, ms"],
        [[module, spread(runs.wall, 1e3), spread(runs.cpu, 1e3)] for module, runs in race.runs.items()],
        f"at most {LIMIT} times NumPy's",
        f"{number(ratio)} times NumPy's",
        ratio <= LIMIT,
        [race],
    )
