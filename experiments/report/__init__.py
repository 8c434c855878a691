"""Pages that work offline: a run's report, and a study's results in the same look."""

from .overview import tabulate_runs
from .page import Cell, Plot, Section, Table, write_page
from .plots import Point, interval_plot, line_plot
from .run_page import write_report

__all__ = [
    "Cell",
    "Plot",
    "Point",
    "Section",
    "Table",
    "interval_plot",
    "line_plot",
    "tabulate_runs",
    "write_page",
    "write_report",
]
