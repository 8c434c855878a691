"""Pages that work offline: a run's report, and a study's results in the same look."""

from typing import TYPE_CHECKING

from jc_envs._util.lazy import lazy_names

if TYPE_CHECKING:
    from .overview import tabulate_runs
    from .page import Cell, Plot, Section, Table, write_page
    from .plots import Point, interval_plot, line_plot
    from .publishing import publish as publish
    from .run_page import write_report
else:
    __getattr__ = lazy_names(
        __name__,
        {"tabulate_runs": ".overview", "publish": ".publishing", "write_report": ".run_page"}
        | dict.fromkeys(["Cell", "Plot", "Section", "Table", "write_page"], ".page")
        | dict.fromkeys(["Point", "interval_plot", "line_plot"], ".plots"),
    )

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
