"""A user's agent in the place of an actor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from jc_envs import Decision, Observation, Record, UsageError
from jc_envs.pruning import prune
from jc_envs.pruning.catalog import Chain
from jc_envs.usage import count_call, count_event, metered
from jc_envs.wrappers.episode import OpenEpisode

from ..models import LanguageModel
from .attempt import Attempt, run_agent

_SAMPLE = tuple(Record(str(number), f"record {number}") for number in range(3))


@dataclass(frozen=True)
class AgentLoop:
    """Plays whole episodes with `agent`, whose calls `model` answers."""

    agent: Callable[[Attempt], Any]
    model: LanguageModel | None

    def play(self, episode: OpenEpisode, check: Callable[[], None]) -> None:
        """Play an episode that was just reset. `check` runs before each step, and may raise.

        An agent that returns before the end has given up, and the episode ends where it stands.
        """

        def take_step(action: str) -> tuple[Observation, bool]:
            check()
            episode.step(Decision(action))
            return episode.observation, episode.done

        seed = episode.info.get("actor_seed", 0)
        with metered("acting") as meter:
            run_agent(self.agent, episode.observation, take_step, self.model, seed)
        if not meter.counts["acting_calls"]:  # As for an actor: a step is a call of unknown size.
            for _ in episode.steps:
                count_call()
        if not episode.done:
            count_event("unfinished_attempts")

    def check_pruner(self, pruner: Chain) -> None:
        """Refuse a built-in pruner that asks the actor, before anything is paid for.

        A user's own pruner is refused when it first asks.
        """
        for stage in pruner if isinstance(pruner, tuple) else (pruner,):
            if not callable(stage):
                prune(_SAMPLE, self, stage, question="record", cheapest=(), likelihood=self)

    def __call__(self, *asked: object, **named: object) -> NoReturn:
        """A pruner, or `explain`, asks what the actor would do at one step."""
        raise UsageError(
            "This pruner asks the actor the same step again with other records, and an --agent "
            "can only play a whole episode. Choose a pruner that asks nothing, such as bm25:K or "
            "top-k, or give a function for one step with --actor."
        )
