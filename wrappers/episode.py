"""The one episode loop."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from jc_envs import Actor, Decision, Episode, Observation, Origin, Record, Step, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.pruning.selection import Selection
from jc_envs.task_digest import digest_of
from jc_envs.usage import Meter, metered

from .account import Account, LeftOut
from .deciders import Reasoned, as_decision, counted, episode_seed, step_taken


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
        left_out: For each decision at which some records did not reach the actor, which they were.
        dropped_gold: The records that the task needed and a keeper had dropped, as JSON values.
    """

    episode: Episode
    figures: dict[str, float]
    offered: tuple[Record, ...]
    shown: tuple[tuple[str, ...], ...]
    made: tuple[Origin, ...]
    searches: tuple[tuple[int, tuple[Record, ...], Selection], ...]
    paid_calls: int
    left_out: tuple[LeftOut, ...] = ()
    dropped_gold: tuple[dict[str, Any], ...] = ()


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
    episode = OpenEpisode(env, seed, options)
    with metered("acting") as meter:
        episode.reset()
        episode.play(actor)
    return episode.result(meter, id, round)


class OpenEpisode:
    """An episode under way, for a caller that takes the steps itself.

    Attributes:
        observation: What the env last showed, like `info`.
        steps: The steps so far.
        done: Whether the episode is over.
    """

    def __init__(
        self, env: gym.Env[Observation, str], seed: int | None, options: dict[str, Any] | None
    ) -> None:
        self.observation: Observation
        self.info: dict[str, Any] = {}
        self.steps: list[Step] = []
        self.done = False
        self._env, self._seed, self._options = env, seed, options
        self._account = Account(env)
        self._unanswered: str | None = None

    def reset(self) -> None:
        self._begin(*self._env.reset(seed=self._seed, options=self._options))

    def play(self, actor: Actor) -> None:
        """Let an actor take every step."""
        chance = self.info.get("actor_seed") or stable_seed(episode_seed(self._env, self._seed), 0)
        while not self.done:
            decided = self.info.get("decided") if self.info.get("decider") is actor else None
            if decided is None:
                decided = counted("acting", actor, self.observation, tuple(self.steps), chance)
            self.step(as_decision(decided))

    def step(self, decision: Decision) -> None:
        self._account.add(self.observation, self.info, decision)
        action = self._unanswered = Reasoned.of(decision)
        observation, _, terminated, truncated, info = self._env.step(action)
        self._arrive(action, observation, info)
        self.done = terminated or truncated

    def forfeit(self, observation: Observation, info: dict[str, Any]) -> None:
        """End as a failure, because a wrapper raised. Give what the env inside it last showed."""
        if not self.info:
            self._begin(observation, info)
        elif self._unanswered is not None:
            self._arrive(self._unanswered, observation, info)
        self.info = {**self.info, "success": False, "score": 0.0}
        self.done = True

    def result(self, meter: Meter, id: str = "episode", round: int = 0) -> Played:
        """The finished episode. `meter` was open from its reset to its end."""
        account, info, counts = self._account, self.info, meter.counts
        figures = {**counts, **account.figures, **info.get("figures", {})}
        figures["invalid_actions"] = sum(not step.valid for step in self.steps)
        if account.dropped_by_actor > figures.get("dropped_records", 0):
            # Our actors count these themselves. A user's actor only says what it was shown.
            figures["dropped_records"] = account.dropped_by_actor
        episode = Episode(
            id,
            self._task_id,
            self.observation["task"],
            tuple(self.steps),
            self.observation["observation"],
            bool(info["success"]),
            _checked_score(self._env, info, self._task_id),
            round=round,
            attempt=len((self._options or {}).get("failures", ())),
            records=tuple(account.env_records.values()),
            recalled=tuple(account.recalled.values()),
            mode=account.mode,
            synthesis_calls=int(counts["synthesis_calls"]),
            task_type=str(info.get("task_type", "all")),
            memory_tokens=account.memory_tokens,
            synthesis_tokens=int(
                counts["synthesis_prompt_tokens"] + counts["synthesis_reply_tokens"]
            ),
            task_digest=self._digest,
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
            tuple(account.left_out),
            tuple(info.get("dropped_gold", ())),
        )

    def _begin(self, observation: Observation, info: dict[str, Any]) -> None:
        self.observation, self.info = observation, info
        self._task_id = info["task_id"]
        self._digest = digest_of(self._env, self._task_id, observation["task"])

    def _arrive(self, action: str, observation: Observation, info: dict[str, Any]) -> None:
        self.steps.append(step_taken(self.observation, action, info))
        self.observation, self.info, self._unanswered = observation, info, None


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
