"""The outcome log, and the policies that choose a mode from it."""

import math
import random
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from jc_envs import Task

from ..retrieval import Floats
from .settings import MODES, MemorySettings, Mode
from .shelves import Shelf

TOKENS_PER_UNIT = 10_000
_NO_SUPPORT = 1e-12


def reward(outcome: float, synthesis_calls: float, cost_weight: float) -> float:
    """clip(y − λκ, −1, 1)."""
    return min(max(outcome - cost_weight * synthesis_calls, -1.0), 1.0)


def priced(outcome: float, calls: int, tokens: int, settings: MemorySettings) -> float:
    """The reward, with κ in the unit that the settings name."""
    cost = calls if settings.cost_unit == "calls" else tokens / TOKENS_PER_UNIT
    return reward(outcome, cost, settings.cost_weight)


@dataclass(frozen=True, slots=True)
class LoggedOutcome:
    """One entry of the outcome log. Its place in the log is its timestamp.

    Attributes:
        episode: The episode's id.
        task: The task's text.
        mode: The mode that was used.
        outcome: y, the success or the score.
        synthesis_calls: κ in calls.
        reward: clip(y − λκ, −1, 1).
        tokens: Those of synthesis, and of memory that the actor read. 0 in the first release.
    """

    episode: str
    task: str
    mode: Mode
    outcome: float
    synthesis_calls: int
    reward: float
    tokens: int = 0


class Evidence(NamedTuple):
    """For each mode, N = Σ wᵢ and Σ wᵢrᵢ."""

    support: Floats
    rewards: Floats

    @property
    def supported(self) -> list[int]:
        return [int(mode) for mode in np.flatnonzero(self.support > _NO_SUPPORT)]


class OutcomeLog(Shelf):
    def __init__(self, settings: MemorySettings) -> None:
        super().__init__(settings.retrieval)
        self.settings = settings
        self._entries: dict[str, LoggedOutcome] = {}
        self._modes = array("b")
        self._rewards = array("d")

    def __iter__(self) -> Iterator[LoggedOutcome]:
        return iter(self._entries.values())

    def add(self, entry: LoggedOutcome) -> None:
        """Append an entry, unless its episode is in the log already."""
        if entry.episode not in self._entries:
            self._enter(entry.episode, entry.task)
            self._entries[entry.episode] = entry
            self._modes.append(MODES.index(entry.mode))
            self._rewards.append(entry.reward)

    def evidence_near(self, task: str) -> Evidence:
        """From the task's neighbours, with wᵢ = similarityᵢ · γ^ageᵢ."""
        similarity = self.similarities(task)
        near = np.flatnonzero(similarity >= self.settings.similarity_threshold)
        if most := self.settings.log_entries:
            near = near[np.argsort(similarity[near].round(9), kind="stable")[-most:]]
        return self._weigh(near, similarity[near])

    def evidence_overall(self) -> Evidence:
        """From all tasks, with wᵢ = γ^ageᵢ."""
        return self._weigh(np.delete(np.arange(len(self)), self._hidden), 1.0)

    def _weigh(self, places: NDArray[np.intp], similarity: Floats | float) -> Evidence:
        # An entry in quarantine does not age the others.
        newer_hidden = len(self._hidden) - np.searchsorted(self._hidden, places)
        age = len(self) - 1 - places - newer_hidden
        weights = similarity * np.exp(np.maximum(age * math.log(self.settings.gamma), -100))
        modes, rewards = np.asarray(self._modes)[places], np.asarray(self._rewards)[places]

        def by_mode(values: Floats) -> Floats:
            return np.bincount(modes, values, len(MODES)).astype(np.float64)

        return Evidence(by_mode(weights), by_mode(weights * rewards))


class ModePolicy(Protocol):
    def __call__(self, task: Task, log: OutcomeLog, chance: random.Random) -> Mode: ...


def explores(task: Task, log: OutcomeLog, chance: random.Random) -> bool:
    """Whether the warm-up or the exploration override calls for a random mode."""
    settings = log.settings
    return task.training and (
        len(log) < settings.warmup or chance.random() < settings.exploration_rate
    )


def bandit(task: Task, log: OutcomeLog, chance: random.Random) -> Mode:
    """The highest Σ wᵢrᵢ / N + c·√(ln(1 + ΣN) / N). In evaluation c is 0."""
    settings = log.settings
    if explores(task, log, chance):
        return chance.choice(MODES)
    evidence = log.evidence_near(task.text)
    if task.training and len(evidence.supported) < len(MODES):
        return chance.choice([m for i, m in enumerate(MODES) if i not in evidence.supported])
    if not evidence.supported:
        evidence = log.evidence_overall()
    if not evidence.supported:
        return settings.untrained_mode
    bonus = settings.exploration_bonus if task.training else 0.0
    log_total = math.log1p(evidence.support.sum())

    def score(mode: int) -> float:
        support = float(evidence.support[mode])
        mean = float(evidence.rewards[mode]) / support
        return round(mean + bonus * math.sqrt(log_total / support), 9)

    return MODES[max(evidence.supported, key=score)]


def random_mode(task: Task, log: OutcomeLog, chance: random.Random) -> Mode:
    return chance.choice(MODES)


@dataclass(frozen=True)
class FixedMode:
    mode: Mode

    def __call__(self, task: Task, log: OutcomeLog, chance: random.Random) -> Mode:
        return self.mode


MODE_POLICIES: dict[str, ModePolicy] = {
    "bandit": bandit,
    "random": random_mode,
    **{mode: FixedMode(mode) for mode in MODES},
}
