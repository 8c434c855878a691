"""The figures of a run, from its store alone."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jc_envs.usage import PURPOSES

from ..running.store import Row, RunStore
from .comparisons import COMPARED, QUALITIES, compare_pairs, interval
from .model import (
    FORMAT,
    About,
    Means,
    MemoryFacts,
    PolicyResult,
    Round,
    Summary,
    Sweep,
)
from .notes import write_notes, write_warnings
from .outcomes import (
    JUDGE,
    MEASURED,
    Outcome,
    Values,
    as_learning,
    dollars,
    mean,
    mode_shares,
    outcomes,
    spending,
    sums,
    table,
    totals,
    unnamed,
)
from .protocols import curve_point, protocol_measures, stream_curve
from .verdict import judge

MEANS = (
    *("model_calls", "acting_calls", "synthesis_calls", "selection_calls"),
    *("memory_cost", "unpruned_memory_cost", "prompt_tokens", "reply_tokens"),
    *("steps", "invalid_actions"),
)
_PRUNING = ("sufficient", "minimum", "saving", "selection_calls", "queries", "memory_cost")
_RETRIED = ("attempts", "success_within_attempts", "first_attempt_model_calls")

Fields = dict[str, Any]
"""Some of the keyword arguments of a `PolicyResult`."""


def summarize(stores: Sequence[RunStore]) -> Summary:
    """The summary of one run, or of runs that differ only in their policies and seeds."""
    about = About.model_validate(stores[0].meta("about"))
    remarks = (own for store in stores for own in store.meta("about").get("remarks", ()))
    if distinct := list(dict.fromkeys(remarks)):
        about.remarks = distinct
    seeds = sorted({s for store in stores for own in store.meta("seeds").values() for s in own})
    holders: dict[str, list[RunStore]] = defaultdict(list)
    for store in stores:
        for label in store.meta("policies"):
            holders[label].append(store)
    read = {label: _Policy(label, own, about, seeds) for label, own in holders.items()}
    baseline = next((own for own in read.values() if own.is_baseline), None)
    policies = {label: own.result(baseline) for label, own in read.items()}
    summary = Summary(
        format=FORMAT,
        about=about,
        seeds=seeds,
        policies=policies,
        comparisons=compare_pairs(
            {label: read[label].tables for label, own in policies.items() if own.complete},
            [label for label, own in policies.items() if own.remembers],
        ),
        crashes=[crash for own in read.values() for crash in own.crashes],
    )
    if sweeps := [sweep for store in stores if (sweep := store.meta("sweep"))]:
        # A policy that several runs tuned keeps the points of the first.
        first = {own["policy"]: sweep for sweep in reversed(sweeps) for own in sweep["points"]}
        summary.sweep = Sweep(
            keys=list(dict.fromkeys(key for sweep in sweeps for key in sweep["keys"])),
            points=[own for s in sweeps for own in s["points"] if first[own["policy"]] is s],
        )
    summary.warnings = write_warnings(summary)
    summary.notes = summary.warnings + write_notes(summary, stores)
    summary.verdict = judge(summary)
    return summary


class _Policy:
    """One policy's outcomes by phase, from every store that holds some of its seeds."""

    def __init__(self, label: str, stores: list[RunStore], about: About, seeds: list[int]) -> None:
        self.label, self.about = label, about
        self.shape = seeds, about.eval_tasks
        self.identity = stores[0].meta("policies")[label]
        self.streams = [(store, seed) for store in stores for seed in store.meta("seeds")[label]]
        self.expected = about.eval_tasks * len(self.streams)
        self.crashes = [crash for store in stores for crash in store.crashes(label)]
        rows: dict[str, list[Row]] = defaultdict(list)
        for store in stores:
            for row in store.rows(label):
                rows[row.phase].append(row)
        self.phases: dict[str, list[Outcome]] = defaultdict(list)
        for phase, own in rows.items():
            self.phases[phase] = sorted(outcomes(own), key=lambda outcome: outcome.first.seed)
        self.held_out = self.phases["test"]
        self.tables = {name: table(self.held_out, name, *self.shape) for name in COMPARED}

    @property
    def is_baseline(self) -> bool:
        plain = self.identity.get("memory") in (None, "none") and not self.identity.get("pruner")
        return plain and not self.lacks_too_many

    @property
    def lacks_too_many(self) -> bool:
        missing = self.expected - len(self.held_out)
        return missing / self.expected > self.about.max_missing or not self.held_out

    def result(self, baseline: "_Policy | None") -> PolicyResult:
        details = self._details()
        return PolicyResult(
            memory=self.identity.get("memory"),
            pruner=self.identity.get("pruner"),
            errors=len(self.crashes),
            **self._headline(),
            **details,
            **self._training(priced=details["usd"] is not None),
            **self._protocol(baseline),
            **self._memory_facts(),
        )

    def _headline(self) -> Fields:
        played, expected = len(self.held_out), self.expected
        found: Fields = {"episodes": played, "missing": expected - played}
        found |= {name: mean(self.held_out, name) for name in (*QUALITIES, *MEANS)}
        found |= {
            f"{name}_ci": interval(name, own) if played else None
            for name, own in self.tables.items()
        }
        if self.lacks_too_many:
            # Episodes do not go missing at random, so the mean of the rest can be anything.
            for name in QUALITIES:
                earned = (found[name] or 0.0) * played
                found[f"{name}_range"] = earned / expected, (earned + found["missing"]) / expected
                found[name] = found[f"{name}_ci"] = None
        return found

    def _details(self) -> Fields:
        held_out = self.held_out
        summed = sums([outcome.values for outcome in held_out])
        measured = [name for name in MEASURED if name in summed]
        extra = [*measured, *_RETRIED * (summed.get("attempts", 0) > len(held_out))]
        extra += ["queries", "asked_memory_cost"] * ("asked_memory_cost" in summed)
        found: Fields = {name: mean(held_out, name) for name in extra}
        if "condition_holds" in summed:
            # Where the condition fails the empty memory is enough, which flatters every search.
            holds = [outcome for outcome in held_out if outcome["condition_holds"]]
            found["pruning"] = _means_by(
                held_out,
                lambda outcome: f"condition_{'holds' if outcome['condition_holds'] else 'fails'}",
                ("success", *_PRUNING),
            )
            found["pruning_by_type"] = _means_by(holds, lambda o: o.first.task_type, _PRUNING)
        if known := self.identity.get("learned_held_out"):
            found["learned_held_out"] = known
        if cost := self.identity.get("training_cost"):
            found["pruner_training_tokens"] = cost["tokens"]
        others = unnamed(summed)
        if fractions := [n for n in others if any(outcome[n] % 1 for outcome in held_out)]:
            found["measures"] = {name: others.pop(name) / len(held_out) for name in fractions}
        purposes = [*PURPOSES[:3], *(p for p in ("learning", JUDGE) if summed.get(f"{p}_calls"))]
        tokens = {purpose: spending(summed, purpose, len(held_out)) for purpose in purposes}
        return found | {
            "tokens": tokens,
            "usd": dollars(tokens, priced=False),
            "events": {name: int(times) for name, times in others.items()},
            "modes": mode_shares(held_out),
            "by_seed": _means_by(held_out, lambda outcome: outcome.first.seed, COMPARED),
            "by_type": _means_by(held_out, lambda o: o.first.task_type, (*COMPARED, *measured)),
        }

    def _training(self, *, priced: bool) -> Fields:
        """What building one memory took, and its success in and between the rounds."""
        updates = [
            as_learning(counts)
            for store, seed in self.streams
            for counts in store.learning_counts(self.label, seed)
        ]
        played = [outcome.values for outcome in self.phases["train"] + self.phases["relearn"]]
        summed, count = sums(played + updates), len(self.streams)
        whole, learning = totals(summed), totals(sums(updates))
        tokens = {str(purpose): spending(summed, purpose, count) for purpose in PURPOSES}
        rounds = _grouped(self.phases["train"], lambda outcome: outcome.first.round)
        curve = _grouped(self.phases["curve"], lambda outcome: outcome.first.round)
        if curve and self.held_out:
            curve[self.held_out[0].first.round] = self.held_out
        return {
            "training_calls_per_seed": whole["model_calls"] / count,
            "learning_calls_per_seed": learning["model_calls"] / count,
            "training_tokens_per_seed": _tokens(whole) / count,
            "learning_tokens_per_seed": _tokens(learning) / count,
            "training_usd_per_seed": dollars(tokens, priced=priced),
            "training_tokens": tokens,
            "training_events": {name: int(times) for name, times in unnamed(summed).items()},
            "rounds": [
                Round(
                    round=at,
                    episodes=len(own),
                    success=mean(own, "success") or 0.0,
                    score=mean(own, "score") or 0.0,
                    modes=mode_shares(own),
                )
                for at, own in rounds.items()
            ],
            "curve": [curve_point(at, self._plotted(curve[at])) for at in sorted(curve)],
        }

    def _plotted(self, found: Sequence[Outcome]) -> dict[str, Values]:
        return {name: table(found, name, *self.shape) for name in ("success", self.about.headline)}

    def _protocol(self, baseline: "_Policy | None") -> Fields:
        if self.about.protocol == "frozen" or self.lacks_too_many:
            return {}
        plain = baseline.held_out if baseline and baseline is not self else []
        found: Fields = {"protocol": protocol_measures(self.phases, plain, *self.shape)}
        if self.about.protocol != "repair" and not self.about.train_env:
            found["stream"] = stream_curve(self.held_out, self._plotted(self.held_out), *self.shape)
        return found

    def _memory_facts(self) -> Fields:
        if self.identity.get("memory") in (None, "none"):
            return {}
        facts = [store.memory_facts(self.label, seed) for store, seed in self.streams]
        own = [fact.get("figures", {}) for fact in facts]
        seconds = (store.learning_seconds(self.label, seed) or None for store, seed in self.streams)
        found = MemoryFacts(
            judges_itself=bool(self.identity.get("judges_itself")),
            items=_average(fact.get("items") for fact in facts),
            bytes=_average(fact.get("bytes") for fact in facts),
            figures={
                name: statistics.fmean(figures[name] for figures in own if name in figures)
                for name in sorted(set().union(*own))
            },
            learning_seconds=_average(seconds),
        )
        return {"memory_facts": found}


def _tokens(summed: dict[str, float]) -> float:
    return summed["prompt_tokens"] + summed["reply_tokens"]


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
