"""Results as sections, and sections as pages, Markdown, LaTeX and CSV."""

from typing import TYPE_CHECKING

from jc_envs._util.lazy import lazy_names

if TYPE_CHECKING:
    from .overview import tabulate_runs
    from .page import page_text, write_page
    from .plots import Point, interval_plot, line_plot
    from .publishing import publish
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Point": ".plots",
            "interval_plot": ".plots",
            "line_plot": ".plots",
            "page_text": ".page",
            "publish": ".publishing",
            "tabulate_runs": ".overview",
            "write_page": ".page",
        },
    )

__all__ = [
    "Point",
    "interval_plot",
    "line_plot",
    "page_text",
    "publish",
    "tabulate_runs",
    "write_page",
]
