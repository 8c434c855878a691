"""An actor that asks a language model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from jc_envs import Decision, Message, Model, Observation, Step
from jc_envs.alfworld.syntax import has_placements
from jc_envs.chat.actions import Parsed, bracket_verbs, parse_reply
from jc_envs.chat.prompt import ActorPrompt
from jc_envs.prompts import read_prompt
from jc_envs.settings import Settings
from jc_envs.usage import count_event, current_meter, metered

from ..models.backend import OPEN_ARGUMENT

__all__ = ["ActorSettings", "LanguageModelActor"]

SHORT_LIST = 8
_INVENTED_OBSERVATION = ("\nObservation",)


class ActorSettings(Settings):
    """How the language-model actor asks.

    Attributes:
        thoughts: Whether the model writes a thought before each action, as in ReAct.
        enforce_actions: Whether a model that can be held to the listed actions is.
        translate_actions: Whether a placement in ALFWorld's other grammar is translated.
        list_actions: Whether the prompt lists the actions. ``auto`` leaves out a list of more
            than 8 that is enforced anyway, since it would be most of each step's new tokens.
        action_tokens: The room for an action.
        thought_tokens: The room for a thought.
        prompts: A folder whose files replace the built-in prompts of the same name.
    """

    thoughts: bool = False
    enforce_actions: bool = True
    translate_actions: bool = True
    list_actions: Literal["auto", "always", "never"] = "auto"
    action_tokens: int = Field(default=64, ge=1)
    thought_tokens: int = Field(default=128, ge=1)
    prompts: str | None = None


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
    """

    def __init__(
        self,
        model: Model,
        action_syntax: str,
        settings: ActorSettings | None = None,
        thoughts: bool | None = None,
    ) -> None:
        self.model = model
        self.settings = settings = settings or ActorSettings()
        self.thoughts = settings.thoughts if thoughts is None else thoughts
        self._enforces = settings.enforce_actions and getattr(model, "enforces_allowed", False)
        self._verbs = bracket_verbs(action_syntax)
        self._translates = settings.translate_actions and has_placements(action_syntax)
        self.action_syntax = action_syntax
        most_listed = {
            "auto": SHORT_LIST if self._enforces else math.inf,
            "always": math.inf,
            "never": 0,
        }[settings.list_actions]
        self._prompt = ActorPrompt(
            model, action_syntax, settings.prompts, thoughts=self.thoughts, most_listed=most_listed
        )
        self._follow_up = Message(
            role="user", content=read_prompt("actor_follow_up", settings.prompts)
        )

    def __call__(self, observation: Observation, history: Sequence[Step], seed: int) -> Decision:
        parsed, shown = self.read(observation, history, seed)
        if not parsed.found:
            count_event("unparsed_actions")
        if parsed.translated:
            count_event("translated_actions")
        return Decision(parsed.action, parsed.thought if self.thoughts else "", shown)

    def read(
        self, observation: Observation, history: Sequence[Step], seed: int
    ) -> tuple[Parsed, tuple[str, ...] | None]:
        """The model's reply as it was read, and `Decision.shown`."""
        meter = current_meter()
        # Without sampling, episodes that reach the same prompt can share its cached reply.
        chance = f"/{seed}" if getattr(self.model, "samples", False) else ""
        with metered(meter.purpose, repetition=meter.repetition + chance):
            ask = self._think_and_act if self.thoughts else self._ask_action
            chat, shown = self._prompt.build(observation, history, self._room())
            return ask(chat, observation), shown

    def _room(self) -> int:
        """The tokens that the replies leave for the prompt."""
        room = self.model.context_size - self.settings.action_tokens
        if self.thoughts:
            room -= self.settings.thought_tokens + self.settings.action_tokens
            room -= self.model.count_tokens([self._follow_up])
        return room

    def _think_and_act(self, chat: Sequence[Message], observation: Observation) -> Parsed:
        model, listed = self.model, observation["actions"]
        reply_tokens = self.settings.thought_tokens + self.settings.action_tokens
        parsed = self._ask(chat, listed, reply_tokens)
        if parsed.found and self._permits(parsed.action, listed):
            return parsed
        count_event("follow_up_calls")
        thought = parsed.thought
        # A server's count of its own reply can be well below our estimate of it.
        while model.count_tokens(thought) - model.count_tokens("") > reply_tokens:
            thought = thought[: len(thought) * 3 // 4]
        chat = [*chat, Message(role="assistant", content=f"Thought: {thought}"), self._follow_up]
        return replace(self._ask_action(chat, observation), thought=thought)

    def _ask_action(self, chat: Sequence[Message], observation: Observation) -> Parsed:
        listed = observation["actions"]
        return self._ask(chat, listed, self.settings.action_tokens, self._allowed(listed))

    def _ask(
        self, chat: Sequence[Message], listed: Sequence[str], most: int, allowed: Sequence[str] = ()
    ) -> Parsed:
        with metered(current_meter().purpose) as meter:
            reply = self.model.generate(
                chat, max_tokens=most, stop=_INVENTED_OBSERVATION, allowed=allowed
            )
        if reply in allowed:
            return Parsed(reply, reply=reply)
        cut = bool(meter.counts["cut_replies"])
        return parse_reply(reply, listed, self._verbs, cut=cut, translates=self._translates)

    def _allowed(self, listed: Sequence[str]) -> tuple[str, ...]:
        """What decoding is held to: the listed actions, and the verbs for which none is listed."""
        if not self.settings.enforce_actions:
            return ()
        covered = {action.partition("[")[0] for action in listed}
        return (*listed, *(verb + OPEN_ARGUMENT for verb in self._verbs if verb not in covered))

    def _permits(self, action: str, listed: Sequence[str]) -> bool:
        allowed = self._allowed(listed) if self._enforces else ()
        return not allowed or bool({action, action.partition("[")[0] + OPEN_ARGUMENT} & {*allowed})
