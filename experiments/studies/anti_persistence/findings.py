"""What the studies on top of a comparison share: paired figures, and showing and saving them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jc_envs import JcEnvsError
from jc_envs._util.files import write_text
from jc_envs.experiments.report import write_page
from jc_envs.experiments.results.comparisons import bounded, corrected
from jc_envs.experiments.results.conditions import describe, subject
from jc_envs.experiments.results.model import Summary, rounded
from jc_envs.experiments.results.outcomes import Values
from jc_envs.experiments.results.statistics import paired_test
from jc_envs.experiments.results.wording import number, p_value, span
from jc_envs.sections import Document, Section, show

FORMAT = 1

Figures = dict[str, Any]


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
        return write_page(folder / f"{self.name}.html", self.document())

    def show(self) -> None:
        show(self.document())

    def document(self) -> Document:
        warnings = self.figures["warnings"]
        return Document(
            self.title,
            [replace(section, subject=self.figures["subject"]) for section in self.sections],
            warnings=warnings,
            conditions=self.figures["conditions"],
            notes=[note for note in self.figures["notes"] if note not in warnings],
        )


def study_figures(summary: Summary, **found: Any) -> Figures:
    """A study's own figures, under the conditions and notes of its run."""
    stored = summary.to_dict()
    shared = {key: stored[key] for key in ("about", "seeds", "notes", "warnings")}
    shared["subject"] = subject(summary.about)
    return {"format": FORMAT, "conditions": describe(summary), **shared, **rounded(found)}


def difference(first: Values, second: Values, *, share: bool = True) -> Figures:
    """The paired ``first - second``, from two tables of seeds by tasks. One seed gives no p."""
    if not np.isfinite(first - second).any():
        raise JcEnvsError("Two arms finished no task in common. report.html lists the errors.")
    test = paired_test(first, second)
    interval = bounded(test, -1.0) if share else test.interval
    return {"mean": test.mean, "ci": interval, "p": test.p if test.seeds > 1 else None}


def correct_together(differences: Sequence[Figures]) -> None:
    """Give each its ``p_holm``."""
    for found, p in zip(differences, corrected([each["p"] for each in differences]), strict=True):
        found["p_holm"] = p


def with_interval(found: Figures, name: str = "success", sign: str = "+") -> str:
    return f"{number(name, found['mean'], sign)} {span(name, found['ci'], sign)}".strip()


def p_text(found: Figures) -> str:
    return p_value(found["p_holm"])
