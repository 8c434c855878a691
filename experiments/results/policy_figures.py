"""One policy's figures, from its stored episodes."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jc_envs.usage import PURPOSES

from ..planning.description import About
from ..planning.samples import is_training_id
from ..running.kept_memory import REQUIRED_STEPS
from ..running.store import EpisodeRow
from .comparisons import COMPARED, QUALITIES, interval
from .model import (
    CapacityPoint,
    CurvePoint,
    Means,
    MemoryFacts,
    PolicyResult,
    Round,
    Spending,
)
from .outcomes import (
    JUDGE,
    KEPT_AT_OTHER_CAPACITIES,
    MEASURED,
    STORE_SIZES,
    Outcome,
    Values,
    as_learning,
    dollars,
    fail_measures,
    mean,
    mode_shares,
    outcomes,
    spending,
    sums,
    table,
    token_total,
    totals,
    unnamed,
)
from .sources import Source
from .statistics import over_tasks

MEANS = (
    *("model_calls", "acting_calls", "synthesis_calls", "selection_calls"),
    *("memory_cost", "unpruned_memory_cost", "prompt_tokens", "reply_tokens"),
    *("steps", "invalid_actions"),
)
_PRUNING = ("sufficient", "minimum", "saving", "selection_calls", "queries", "memory_cost")
_RETRIED = ("attempts", "success_within_attempts", "first_attempt_model_calls")

Fields = dict[str, Any]
"""Some of the keyword arguments of a `PolicyResult`."""


class PolicyEpisodes:
    """One policy's outcomes, from every run that holds some of its seeds.

    Attributes:
        seeds: The seeds of all policies. Every table has a row for each.
        phases: The outcomes by phase. `held_out` are those that the policy is scored by.
        tables: By figure, its held-out values by seed and task.
    """

    def __init__(self, sources: Sequence[Source], about: About, seeds: list[int]) -> None:
        self.about, self.seeds = about, seeds
        self.crashes = [crash for source in sources for crash in source.crashes()]
        self._sources, self._policy = sources, sources[0].policy
        self._builds = [(source, seed) for source in sources for seed in source.seeds]
        rows: dict[str, list[EpisodeRow]] = defaultdict(list)
        for source in sources:
            for row in source.rows():
                rows[row.phase].append(row)
        self.phases: dict[str, list[Outcome]] = defaultdict(list)
        for phase, found in rows.items():
            self.phases[phase] = sorted(outcomes(found), key=lambda outcome: outcome.first.seed)
        self.held_out = self.phases["test"]
        fail_measures(self.held_out)
        self.tables = {
            name: self.table(self.held_out, name) for name in (*COMPARED, "evidence_kept")
        }

    def table(self, found: Iterable[Outcome], name: str) -> Values:
        return table(found, name, self.seeds, self.about.eval_tasks)

    def missing_table(self) -> Values:
        """By seed and task, 1 where this policy should have a held-out episode and has none."""
        plays = np.isin(self.seeds, [seed for _, seed in self._builds])
        missing: Values = (np.isnan(self.tables["success"]) & plays[:, np.newaxis]).astype(float)
        return missing

    def interval(self, name: str, values: Values) -> tuple[float, float] | None:
        """Seeds count as a source of chance only where each builds something."""
        builds = self._remembers or self._policy.keeper
        return interval(name, values if builds else over_tasks(values))

    @property
    def plotted(self) -> set[str]:
        """The figures that a curve has."""
        return {"success", self.about.headline}

    def curve_point(self, at: int, tables: Mapping[str, Values]) -> CurvePoint:
        """From a table of each of the `plotted` figures."""
        fields: Fields = {}
        for name, values in tables.items():
            fields[name] = float(np.nanmean(values))
            fields[f"{name}_ci"] = self.interval(name, values)
        return CurvePoint(round=at, **fields)

    def result(self) -> PolicyResult:
        summed = sums([outcome.values for outcome in self.held_out])
        fields = self._description_fields() | self._headline() | self._spending()
        fields |= self._details(summed) | self._pruning(summed) | self._keeping(summed)
        fields |= self._training(priced=fields["usd"] is not None) | self._learning_curves()
        if self._remembers:
            fields["memory_facts"] = self._memory_facts()
        return PolicyResult(**self._errors(), **fields)

    @property
    def _remembers(self) -> bool:
        return self._policy.memory not in (None, "none")

    def _errors(self) -> Fields:
        played = {(outcome.first.seed, outcome.first.id) for outcome in self.phases["train"]}
        in_training = [(crash.seed, crash.id) for crash in self.crashes if is_training_id(crash.id)]
        of_memory = (crash.message for crash in self.crashes if crash.id in REQUIRED_STEPS)
        return {
            "errors": len(self.crashes),
            "memory_error": next(of_memory, None),
            "training_missing": len(set(in_training) - played),
        }

    def _description_fields(self) -> Fields:
        policy = self._policy
        found: Fields = {
            "memory": policy.memory,
            "keeper": policy.keeper,
            "pruner": policy.pruner,
            "bound": policy.bound,
            "one_build": policy.one_build,
            "reconstructed": list(policy.reconstructed),
        }
        if policy.capacity:
            found["capacity"] = policy.capacity
        if met := max(source.policy.learned_held_out for source in self._sources):
            found["learned_held_out"] = met
        if policy.training_cost:
            found["pruner_training_tokens"] = policy.training_cost["tokens"]
        return found

    def _headline(self) -> Fields:
        played, expected = len(self.held_out), self.about.eval_tasks * len(self._builds)
        missing = expected - played
        found: Fields = {"episodes": played, "missing": missing}
        found |= {name: mean(self.held_out, name) for name in (*QUALITIES, *MEANS)}
        found |= {f"{name}_ci": self.interval(name, self.tables[name]) for name in COMPARED}
        if not played or missing / expected > self.about.max_missing:
            # Episodes do not go missing at random, so the mean of the rest can be anything.
            for name in QUALITIES:
                earned = (found[name] or 0.0) * played
                found[f"{name}_range"] = earned / expected, (earned + missing) / expected
                found[name] = found[f"{name}_ci"] = None
        return found

    def _spending(self) -> Fields:
        whole = [outcome.values for outcome in self.held_out if not outcome.broke_off]
        summed = sums(whole)
        rare = [purpose for purpose in ("learning", JUDGE) if summed.get(f"{purpose}_calls")]
        tokens = self._by_purpose(summed, [*PURPOSES[:3], *rare], len(whole))
        return {
            "tokens": tokens,
            "prompt_tokens": token_total(tokens, "prompt"),
            "reply_tokens": token_total(tokens, "reply"),
            "usd": dollars(tokens, priced=False),
        }

    def _by_purpose(
        self, summed: Mapping[str, float], purposes: Iterable[str], count: int
    ) -> dict[str, Spending]:
        model_free = self.about.model_free
        return {name: spending(summed, name, count, model_free=model_free) for name in purposes}

    def _details(self, summed: Mapping[str, float]) -> Fields:
        held_out = self.held_out
        measured = [name for name in MEASURED if name in summed]
        found: Fields = {name: mean(held_out, name) for name in measured}
        if summed.get("attempts", 0) > len(held_out):
            found |= {name: mean(held_out, name) for name in _RETRIED}
        others = unnamed(summed)
        if fractions := [name for name in others if any(o[name] % 1 for o in held_out)]:
            found["measures"] = {name: others.pop(name) / len(held_out) for name in fractions}
        return found | {
            "events": {name: int(times) for name, times in others.items()},
            "modes": mode_shares(held_out),
            "by_seed": _means_by(held_out, lambda outcome: outcome.first.seed, COMPARED),
            "by_type": _means_by(held_out, lambda o: o.first.task_type, (*COMPARED, *measured)),
        }

    def _pruning(self, summed: Mapping[str, float]) -> Fields:
        held_out, found = self.held_out, Fields()
        if "asked_memory_cost" in summed:
            found |= {name: mean(held_out, name) for name in ("queries", "asked_memory_cost")}
        if "condition_holds" in summed:
            # Where the condition fails the empty memory is enough, which flatters every search.
            holds = [outcome for outcome in held_out if outcome["condition_holds"]]
            found["pruning"] = _means_by(
                held_out,
                lambda outcome: f"condition_{'holds' if outcome['condition_holds'] else 'fails'}",
                ("success", *_PRUNING),
            )
            found["pruning_by_type"] = _means_by(holds, lambda o: o.first.task_type, _PRUNING)
        return found

    def _keeping(self, summed: Mapping[str, float]) -> Fields:
        held_out = self.held_out
        found: Fields = {"evidence_kept": mean(held_out, "evidence_kept")}
        found |= {name: mean(held_out, name) for name in STORE_SIZES if name in summed}
        if "evidence_kept" in summed:
            found["evidence_kept_ci"] = self.interval("evidence_kept", self.tables["evidence_kept"])
        if capacity := found.get("capacity_tokens"):
            multiples = {"evidence_kept": 1.0, **KEPT_AT_OTHER_CAPACITIES}
            found["capacity_curve"] = [
                CapacityPoint(capacity_tokens=capacity * multiples[name], evidence_kept=kept)
                for name in sorted(multiples, key=multiples.__getitem__)
                if (kept := mean(held_out, name)) is not None
            ]
        return found

    def _training(self, *, priced: bool) -> Fields:
        """What building one memory took."""
        updates = [
            as_learning(counts)
            for source, seed in self._builds
            for counts in source.store.learning_counts(source.label, seed)
        ]
        played = [outcome.values for outcome in self.phases["train"] + self.phases["relearn"]]
        summed, learning, builds = sums(played + updates), sums(updates), len(self._builds)
        tokens = self._by_purpose(summed, PURPOSES, builds)
        learning_tokens = self._by_purpose(learning, PURPOSES, builds)
        return {
            "training_calls_per_seed": totals(summed)["model_calls"] / builds,
            "learning_calls_per_seed": totals(learning)["model_calls"] / builds,
            "training_tokens_per_seed": token_total(tokens, "prompt", "reply"),
            "learning_tokens_per_seed": token_total(learning_tokens, "prompt", "reply"),
            "training_usd_per_seed": dollars(tokens, priced=priced),
            "training_writing_calls": round(
                summed.get("synthesis_calls", 0) + summed.get("learning_calls", 0)
            ),
            "training_tokens": tokens,
            "training_events": {name: int(times) for name, times in unnamed(summed).items()},
        }

    def _learning_curves(self) -> Fields:
        """Its success in the rounds, and on the held-out tasks between them."""
        rounds = _grouped(self.phases["train"], lambda outcome: outcome.first.round)
        curve = _grouped(self.phases["curve"], lambda outcome: outcome.first.round)
        if curve and self.held_out:
            curve[self.held_out[0].first.round] = self.held_out
        return {
            "rounds": [
                Round(
                    round=at,
                    episodes=len(found),
                    success=mean(found, "success") or 0.0,
                    score=mean(found, "score") or 0.0,
                    modes=mode_shares(found),
                )
                for at, found in rounds.items()
            ],
            "curve": [
                self.curve_point(at, {name: self.table(curve[at], name) for name in self.plotted})
                for at in sorted(curve)
            ],
        }

    def _memory_facts(self) -> MemoryFacts:
        facts = [source.store.memory_facts(source.label, seed) for source, seed in self._builds]
        figures = [fact.get("figures", {}) for fact in facts]
        seconds = (
            source.store.learning_seconds(source.label, seed) or None
            for source, seed in self._builds
        )
        return MemoryFacts(
            judges_itself=self._policy.judges_itself,
            changed_by_recall=any(fact.get("changed_by_recall") for fact in facts),
            items=_average(fact.get("items") for fact in facts),
            bytes=_average(fact.get("bytes") for fact in facts),
            figures={
                name: statistics.fmean(each[name] for each in figures if name in each)
                for name in sorted(set().union(*figures))
            },
            learning_seconds=_average(seconds),
        )


def _average(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def _grouped(found: Iterable[Outcome], key: Callable[[Outcome], Any]) -> dict[Any, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in found:
        groups[key(outcome)].append(outcome)
    return dict(sorted(groups.items()))


def _means_by(
    found: Iterable[Outcome], key: Callable[[Outcome], Any], names: Sequence[str]
) -> dict[str, Means]:
    return {
        str(value): Means(episodes=len(group), **{name: mean(group, name) for name in names})
        for value, group in _grouped(found, key).items()
    }
