"""What is inside a source: statistics, differences, and a page that explains it."""

from tfrcodec.summary.differences import Diff, diff
from tfrcodec.summary.page import report
from tfrcodec.summary.statistics import Stats, stats

__all__ = ["Diff", "Stats", "diff", "report", "stats"]
