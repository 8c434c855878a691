"""Anti-persistence: guidance is made for one task, and then discarded."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from jc_envs import Episode, Model, Origin, Recall, Record, Task
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import unknown
from jc_envs.pruning.policy_file import Array

from .learned_mode import LearnedMode, mode_features
from .modes import MODE_POLICIES, LoggedOutcome, OutcomeLog, priced
from .persistent import ExperienceMemory
from .settings import MODES, MemorySettings, Mode

_OUTCOMES = TypeAdapter(list[LoggedOutcome])


def _as_mode(name: str | None) -> Mode:
    for mode in MODES:
        if mode == name:
            return mode
    raise unknown("mode", name, MODES)


class AntiPersistenceMemory(ExperienceMemory):
    name = "anti-persistence"
    summary = "Stores episodes, and makes guidance for each task that it then discards."
    reconstructed = True
    modes = MODES
    _reads = (
        *ExperienceMemory._reads,
        "log_entries",
        "keep_guidance",
        "outcome",
        "cost_weight",
        "cost_unit",
        "gamma",
        "exploration_bonus",
        "exploration_rate",
        "warmup",
        "untrained_mode",
    )

    def __init__(self, model: Model | None, settings: MemorySettings, seed: int) -> None:
        super().__init__(model, settings, seed)
        self._policy: str | LearnedMode = "bandit"
        self._log = OutcomeLog(settings)
        self._shelves.append(self._log)

    @property
    def outcomes(self) -> tuple[LoggedOutcome, ...]:
        """The outcome log, oldest first."""
        return tuple(self._log)

    def choose_mode(self, task: Task) -> Mode:
        """The mode for a task, from the outcome log alone."""
        if task.mode is not None:
            return _as_mode(task.mode)
        chance = random.Random(stable_seed("mode", self.seed, task.seed, task.text, len(self._log)))
        policy = MODE_POLICIES[self._policy] if isinstance(self._policy, str) else self._policy
        return policy(task, self._log, chance)

    def mode_features(self, task: Task) -> Array:
        """What a learned mode policy sees: the task's words, and each mode's past rewards."""
        return mode_features(task.text, self._log)

    def reward(self, episode: Episode) -> float:
        """clip(y − λκ, −1, 1)."""
        tokens = episode.memory_tokens + episode.synthesis_tokens
        return priced(self._outcome(episode), episode.synthesis_calls, tokens, self.settings)

    def log_outcomes(self, episodes: Sequence[Episode]) -> None:
        """Add training episodes to the outcome log. `learn` adds any that are still missing."""
        for episode in self._admitted(episodes):
            if episode.mode is not None:
                self._log.add(
                    LoggedOutcome(
                        episode.id,
                        episode.task,
                        _as_mode(episode.mode),
                        self._outcome(episode),
                        episode.synthesis_calls,
                        self.reward(episode),
                        episode.memory_tokens + episode.synthesis_tokens,
                    )
                )

    def _take_argument(self, name: str) -> None:
        if name in MODE_POLICIES:
            self._policy = name
        elif "." in name or "/" in name:
            self._policy = LearnedMode.from_file(name)
            self._met_tasks |= self._policy.policy.met_tasks or set()
        else:
            raise unknown("mode policy", name, [*MODE_POLICIES, "FILE.zip"])

    def _outcome(self, episode: Episode) -> float:
        return float(episode.success if self.settings.outcome == "success" else episode.score)

    def _recall(self, task: Task) -> Recall:
        mode = self.choose_mode(task)
        settings = self.settings
        won, lost = self._trajectories.nearest(task.text, settings.successes, settings.failures)
        kept = self._abstractions.nearest(task.text, settings.abstractions)
        used_failures = lost if mode == "corrective" else []
        sources = lost if mode == "corrective" else won
        text = ""
        if mode != "none" and sources:
            text = self.synthesizer.guide(
                mode, task, [m.episode for m in won], [m.episode for m in used_failures]
            ).strip()
        if not text:
            return Recall(self._joined(kept, [*won, *lost], task), mode)
        positions = [match.position for match in (*won, *used_failures)]
        current_round = self._round + 1 if task.training else self._round
        origin = self._guidance(mode, text, positions, current_round)
        guidance = Record(origin.id, text, relevance=1.0)
        return Recall((guidance, *(r for r in kept if r.text != text)), mode, (origin,))

    def _guidance(self, mode: str, text: str, positions: Sequence[int], round: int) -> Origin:
        # Recalling may leave no trace, and an episode brings back only the id and the text. So
        # the id spells out where the sources are stored.
        sources = tuple(self._trajectories.ids[position] for position in positions)
        digest = stable_seed(text, *sources) % 16**8
        id = f"{mode}-{digest:08x}-{'.'.join(map(str, positions))}"
        return Origin(id, "guidance", text, sources, round=round)

    def _origin_of(self, record: Record, episode: Episode) -> Origin | None:
        """The origin of a record, if it is guidance that this memory made."""
        places = record.id.rpartition("-")[2].split(".")
        if all(place.isdecimal() and int(place) < len(self._trajectories) for place in places):
            positions = [int(place) for place in places]
            origin = self._guidance(episode.mode or "", record.text, positions, episode.round)
            if origin.id == record.id:
                return origin
        return None

    def _learn(self, episodes: Sequence[Episode]) -> None:
        self.log_outcomes(episodes)
        keep = self.settings.keep_guidance
        for episode in episodes:
            for record in episode.recalled:
                if record.id not in self._lineage.origins and (
                    origin := self._origin_of(record, episode)
                ):
                    self._lineage.add(origin if keep else replace(origin, text=""))
                    if keep:
                        self._abstractions.add(origin, [episode.task])
            self._enter_episode(episode, keep=True)

    def _state(self) -> dict[str, Any]:
        policy = self._policy
        return {
            **super()._state(),
            "mode_policy": policy if isinstance(policy, str) else policy.weights(),
            "outcomes": _OUTCOMES.dump_python(list(self._log)),
        }

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        policy = state["mode_policy"]
        if isinstance(policy, str):
            self._take_argument(policy)
        else:
            self._policy = LearnedMode.from_weights(policy)
        for entry in _OUTCOMES.validate_python(state["outcomes"]):
            self._log.add(entry)
