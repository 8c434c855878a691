"""What the studies on top of a comparison share: paired figures, and showing and saving them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jc_envs import JcEnvsError
from jc_envs._util.files import write_text
from jc_envs.experiments.report import Section, Table, write_page
from jc_envs.experiments.results.conditions import describe
from jc_envs.experiments.results.statistics import holm, paired_test
from jc_envs.experiments.results.summary import bounded, rounded
from jc_envs.experiments.results.terminal import print_table
from jc_envs.experiments.results.wording import number, span

FORMAT = 1

Figures = dict[str, Any]
Values = NDArray[np.float64]


@dataclass(frozen=True)
class Findings:
    """A finished study.

    Attributes:
        name: The stem of its two files.
        figures: What its JSON file holds.
    """

    name: str
    title: str
    figures: Figures
    sections: Sequence[Section]

    def save(self, folder: Path) -> Path:
        """Write the JSON and the page, and return the page."""
        text = json.dumps(self.figures, indent=1, allow_nan=False)
        write_text(folder / f"{self.name}.json", text + "\n")
        return write_page(
            folder / f"{self.name}.html",
            self.title,
            self.sections,
            conditions=self.figures["conditions"],
            notes=self.figures["notes"],
        )

    def show(self) -> None:
        """Print the page, less its plots and folded tables."""
        print(f"\n{self.figures['conditions']}\n")
        for section in self.sections:
            for block in section.blocks:
                if isinstance(block, str):
                    print(f"{block}\n")
                elif isinstance(block, Table) and not block.folded:
                    rows = ([str(cell) for cell in row] for row in block.rows)
                    print_table(block.caption, block.header, rows)
        for note in self.figures["notes"]:
            print(note)


def study_figures(summary: Figures, **own: Any) -> Figures:
    """A study's own figures, under the conditions and notes of its run."""
    shared = {key: summary[key] for key in ("about", "seeds", "notes")}
    return {"format": FORMAT, "conditions": describe(summary), **shared, **rounded(own)}


def difference(first: Values, second: Values, *, share: bool = True) -> Figures:
    """The paired ``first - second``, from two tables of seeds by tasks."""
    if not np.isfinite(first - second).any():
        raise JcEnvsError("Two arms finished no task in common. report.html lists the errors.")
    test = paired_test(first, second)
    return {"mean": test.mean, "ci": bounded(test, -1.0) if share else test.interval, "p": test.p}


def correct_together(differences: Sequence[Figures]) -> None:
    """Give each its ``p_holm``."""
    for found, p in zip(differences, holm([found["p"] for found in differences]), strict=True):
        found["p_holm"] = p


def with_interval(found: Figures, name: str = "success", sign: str = "+") -> str:
    return f"{number(name, found['mean'], sign)} {span(name, found['ci'], sign)}".strip()


def p_text(found: Figures) -> str:
    return "<0.001" if found["p_holm"] < 0.001 else f"{found['p_holm']:.3f}"
