"""Wall time, CPU time and peak memory of one call, taken inside a contender's process."""

import ctypes
import gc
import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

# Only Linux lets a process reset its own peak; elsewhere memory is not reported.
HAS_MEMORY = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
_baseline = 0


def _status_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def set_baseline() -> None:
    """Count memory from here on, after handing back what is free, which a run could reuse unseen."""
    global _baseline
    if HAS_MEMORY:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        _baseline = _status_bytes("VmRSS")


def measure(run: Callable[[], object]) -> tuple[float, float, int | None]:
    """Wall seconds, CPU seconds (threads and finished children included), peak bytes over the baseline."""
    if HAS_MEMORY:
        Path("/proc/self/clear_refs").write_text("5")
    cpu, wall = _cpu_seconds(), time.perf_counter()
    run()
    wall, cpu = time.perf_counter() - wall, _cpu_seconds() - cpu
    return wall, cpu, max(0, _status_bytes("VmHWM") - _baseline) if HAS_MEMORY else None
