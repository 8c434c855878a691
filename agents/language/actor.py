"""An actor that asks a language model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from jc_envs import Decision, Model, Observation, Step
from jc_envs.chat.actions import Parsed
from jc_envs.chat.dialogue import Asking, PlayerDialogue
from jc_envs.chat.settings import ActorSettings
from jc_envs.usage import count_event

from ..models.backend import OPEN_ARGUMENT
from .answering import count_answer, reply_to

__all__ = ["ActorSettings", "LanguageModelActor"]


class Reading(NamedTuple):
    """A reply as it was read, whether it ended at its limit, and `Decision.shown`."""

    parsed: Parsed
    cut: bool
    shown: tuple[str, ...] | None


class LanguageModelActor:
    """An `Actor` for any task env. It keeps no state, so threads and processes can share it.

    A step is one call. With thoughts, a second call asks for the action alone if the first gave
    none, or gave one that is not allowed where actions are enforced.

    Args:
        model: Any `Model`.
        action_syntax: ``env.unwrapped.action_syntax``. A ``verb[argument]`` in it for which the
            env lists nothing, such as WebShop's search, stays possible under enforcement.
        settings: Defaults to ``ActorSettings()``.
        thoughts: If given, it takes the place of ``settings.thoughts``.
        one_line_actions: ``env.unwrapped.one_line_actions``. If true, one command is taken out of
            a reply even where the env lists no actions. Otherwise such an env gets it whole.
    """

    def __init__(
        self,
        model: Model,
        action_syntax: str,
        settings: ActorSettings | None = None,
        thoughts: bool | None = None,
        one_line_actions: bool = False,
    ) -> None:
        self.model = model
        self.action_syntax = action_syntax
        self.settings = settings or ActorSettings()
        if thoughts is not None:
            self.settings = self.settings.model_copy(update={"thoughts": thoughts})
        self.thoughts = self.settings.thoughts
        self._dialogue = PlayerDialogue(action_syntax, self.settings, model, one_line_actions)

    def __call__(self, observation: Observation, history: Sequence[Step], seed: int) -> Decision:
        parsed, cut, shown = self.read(observation, history, seed)
        count_answer(parsed.reply, at_our_limit=cut and not parsed.found)
        if not parsed.found:
            count_event("unparsed_actions")
        if parsed.translated:
            count_event("translated_actions")
        return Decision(parsed.action, parsed.thought if self.thoughts else "", shown)

    def read(self, observation: Observation, history: Sequence[Step], seed: int) -> Reading:
        """Ask the model for the next action, and read its reply."""
        asking, allowed = self._dialogue.ask(observation, history), self._allowed(observation)
        if not self.thoughts:
            return self._ask(asking, observation, seed, allowed)
        first = self._ask(asking, observation, seed, allowed=())
        if first.parsed.found and self._permits(first.parsed.action, allowed):
            return first
        count_event("follow_up_calls")
        follow_up = self._dialogue.follow_up(asking, first.parsed, observation)
        second = self._ask(follow_up, observation, seed, allowed)
        return second._replace(parsed=replace(second.parsed, thought=first.parsed.thought))

    def _ask(
        self, asking: Asking, observation: Observation, seed: int, allowed: Sequence[str]
    ) -> Reading:
        reply, cut = reply_to(self.model, asking, seed, stop=asking.stop, allowed=allowed)
        if reply in allowed:
            return Reading(Parsed(reply, reply=reply), False, asking.shown)
        return Reading(self._dialogue.read(reply, observation, cut=cut), cut, asking.shown)

    def _allowed(self, observation: Observation) -> tuple[str, ...]:
        """What decoding is held to: the listed actions, and the verbs for which none is listed."""
        if not self.settings.enforce_actions or observation.get("tools"):
            return ()
        listed = observation["actions"]
        covered = {action.partition("[")[0] for action in listed}
        open_verbs = [verb for verb in self._dialogue.verbs if verb not in covered]
        return (*listed, *(verb + OPEN_ARGUMENT for verb in open_verbs))

    def _permits(self, action: str, allowed: Sequence[str]) -> bool:
        if not (self._dialogue.enforces and allowed):
            return True
        return action in allowed or action.partition("[")[0] + OPEN_ARGUMENT in allowed
