"""A grid of settings or models: tuned on dev, and played on test once, at the chosen point."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from jc_envs import JcEnvsError, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.models import LanguageModel

from .planning.plan import Plan, make_plan
from .planning.policies import PlannedPolicy
from .planning.spec import RunSpec
from .results.model import PolicyResult

Grid = Mapping[str, Sequence[Any]]
Point = dict[str, Any]
"""A value for each of some keys of the grid."""
Rows = Mapping[str, PolicyResult]
MOST_POINTS = 1000
_OF_ONE_POLICY = ("memory.", "pruning.", "policies.")
_DECIDE_WHAT_IS_MEASURED = (
    *("env_id", "policy", "eval_split", "eval_tasks", "seeds", "first_seed"),
    *("task_list", "protocol"),
)


@dataclass(frozen=True)
class Variant:
    """One policy at one point."""

    policy: str
    point: Point


@dataclass(frozen=True)
class Trial:
    """One run on dev.

    Attributes:
        name: Its subfolder.
        shared: Its values of the keys that all policies share.
        variants: What each label of its plan stands for.
    """

    name: str
    shared: Point
    plan: Plan
    variants: dict[str, Variant]

    def best_labels(self, rows: Rows) -> dict[str, str]:
        """Each policy's best variant that may be ranked. Of equal ones, the first listed wins."""
        best: dict[str, str] = {}
        for label, variant in self.variants.items():
            if rows[label].unranked:
                continue
            leader = best.get(variant.policy)
            if leader is None or _score(rows[label]) > _score(rows[leader]):
                best[variant.policy] = label
        return best


class GridSearch:
    """Each policy gets its own best memory and pruning settings.

    Other settings, such as the model, are the same for all policies: those under which the
    policies' best scores have the best mean.

    Attributes:
        trials: The runs on dev.
    """

    def __init__(self, grid: Grid, spec: RunSpec) -> None:
        _check(grid, spec)
        self._grid, self._spec = grid, spec
        self._models: dict[str, LanguageModel | None] = {}
        of_policies = {key: grid[key] for key in grid if key.startswith(_OF_ONE_POLICY)}
        shared = {key: grid[key] for key in grid if key not in of_policies}
        self.trials = [self._trial(point, _points(of_policies)) for point in _points(shared)]

    @property
    def folder_name(self) -> str:
        names = [trial.plan.folder_name for trial in self.trials]
        return f"{names[0].rpartition('-')[0]}-{_short_hash(*names)}"

    def choose(self, results: Sequence[Rows]) -> Plan:
        """From the results of each trial, make the plan for test."""
        outcomes = list(zip(self.trials, results, strict=True))
        if not any(trial.best_labels(rows) for trial, rows in outcomes):
            raise JcEnvsError(
                "No policy could be ranked at any point of the sweep, so nothing was chosen. "
                "The reports in the run's dev folder say why."
            )
        winner, its_rows = max(outcomes, key=lambda outcome: _merit(*outcome))
        best = winner.best_labels(its_rows)
        for label, variant in winner.variants.items():
            best.setdefault(variant.policy, label)  # With no point ranked, it keeps its first.
        points = [
            {
                "policy": variant.policy,
                "values": trial.shared | variant.point,
                "score": rows[label].score,
                "score_ci": rows[label].score_ci,
                "success": rows[label].success,
                "success_ci": rows[label].success_ci,
                "unranked": rows[label].unranked,
                "chosen": trial is winner and best[variant.policy] == label,
            }
            for trial, rows in outcomes
            for label, variant in trial.variants.items()
        ]
        chosen = {policy: winner.variants[label].point for policy, label in best.items()}
        plan = self.on_test(winner.shared, chosen)
        return replace(plan, sweep={"keys": list(self._grid), "points": points})

    def on_test(self, shared: Point, chosen: Mapping[str, Point]) -> Plan:
        """The plan with these shared values, and with each label's own point."""
        values = _by_path(shared)
        for label, point in chosen.items():
            for path, value in _by_path(point).items():
                table = () if path[0] == "policies" else ("policies", label)
                values[*table, *path] = value
        return self._plan(values)

    def _trial(self, shared: Point, points: Sequence[Point]) -> Trial:
        plans = [self._plan(_by_path(shared | point | {"eval_split": "dev"})) for point in points]
        policies, players, variants = [], {}, {}
        for place, first in enumerate(plans[0].policies):
            keys = _keys_that_matter(points, [plan.policies[place] for plan in plans])
            if not keys and not shared:
                continue  # A policy with nothing to choose would only cost calls on dev.
            for point, plan in zip(points, plans, strict=True):
                point = {key: point[key] for key in keys}
                label = f"{first.label} ({_words(point)})" if point else first.label
                if label not in variants:
                    policies.append(replace(plan.policies[place], label=label))
                    players[label] = plan.players[first.label]
                    variants[label] = Variant(first.label, point)
        used = {key for variant in variants.values() for key in variant.point}
        if unused := points[0].keys() - used:
            raise UsageError(
                f"No policy reads {unused.pop()}. Sweep a setting that one of them has."
            )
        name = "dev"
        if shared:
            words = _words(shared)
            name += f"/{re.sub(r'[^A-Za-z0-9.=_-]+', '_', words)[:60]}-{_short_hash(words)}"
        return Trial(name, shared, replace(plans[0], policies=policies, players=players), variants)

    def _plan(self, changes: Mapping[tuple[str, ...], Any]) -> Plan:
        values = self._spec.given()
        for (*tables, key), value in changes.items():
            holder = values
            for table in tables:
                holder = holder.setdefault(table, {})
                if not isinstance(holder, dict):
                    raise UsageError(f"Cannot sweep {key} in {table}, which is no table.")
            holder["model_spec" if key == "model" and not tables else key] = value
        spec = RunSpec.parse(values, "the sweep")
        # Points with the same model share its weights and its limits.
        model = f"{spec.model_spec} {spec.model}"
        plan = make_plan(spec, self._models.get(model))
        self._models[model] = plan.model
        return plan


def _check(grid: Grid, spec: RunSpec) -> None:
    size = 1
    for key, values in grid.items():
        if key in _DECIDE_WHAT_IS_MEASURED:
            raise UsageError(f"{key} decides what is measured, so it cannot be tuned.")
        is_list = isinstance(values, list | tuple)
        if not is_list or len(values) < 2 or len(set(map(repr, values))) < len(values):
            raise UsageError(
                f"The sweep of {key} is {values!r}. Give two or more different values."
            )
        size *= len(values)
    if size > MOST_POINTS:
        raise UsageError(f"The grid has {size:,} points. Give at most {MOST_POINTS:,}.")
    if spec.eval_split != "test" or spec.task_list:
        raise UsageError(
            "A sweep tunes on dev and reports on test. Drop --eval-split and --task-list."
        )


def _keys_that_matter(points: Sequence[Point], policies: Sequence[PlannedPolicy]) -> list[str]:
    """The keys whose value alone changes a policy, which is given as it is at each point."""
    keys = []
    for key in points[0]:
        behaviours = defaultdict(set)
        for point, policy in zip(points, policies, strict=True):
            others = {name: value for name, value in point.items() if name != key}
            behaviours[str(others)].add(_behaviour(policy))
        if any(len(found) > 1 for found in behaviours.values()):
            keys.append(key)
    return keys


def _behaviour(policy: PlannedPolicy) -> str:
    settings = policy.description.settings
    read = {key: value for key, value in settings.items() if key not in policy.unread}
    return json.dumps(policy.description.identity() | {"settings": read})


def _merit(trial: Trial, rows: Rows) -> tuple[int, float]:
    """How many policies a trial can rank, and then the mean of their best scores."""
    scores = [_score(rows[label]) for label in trial.best_labels(rows).values()]
    return len(scores), fmean(scores) if scores else 0.0


def _score(row: PolicyResult) -> float:
    return row.score or 0.0


def _points(grid: Grid) -> list[Point]:
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def _by_path(point: Point) -> dict[tuple[str, ...], Any]:
    return {tuple(key.split(".")): value for key, value in point.items()}


def _words(point: Point) -> str:
    return ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in point.items())


def _short_hash(*texts: str) -> str:
    return f"{stable_seed(*texts) % 16**6:06x}"
