"""The chart of the docs: a panel of speed-ups for each table that asks for one."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

from benchmarks.tables import Table

_AHEAD, _BEHIND, _INK = "#2a6fbb", "#c9502e", "#444444"
_STYLE = {"font.size": 10, "svg.hashsalt": "tfrcodec", "text.color": _INK}


def draw(tables: Sequence[Table], path: Path) -> None:
    labels = list(dict.fromkeys(label for table in tables for label in table.speedups))
    with matplotlib.rc_context(_STYLE):
        figure = Figure((1.2 + 3.9 * len(tables), 1.1 + 0.235 * len(labels)), layout="constrained")
        panels = figure.subplots(1, len(tables), sharey=True, squeeze=False)[0]
        for panel, table in zip(panels, tables):
            speedups = list(table.speedups.values())
            colours = [_AHEAD if speedup >= 1 else _BEHIND for speedup in speedups]
            bars = panel.barh([labels.index(label) for label in table.speedups], speedups, 0.7, color=colours)
            panel.bar_label(bars, fmt="%.1fx", padding=3, fontsize=9)
            panel.axvline(1, color=_INK, linewidth=0.9, linestyle="--")
            title = f"{table.title}: {geometric_mean(speedups):.1f}x (geometric mean)"
            panel.set_title(title, loc="left", fontsize=10, fontweight="bold")
            panel.set_xlim(0, max(1, *speedups) * 1.15)
            panel.set_xticks([1], [f"{table.chart} = 1x"], color=_INK, ha="left")
            panel.tick_params(length=0, labelcolor=_INK)
            panel.spines[:].set_visible(False)
        panels[0].set_yticks(range(len(labels)), labels)
        panels[0].set_ylim(len(labels) - 0.4, -0.6)
        figure.savefig(path, facecolor="white", metadata={"Date": None})
