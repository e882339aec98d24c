"""Measurements, and the tables that judge them against a target."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean, median
from typing import Any


@dataclass
class Runs:
    """One contender's runs in one race."""

    settings: dict[str, Any] = field(default_factory=dict)
    wall: list[float] = field(default_factory=list)  # seconds
    cpu: list[float] = field(default_factory=list)
    peak: list[int] = field(default_factory=list)  # bytes; empty where the system cannot tell

    def add(self, wall: float, cpu: float, peak: int | None) -> None:
        self.wall.append(round(wall, 7))
        self.cpu.append(round(cpu, 7))
        if peak is not None:
            self.peak.append(peak)


@dataclass
class Race:
    label: str
    count: int  # records, or calls, in one run
    runs: dict[str, Runs]

    def speedup(self, ours: str, peer: str) -> float:
        return median(self.runs[peer].wall) / median(self.runs[ours].wall)


@dataclass
class Table:
    title: str
    note: str  # what was measured and on which terms, in Markdown
    header: list[str]
    rows: list[list[str]]
    target: str
    result: str
    met: bool | None  # None where there is no target
    races: list[Race] = field(default_factory=list)  # every run, for results.json
    speedups: dict[str, float] = field(default_factory=dict)
    chart: str = ""  # to put the speed-ups in the chart: what to call the peer there

    def markdown(self) -> str:
        verdict = f"Target: {self.target}. **{self.status.capitalize()}**: " if self.met is not None else ""
        return "\n\n".join([self.note, f"{verdict}{self.result}.", grid(self.header, self.rows)])

    @property
    def status(self) -> str:
        return {True: "met", False: "missed", None: ""}[self.met]


def grid(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, padded so that it also reads well in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(samples: Sequence[float], factor: float) -> str:
    """The median times `factor`, and half the range as a share of it."""
    if not samples:
        return "n/a"
    middle = median(samples)
    if len(samples) == 1 or not middle:
        return number(middle * factor)
    return f"{number(middle * factor)} ±{(max(samples) - min(samples)) / 2 / middle:.0%}"


def megabytes(samples: Sequence[int]) -> str:
    if not samples:
        return "n/a"
    half_range = round((max(samples) - min(samples)) / 2e6)
    return f"{median(samples) / 1e6:.0f}" + (f" ±{half_range}" if half_range else "")


def describe(race: Race) -> str:
    """One line of progress."""
    times = (f"{name} {spread(runs.wall, 1e6 / race.count)}" for name, runs in race.runs.items())
    return f"  {race.label} (µs): {', '.join(times)}"


def speed_table(
    title: str,
    note: str,
    races: Sequence[Race],
    *,
    ours: str,
    peer: str,
    also: Sequence[str] = (),
    mean: float | None = None,
    worst: float | None = None,
    chart: str = "",
) -> Table:
    """Judge `ours` against `peer`: `mean` and `worst` are the least speed-ups that meet the target."""
    names = [ours, peer, *also]
    header = ["workload", "speed-up", *(f"{name}, µs" for name in names), "CPU, µs", "peak memory, MB"]
    speedups = {race.label: race.speedup(ours, peer) for race in races}
    rows = []
    for race in races:
        per_record, pair = 1e6 / race.count, [race.runs[ours], race.runs[peer]]
        rows.append(
            [
                race.label,
                f"{number(speedups[race.label])}x",
                *(spread(race.runs[name].wall, per_record) if name in race.runs else "n/a" for name in names),
                " / ".join(spread(runs.cpu, per_record) for runs in pair),
                " / ".join(megabytes(runs.peak) for runs in pair),
            ]
        )
    goals = [f"geometric mean at least {mean:g}x"] if mean else []
    goals += [f"no workload under {worst:g}x"] if worst else []
    if not races:
        return Table(title, note, header, rows, ", ".join(goals), "not measured", None)
    average, slowest = geometric_mean(speedups.values()), min(speedups, key=speedups.__getitem__)
    result = f"geometric mean {number(average)}x, worst {number(speedups[slowest])}x ({slowest})"
    met = average >= (mean or 0) and speedups[slowest] >= (worst or 0) if goals else None
    return Table(title, note, header, rows, ", ".join(goals), result, met, list(races), speedups, chart)
