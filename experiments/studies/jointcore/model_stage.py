"""JointCore's model stage: pruning with a language model as the judge."""

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jc_envs import Record, UsageError
from jc_envs._util.files import write_text
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.models import LanguageModel, load_model
from jc_envs.experiments.planning.identity import portable
from jc_envs.pruning.selection import check_limits, prune, resolve_method
from jc_envs.usage import metered

from . import stress, transfer
from .stage_forecast import forecast_study
from .stage_judge import StageJudge, StandIn
from .stage_measuring import measure_tasks, open_study
from .stage_summary import spent_by, summarise_model_stage, with_ranking
from .stage_tasks import ALL_TASKS, BLOCK, Row, StageTask, stage_tasks

__all__ = ["ModelStage"]

SUMMARY_FORMAT = 1
DEFAULT_METHODS = ("one-by-one", "jointcore", "gallop")


@dataclass(frozen=True)
class _Design:
    """What sets one of the three studies apart.

    Attributes:
        rejudge: Judges the selected sets of one task again, and returns more of its row.
        judge: Who does that, if it is not the model that selected them.
    """

    name: str
    tasks: Sequence[StageTask]
    summarise: Callable[[list[Row]], dict[str, Any]]
    rejudge: Callable[[StageJudge, StageTask, Row], Row] | None = None
    judge: StageJudge | None = None


class ModelStage:
    """Three studies that start alike: each method prunes each task's memory.

    Each returns its summary, and the same call on the same `out` goes on. Where the model's weights
    are known, a later study reads the selection from the reply cache at no cost. With `dry_run`,
    the model is asked nothing, and the summary holds only a forecast, under ``"dry_run"``.

    Args:
        model: Judges the subsets: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns.
        methods: Names of pruners, or ``learned:PATH``.
        seed: Another seed redraws every task.
        max_queries: A search's budget.
        prompts: A folder of prompt files that replace ours.
        sentences: Whether the model reads the env's own sentences, and not their short form.
        workers: Tasks at once.
        progress: Whether to show progress on standard error.
        resume: Vouches that a server whose weights are unknown is as it was. Only then are the
            tasks that it judged earlier reused.
    """

    def __init__(
        self,
        model: str | LanguageModel,
        methods: Sequence[str] = DEFAULT_METHODS,
        *,
        seed: int = 0,
        max_queries: int = 64,
        prompts: str | Path | None = None,
        sentences: bool = False,
        workers: int = 1,
        progress: bool = False,
        resume: bool = False,
    ) -> None:
        check_limits(max_queries, 0)
        if workers < 1:
            raise UsageError(f"workers is {workers}. Give 1 or more.")
        if isinstance(methods, str) or not methods:
            raise UsageError(f"methods is {methods!r}. Give a list, such as ['jointcore'].")
        labels = {method: _label(method) for method in methods}
        if len(set(labels.values())) < len(labels):
            raise UsageError("Two learned methods have files of the same name. Rename one.")
        self._methods = {label: resolve_method(method) for method, label in labels.items()}
        self.model = model = _loaded(model)
        self._seed, self._max_queries = seed, max_queries
        self._judge_with = functools.partial(StageJudge, prompts=prompts, sentences=sentences)
        self._judge = self._judge_with(model)
        self._workers = workers
        self._progress = progress
        self._resume = resume
        drawn = (repr((c.task.rule.text, c.task.records)) for c in stage_tasks(BLOCK, seed))
        self._settings = {
            "model": self._judge.settings(),
            "methods": list(self._methods),
            "method_files": {
                label: portable(Path(method.removeprefix("learned:")))
                for method, label in labels.items()
                if method.startswith("learned:")
            },
            "seed": seed,
            "max_queries": max_queries,
            "task_hash": f"{stable_seed(*drawn):016x}",
        }

    def run(
        self, tasks: int = ALL_TASKS, out: str | Path | None = None, *, dry_run: bool = False
    ) -> dict[str, Any]:
        """The model stage itself."""
        design = _Design("model", stage_tasks(tasks, self._seed), summarise_model_stage)
        return self._study(design, out, dry_run)

    def stress(
        self, tasks: int = BLOCK, out: str | Path | None = None, *, dry_run: bool = False
    ) -> dict[str, Any]:
        """Judge the selected sets again, under other maskings and labels."""
        cases = stage_tasks(tasks, self._seed, BLOCK)
        return self._study(_Design("stress", cases, stress.summarise, stress.rejudge), out, dry_run)

    def transfer(
        self,
        judge: str | LanguageModel,
        tasks: int = ALL_TASKS,
        out: str | Path | None = None,
        *,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Have another model judge the selected sets."""
        other, cases = self._judge_with(_loaded(judge)), stage_tasks(tasks, self._seed)
        design = _Design("transfer", cases, transfer.summarise, transfer.rejudge, other)
        return self._study(design, out, dry_run)

    def _study(self, design: _Design, out: str | Path | None, dry_run: bool) -> dict[str, Any]:
        settings: dict[str, Any] = {"study": design.name, **self._settings}
        models = {"model": self.model}
        if design.judge:
            settings["judge"], models["judge"] = design.judge.settings(), design.judge.model
        measure = functools.partial(self._measure, design)
        if dry_run:
            return {"settings": settings, "dry_run": forecast_study(design.tasks, measure, models)}
        weights_known = all(model.weights_known for model in models.values())
        doubt = None if weights_known else "a server whose weights are unknown"
        folder = None if out is None else Path(out).expanduser()
        with open_study(folder, settings, doubt, self._resume) as journal:
            found = measure_tasks(journal, design.tasks, measure, self._workers, self._progress)
            figures = with_ranking(design.summarise(found.rows), found.rows, found.missing)
            spent = {
                role: spent_by(role, found.rows, priced=model.price.source != "none")
                | {"price": model.price.text}
                for role, model in models.items()
            }
            summary = {"format": SUMMARY_FORMAT, "settings": settings, **figures, "spent": spent}
            if folder:
                write_text(folder / "summary.json", json.dumps(summary, indent=1) + "\n")
        return summary | {"reused": found.reused}

    def _measure(self, design: _Design, case: StageTask, stand_in: StandIn | None = None) -> Row:
        """One task's row. A `stand_in` answers in the place of the models."""
        with metered("selection") as whole:
            row = self._select(self._judge.played_by(stand_in), case)
            selecting = dict(whole.counts)
            with metered("selection") as rejudging:
                if design.rejudge:
                    judge = (design.judge or self._judge).played_by(stand_in)
                    row |= design.rejudge(judge, case, row)
        if design.judge:
            row["spent"] = {"model": selecting, "judge": rejudging.counts}
        else:
            row["spent"] = {"model": whole.counts}
        return row | {name: whole.counts[name] for name in ("answers", "unread_answers")}

    def _select(self, judge: StageJudge, case: StageTask) -> Row:
        task, oracle = case.task, case.task.oracle

        @functools.cache
        def decide(records: tuple[Record, ...]) -> str | None:
            return judge.decide(case, {record.id for record in records})

        full = decide(task.records)
        # A task with no readable decision stays in every mean, as a failure that saves nothing.
        failed = full is None
        full_cost = sum(record.cost for record in task.records)
        methods = {}
        for label, method in self._methods.items():
            found = prune(
                task.records,
                decide,
                "full" if failed else method,
                self._max_queries,
                seed=stable_seed(self._seed, case.id),
                cheapest=oracle.cheapest,
                question=task.rule.text,
            )
            methods[label] = {
                "kept": [record.id for record in found.kept],
                "behavioural": not failed and decide(found.kept) == full,
                "exact": not failed and oracle.sufficient(found.kept),
                "minimum": oracle.is_minimum(found.kept),
                "saving": 1 - sum(record.cost for record in found.kept) / full_cost,
                "queries": found.queries,
                "calls": found.calls,
                "success": decide(found.kept) == oracle.decision,
            }
        return {"right": oracle.decision, "full": full, "empty": decide(()), "methods": methods}


def _loaded(model: str | LanguageModel) -> LanguageModel:
    return load_model(model) if isinstance(model, str) else model


def _label(method: str) -> str:
    kind, _, path = method.partition(":")
    return f"{kind}:{Path(path).name}" if path else kind
