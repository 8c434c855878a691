"""The account of what an episode's actor was shown, and what was kept from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from jc_envs import Decision, Observation, Origin, Record
from jc_envs.pruning.selection import Selection
from jc_envs.task_env import hook

from .jointcore_pruning import read_by

Records = tuple[Record, ...]
MOST_LISTED = 64


@dataclass(frozen=True, slots=True)
class LeftOut:
    """The records that were there at one decision and did not reach the actor.

    Attributes:
        step: The step's number, from 0.
        total: How many there were, whether a pruner, the memory budget or the actor left them out.
        records: Those that the task needed, and then up to 64 others. Of a corpus that many tasks
            share, no others are listed.
        needed: How many of `records`, from the first on, the env says that the task needed.
    """

    step: int
    total: int
    records: Records
    needed: int


class Account:
    """Takes note of every step, for `Played`, which describes the attributes."""

    def __init__(self, env: gym.Env[Observation, str]) -> None:
        self.figures: Counter[str] = Counter()
        self.env_records: dict[str, Record] = {}
        self.recalled: dict[str, Record] = {}
        self.offered: dict[str, Record] = {}
        self.shown: list[tuple[str, ...]] = []
        self.left_out: list[LeftOut] = []
        self.made: list[Origin] = []
        self.searches: list[tuple[int, Records, Selection]] = []
        self.mode: str | None = None
        self.memory_tokens = 0
        self.dropped_by_actor = 0
        self._tokens: dict[str, int] = {}
        self._over_budget: Records = ()
        self._measure, self._corpus_id = hook(env, "measure_memory"), hook(env, "corpus_id")
        self._oracle_records = hook(env, "oracle_records")

    def add(self, observation: Observation, info: dict[str, Any], decision: Decision) -> None:
        """Call this before the env takes the step."""
        if found := info.get("recall"):
            self.offered |= {record.id: record for record in found.records}
            self.made += found.made
            self.mode = self.mode or found.mode
            self._tokens, self._over_budget = info["recall_tokens"], info.get("over_budget", ())
        shown = read_by(decision, observation["memory"])
        if info.get("decision", True):
            whole = info.get("unpruned", observation["memory"])
            in_corpus = bool(self._corpus_id(info.get("task_id")))
            self.dropped_by_actor += len(observation["memory"]) - len(shown)
            self._add_records(shown, whole, in_corpus)
            self._add_left_out(shown, whole, in_corpus)
            self._add_costs(shown, whole, info)
        self.shown.append(tuple([record.id for record in shown]))

    def _add_records(self, shown: Records, whole: Records, in_corpus: bool) -> None:
        # Pruning hides the env's records from the actor, and not from the memory. But a corpus of
        # thousands is not copied into every episode.
        for record in shown if in_corpus else whole:
            if not record.recalled:
                self.env_records[record.id] = record
        for record in shown:
            if record.recalled:
                self.recalled[record.id] = record
                self.memory_tokens += self._tokens.get(record.id, 0)

    def _add_left_out(self, shown: Records, whole: Records, in_corpus: bool) -> None:
        total = len(whole) + len(self._over_budget) - len(shown)
        if not total:
            return
        shown_ids = {record.id for record in shown}
        needed_ids = {record.id for record in self._oracle_records() or ()}
        absent = [record for record in (*whole, *self._over_budget) if record.id not in shown_ids]
        needed = [record for record in absent if record.id in needed_ids]
        if in_corpus:
            absent = [record for record in absent if record.recalled]
        others = [record for record in absent if record.id not in needed_ids]
        listed = (*needed, *others[:MOST_LISTED])
        self.left_out.append(LeftOut(len(self.shown), total, listed, len(needed)))

    def _add_costs(self, shown: Records, whole: Records, info: dict[str, Any]) -> None:
        cost = _cost(shown)
        costs: dict[str, Any] = {"memory_cost": cost, **self._measure(shown)}
        costs["unpruned_memory_cost"] = cost
        if whole and (selection := info.get("selection")):
            self.searches.append((len(self.shown), whole, selection))
            costs["unpruned_memory_cost"] = _cost(whole)
            costs["queries"], costs["exhausted_searches"] = selection.queries, selection.exhausted
            costs["asked_memory_cost"] = info["asked_memory_cost"]
            if info["decided"] is None:  # The search never asked about the kept records.
                costs["asked_memory_cost"] += cost
        self.figures.update(costs)


def _cost(records: Sequence[Record]) -> float:
    return sum(record.cost for record in records)
