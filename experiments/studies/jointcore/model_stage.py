"""JointCore's model stage: pruning with a language model as the judge."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jc_envs import Record, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.models import LanguageModel, load_model
from jc_envs.experiments.planning.identity import portable
from jc_envs.pruning.selection import check_limits, prune, resolve_method
from jc_envs.usage import metered

from . import stress, transfer
from .stage_costs import forecast, spent
from .stage_judge import StageJudge, StandIn
from .stage_store import Row, run_study
from .stage_summary import summarise_model_stage, with_missing
from .stage_tasks import ALL_TASKS, BLOCK, StageTask, stage_tasks

__all__ = ["ModelStage"]

DEFAULT_METHODS = ("one-by-one", "jointcore", "gallop")


class ModelStage:
    """Three studies that start alike: each method prunes each task's memory.

    A later study reads that selection from the model's reply cache, at no cost. Each returns its
    summary, and the same call on the same `out` goes on. With `dry_run`, it asks the model nothing,
    and returns under ``dry_run`` the least and the most calls, tokens and dollars to expect.

    Args:
        model: Judges the subsets: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns.
        methods: Names in `jc_envs.pruning.selection.METHODS`, or ``learned:PATH``.
        seed: Another seed redraws every task.
        max_queries: A search's budget.
        prompts: A folder of prompt files that replace ours.
        sentences: Whether the model reads the env's own sentences, and not their short form.
        workers: Tasks at once.
        progress: Whether to show progress on standard error.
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
    ) -> None:
        check_limits(max_queries, 0)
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
        cases = stage_tasks(tasks, self._seed)
        return self._study("model", cases, summarise_model_stage, out, dry_run)

    def stress(
        self, tasks: int = BLOCK, out: str | Path | None = None, *, dry_run: bool = False
    ) -> dict[str, Any]:
        """Judge the selected sets again, under other maskings and labels."""
        cases = stage_tasks(tasks, self._seed, BLOCK)
        return self._study("stress", cases, stress.summarise, out, dry_run, stress.rejudge)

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
        return self._study(
            "transfer", cases, transfer.summarise, out, dry_run, transfer.rejudge, other
        )

    def _study(
        self,
        name: str,
        cases: Sequence[StageTask],
        summarise: Callable[[list[Row]], dict[str, Any]],
        out: str | Path | None,
        dry_run: bool,
        rejudge: Callable[[StageJudge, StageTask, Row], Row] | None = None,
        other: StageJudge | None = None,
    ) -> dict[str, Any]:
        settings = {
            "study": name,
            **({"judge": other.settings()} if other else {}),
            **self._settings,
        }
        models = {"model": self.model, **({"judge": other.model} if other else {})}

        def measure(case: StageTask, stand_in: StandIn | None = None) -> Row:
            with metered("selection") as both:
                row = self._select(self._judge.played_by(stand_in), case)
                selecting = dict(both.counts)
                with metered("selection") as again:
                    if rejudge:
                        row |= rejudge((other or self._judge).played_by(stand_in), case, row)
            counts = (
                {"model": selecting, "judge": again.counts} if other else {"model": both.counts}
            )
            return row | {"spent": counts}

        def sum_up(rows: list[Row], missing: dict[str, str]) -> dict[str, Any]:
            return with_missing(summarise(rows), missing) | {"spent": spent(rows, models)}

        if dry_run:
            return {"settings": settings, "dry_run": forecast(cases, measure, models)}
        return run_study(settings, cases, measure, sum_up, out, self._workers, self._progress)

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
