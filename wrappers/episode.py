"""The one episode loop, and the account of what its actor was shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from jc_envs import Actor, Decision, Episode, Observation, Origin, Record, Step, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.pruning.selection import Selection
from jc_envs.task_digest import digest_of
from jc_envs.task_env import hook
from jc_envs.usage import metered

from .deciders import Reasoned, as_decision, counted, episode_seed, step_taken
from .jointcore_pruning import read_by


@dataclass(frozen=True, slots=True)
class Played:
    """A finished episode with its account.

    Attributes:
        episode: What a memory learns from.
        figures: Calls and tokens by purpose, memory cost, events, and the env's own measures.
        offered: All that the memory recalled within its budget, before any pruning.
        shown: For each step, the ids of the records that reached the actor.
        made: The origins of the records that were made for this task only.
        searches: For each pruned step, its number, its whole memory and its `Selection`.
        paid_calls: The calls that were in no cache.
    """

    episode: Episode
    figures: dict[str, float]
    offered: tuple[Record, ...]
    shown: tuple[tuple[str, ...], ...]
    made: tuple[Origin, ...]
    searches: tuple[tuple[int, tuple[Record, ...], Selection], ...]
    paid_calls: int


def play_episode(
    env: gym.Env[Observation, str],
    actor: Actor,
    *,
    seed: int | None = None,
    options: dict[str, Any] | None = None,
    id: str = "episode",
    round: int = 0,
) -> Played:
    """Play one episode to its end, as `compare`, `explain` and training do.

    Args:
        env: A task env, bare or inside `MemoryObservation` and then `JointCorePruning`. What the
            pruner's actor has already decided on the kept records is not asked again.
        actor: ``actor(observation, history, seed)``.
        seed: The reset's seed, like `options`.
        id: The episode's id, like its `round`.
    """
    account = _Account(env)
    steps: list[Step] = []
    with metered("acting") as meter:
        observation, info = env.reset(seed=seed, options=options)
        task_id, over = info["task_id"], False
        digest = digest_of(env, task_id, observation["task"])
        chance = info.get("actor_seed") or stable_seed(episode_seed(env, seed), 0)
        while not over:
            decided = info.get("decided") if info.get("decider") is actor else None
            if decided is None:
                decided = counted("acting", actor, observation, tuple(steps), chance)
            decision = as_decision(decided)
            account.add(observation, info, decision)
            action, before = Reasoned.of(decision), observation
            observation, _, terminated, truncated, info = env.step(action)
            steps.append(step_taken(before, action, info))
            over = terminated or truncated
    figures = {**meter.counts, **account.figures, **info.get("figures", {})}
    figures["invalid_actions"] = sum(not step.valid for step in steps)
    synthesis = (meter.counts[f"synthesis_{kind}_tokens"] for kind in ("prompt", "reply"))
    episode = Episode(
        id,
        task_id,
        observation["task"],
        tuple(steps),
        observation["observation"],
        bool(info["success"]),
        _checked_score(env, info, task_id),
        round=round,
        attempt=len((options or {}).get("failures", ())),
        records=tuple(account.own.values()),
        recalled=tuple(account.recalled.values()),
        mode=account.mode,
        synthesis_calls=int(meter.counts["synthesis_calls"]),
        task_type=str(info.get("task_type", "all")),
        memory_tokens=account.memory_tokens,
        synthesis_tokens=int(sum(synthesis)),
        task_digest=digest,
        right_answer=info.get("right_answer"),
    )
    return Played(
        episode,
        {name: float(value) for name, value in figures.items()},
        tuple(account.offered.values()),
        tuple(account.shown),
        tuple(account.made),
        tuple(account.searches),
        meter.paid_calls,
    )


class _Account:
    def __init__(self, env: gym.Env[Observation, str]) -> None:
        self.figures: Counter[str] = Counter()
        self.own: dict[str, Record] = {}
        self.recalled: dict[str, Record] = {}
        self.offered: dict[str, Record] = {}
        self.shown: list[tuple[str, ...]] = []
        self.made: list[Origin] = []
        self.searches: list[tuple[int, tuple[Record, ...], Selection]] = []
        self.mode: str | None = None
        self.memory_tokens = 0
        self._tokens: dict[str, int] = {}
        self._measure, self._corpus_id = hook(env, "measure_memory"), hook(env, "corpus_id")

    def add(self, observation: Observation, info: dict[str, Any], decision: Decision) -> None:
        if found := info.get("recall"):
            self.offered |= {record.id: record for record in found.records}
            self.made += found.made
            self.mode, self._tokens = self.mode or found.mode, info["recall_tokens"]
        shown = read_by(decision, observation["memory"])
        if info.get("decision", True):
            self._add_decision(shown, info.get("unpruned", observation["memory"]), info)
        self.shown.append(tuple(record.id for record in shown))

    def _add_decision(
        self, shown: Sequence[Record], whole: tuple[Record, ...], info: dict[str, Any]
    ) -> None:
        # Pruning hides the env's records from the actor, and not from the memory. But a corpus of
        # thousands is not copied into every episode.
        for record in shown if self._corpus_id(info.get("task_id")) else whole:
            if not record.recalled:
                self.own[record.id] = record
        for record in shown:
            if record.recalled:
                self.recalled[record.id] = record
                self.memory_tokens += self._tokens.get(record.id, 0)
        selection = info.get("selection") if whole else None
        costs: dict[str, Any] = {"memory_cost": _cost(shown), **self._measure(shown)}
        costs["unpruned_memory_cost"] = _cost(whole) if selection else costs["memory_cost"]
        if selection:
            self.searches.append((len(self.shown), whole, selection))
            costs |= {"queries": selection.queries, "exhausted_searches": selection.exhausted}
            unasked = costs["memory_cost"] if info["decided"] is None else 0
            costs["asked_memory_cost"] = info["asked_memory_cost"] + unasked
        self.figures.update(costs)


def _cost(records: Sequence[Record]) -> float:
    return sum(record.cost for record in records)


def _checked_score(env: gym.Env[Observation, str], info: dict[str, Any], task_id: str) -> float:
    """A `TaskEnv` clips its score, which would turn 50 of 100 into a full one."""
    unclipped = getattr(getattr(env.unwrapped, "scene", None), "score", None) or 0.0
    for score in (unclipped, info["score"]):
        if not (score <= 1 + 1e-6 and info["score"] >= 0):
            raise UsageError(
                f"The env gave task {task_id!r} the score {score}. A score runs from 0 to 1: "
                "divide it by the best score there is."
            )
    return float(info["score"])
