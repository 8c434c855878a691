"""A grid of settings or models: tuned on dev, and played on test once, at the chosen point."""

import copy
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from jc_envs import Actor, JcEnvsError, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.models import LanguageModel

from .planning.config import Config
from .planning.plan import Plan, make_plan
from .planning.policies import Policies, Policy

Grid = Mapping[str, Sequence[Any]]
Point = dict[str, Any]
MOST_POINTS = 1000
_OF_ONE_POLICY = ("memory.", "pruning.", "policies.")
_FIXED = ("eval_split", "eval_tasks", "seeds", "first_seed", "task_list", "protocol")


@dataclass(frozen=True)
class Trial:
    """One run on dev. `variants` gives, for each of its labels, the policy's own and its point."""

    name: str
    shared: Point
    plan: Plan
    variants: dict[str, tuple[str, Point]]


class Sweep:
    """Each policy gets its own best memory and pruning settings. Other settings, such as the model,
    are the same for all policies: those under which the policies' best scores have the best mean.

    Attributes:
        trials: The runs on dev.
    """

    def __init__(
        self,
        grid: Grid,
        env_id: str,
        policies: Policies | None,
        config: Config,
        model: str | LanguageModel | None,
        actor: str | Actor | None,
    ) -> None:
        _check(grid, config)
        self._grid, self._asked, self._config = grid, (env_id, policies, actor), config
        self._model, self._models = model, dict[str, LanguageModel | None]()
        shared = {key: values for key, values in grid.items() if not key.startswith(_OF_ONE_POLICY)}
        own = list(_points({key: values for key, values in grid.items() if key not in shared}))
        self.trials = [self._trial(point, own) for point in _points(shared)]

    @property
    def folder_name(self) -> str:
        names = (trial.plan.folder_name for trial in self.trials)
        return f"{self.trials[0].plan.folder_name[:-6]}{stable_seed(*names) % 16**6:06x}"

    def choose(self, results: Sequence[Mapping[str, Any]]) -> tuple[Plan, dict[str, Any]]:
        """From each trial's figures by label: the plan for test, and every point for the report."""
        if any(row.score is None for rows in results for row in rows.values()):
            raise JcEnvsError("A point of the sweep finished no episode. Its report lists why.")
        best = []
        for trial, rows in zip(self.trials, results, strict=True):
            # Stable, so that of equal points the first listed wins.
            ranked = sorted(trial.variants, key=lambda label: -rows[label].score)
            best.append({trial.variants[label][0]: label for label in reversed(ranked)})
        means = [
            fmean(rows[label].score for label in own.values())
            for rows, own in zip(results, best, strict=True)
        ]
        winner = means.index(max(means))
        points = [
            {
                "policy": policy,
                "values": trial.shared | point,
                **{
                    key: getattr(rows[label], key)
                    for key in ("score", "score_ci", "success", "success_ci")
                },
                "chosen": number == winner and best[winner][policy] == label,
            }
            for number, (trial, rows) in enumerate(zip(self.trials, results, strict=True))
            for label, (policy, point) in trial.variants.items()
        ]
        trial = self.trials[winner]
        chosen = {policy: trial.variants[label][1] for policy, label in best[winner].items()}
        return self.on_test(trial.shared, chosen), {"keys": list(self._grid), "points": points}

    def on_test(self, shared: Point, chosen: Mapping[str, Point]) -> Plan:
        values: dict[Any, Any] = dict(shared)
        for label, point in chosen.items():
            for key, value in point.items():
                own = () if key.startswith("policies.") else ("policies", label)
                values[*own, *_path(key)] = value
        return self._plan(values)

    def _trial(self, shared: Point, own: Sequence[Point]) -> Trial:
        plans = [
            self._plan({**shared, **point, "eval_split": "dev", "task_list": None}) for point in own
        ]
        policies, players, variants = [], {}, {}
        for place, first in enumerate(plans[0].policies):
            # A key counts for a policy only if it changes that policy.
            identities = [_behaviour(plan.policies[place]) for plan in plans]
            keys = [
                key
                for key in own[0]
                if len({(str(_without(p, key)), i) for p, i in zip(own, identities, strict=True)})
                > len({str(_without(point, key)) for point in own})
            ]
            # A policy with nothing to choose would only cost calls on dev.
            for point, plan in zip(own, plans, strict=True) if keys or shared else ():
                point = {key: point[key] for key in keys}
                label = f"{first.label} ({_words(point)})" if point else first.label
                if label not in variants:
                    policies.append(replace(plan.policies[place], label=label))
                    players[label] = plan.players[first.label]
                    variants[label] = first.label, point
        if unused := own[0].keys() - {key for _, point in variants.values() for key in point}:
            raise UsageError(
                f"No policy reads {unused.pop()}. Sweep a setting that one of them has."
            )
        specs = {
            label: plans[0].request["specs"][policy] for label, (policy, _) in variants.items()
        }
        plan = replace(
            plans[0],
            policies=policies,
            players=players,
            request=plans[0].request | {"specs": specs},
        )
        words = _words(shared)
        name = f"{re.sub(r'[^A-Za-z0-9.=_-]+', '_', words)[:60]}-{stable_seed(words) % 16**6:06x}"
        return Trial(f"dev/{name}" if shared else "dev", shared, plan, variants)

    def _plan(self, point: Mapping[Any, Any]) -> Plan:
        values = copy.deepcopy(self._config.model_dump(exclude_unset=True))
        for key, value in point.items():
            *sections, name = _path(key)
            holder = values
            for section in sections:
                holder = holder.setdefault(section, {})
                if not isinstance(holder, dict):
                    raise UsageError(
                        f"Cannot sweep {key}: {section} is no section of the settings."
                    )
            if key != "model":
                holder[name] = value
        config = Config.parse(values, "the sweep")
        spec = point.get("model", self._model)
        # Points with the same model share its weights and its limits.
        known = f"{spec} {config.model}"
        env_id, policies, actor = self._asked
        plan = make_plan(env_id, policies, config, self._models.get(known) or spec, actor)
        self._models[known] = plan.model
        return replace(
            plan, request=plan.request | {"model": spec if isinstance(spec, str) else None}
        )


def _check(grid: Grid, config: Config) -> None:
    size = 1
    for key, values in grid.items():
        if key in _FIXED:
            raise UsageError(f"{key} decides what is measured, so it cannot be tuned.")
        if not isinstance(values, list | tuple) or len(set(map(repr, values))) < max(
            len(values), 2
        ):
            raise UsageError(
                f"The sweep of {key} is {values!r}. Give two or more different values."
            )
        size *= len(values)
    if size > MOST_POINTS:
        raise UsageError(f"The grid has {size:,} points. Give at most {MOST_POINTS:,}.")
    if config.eval_split != "test" or config.task_list:
        raise UsageError(
            "A sweep tunes on dev and reports on test. Drop --eval-split and --task-list."
        )


def _behaviour(policy: Policy) -> str:
    settings = policy.identity.get("settings", {})
    read = {key: value for key, value in settings.items() if key not in policy.unread}
    return json.dumps(policy.identity | {"settings": read})


def _points(grid: Grid) -> Iterator[Point]:
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _path(key: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key.split(".")) if isinstance(key, str) else key


def _without(point: Point, key: str) -> Point:
    return {name: value for name, value in point.items() if name != key}


def _words(point: Point) -> str:
    return ", ".join(f"{key.rpartition('.')[2]}={value}" for key, value in point.items())
