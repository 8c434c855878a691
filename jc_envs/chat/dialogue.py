"""What a model is asked at each step, and how its reply is read.

The built-in actors and the `Chat` wrapper both use these classes, so a model that is trained
through `Chat` meets the same prompts, and is read in the same way, when it is compared.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import gymnasium as gym

from .._util.shortening import largest
from ..experience import Observation, Step
from ..model import NO_KNOWN_LIMIT, Message, Model
from ..prompts import Template, read_prompt
from ..task_env import TaskEnv, hook
from ..tools import Tool
from ..usage import count_event
from .actions import Parsed, bracket_verbs, parse_reply
from .free_text import read_free_text, read_tool_call
from .placements import has_placements
from .prompt import Room, StepPrompt
from .settings import ActorSettings
from .tool_text import described
from .wording import spoken_part

SHORT_LIST = 8
SHORT_ANSWER_TOKENS = 32
FREE_TEXT_TOKENS = 1024


@dataclass(frozen=True, slots=True)
class Asking:
    """One request to a model.

    Attributes:
        messages: The chat so far.
        max_tokens: The room for the reply.
        stop: Where the reply is to end.
        tools: The tools that go beside the messages.
        shown: The ids of the records in the messages, if some had to be left out.
    """

    messages: list[Message]
    max_tokens: int
    stop: tuple[str, ...] = ()
    tools: tuple[Tool, ...] = ()
    shown: tuple[str, ...] | None = None


class PlayerDialogue:
    """The dialogue of a task that is played step by step.

    Args:
        action_syntax: The env's description of its actions.
        settings: How to ask.
        model: The model that the prompts must fit. Without one, nothing is ever left out.
        one_line_actions: Whether an action is a short command even where none is listed.
    """

    def __init__(
        self,
        action_syntax: str,
        settings: ActorSettings,
        model: Model | None = None,
        one_line_actions: bool = False,
    ) -> None:
        self.settings = settings
        self.verbs = bracket_verbs(action_syntax)
        self.enforces = settings.enforce_actions and getattr(model, "enforces_allowed", False)
        self._model = model
        self._action_syntax = action_syntax
        self._one_line_actions = one_line_actions
        self._translates = settings.translate_actions and has_placements(action_syntax)
        self._native_tools = settings.native_tools and (
            model is None or getattr(model, "takes_tools", False)
        )
        most_listed = {
            "auto": SHORT_LIST if self.enforces else math.inf,
            "always": math.inf,
            "never": 0,
        }[settings.list_actions]
        self._prompt = self._unlisted_prompt = StepPrompt(action_syntax, settings, most_listed)
        if action_syntax == TaskEnv.action_syntax:
            # The default syntax speaks of listed actions, which misleads where there are none.
            self._unlisted_prompt = StepPrompt("", settings, most_listed)
        follow_up = read_prompt("actor_follow_up", settings.prompts)
        self._follow_up = Message(role="user", content=follow_up)

    def ask(self, observation: Observation, history: Sequence[Step]) -> Asking:
        tools = observation.get("tools", ())
        max_tokens = self._action_tokens(observation)
        if self.settings.thoughts:
            max_tokens += self.settings.thought_tokens
        prompt = self._prompt if observation["actions"] else self._unlisted_prompt
        messages, shown = prompt.build(observation, history, self._room(observation, max_tokens))
        if "tools" in observation and not (tools and self._native_tools):
            messages, tools = described(messages, tools), ()
        # An answer in free text may have a line that only begins with the word.
        stop = "\nObservation" if self.takes_commands(observation) else "\nObservation:"
        return Asking(messages, max_tokens, (stop,), tools, shown)

    def read(self, reply: str, observation: Observation, *, cut: bool = False) -> Parsed:
        """The action in a reply. `cut` says that the reply ended at its limit."""
        listed, tools = observation["actions"], observation.get("tools")
        if tools and (call := read_tool_call(reply, tools, cut=cut)):
            return call
        if self.takes_commands(observation):
            command = spoken_part(reply).partition("\nObservation")[0]
            parsed = parse_reply(command, listed, self.verbs, cut=cut, translates=self._translates)
            return replace(parsed, reply=reply)
        asked = "\n".join([self._action_syntax, observation["task"], observation["observation"]])
        whole = read_free_text(reply, asked, cut=cut)
        if tools:  # To decline is a message to the user like any other.
            spellings = {action.casefold(): action for action in listed}
            action = spellings.get(whole.action.casefold(), whole.action)
            return replace(whole, action=action, found=bool(action))
        if self.verbs and not self._is_call(whole.action):
            parsed = parse_reply(reply, (), self.verbs, cut=cut)
            if parsed.found and self._is_call(parsed.action):
                return parsed
        return whole

    def follow_up(self, asked: Asking, parsed: Parsed, observation: Observation) -> Asking:
        """The request for the action alone, after a thought that gave none."""
        thought = parsed.thought
        if model := self._model:
            # A server's count of its own reply can be well below our estimate of it.
            while model.count_tokens(thought) - model.count_tokens("") > asked.max_tokens:
                thought = thought[: len(thought) * 3 // 4]
        said = Message(role="assistant", content=f"Thought: {thought}")
        messages = [*asked.messages, said, self._follow_up]
        return replace(asked, messages=messages, max_tokens=self._action_tokens(observation))

    def takes_commands(self, observation: Observation) -> bool:
        """Whether the next action is one short line, and not free text or a tool call."""
        is_command = bool(observation["actions"]) or self._one_line_actions
        return is_command and not observation.get("tools")

    def _is_call(self, action: str) -> bool:
        return action.endswith("]") and action.partition("[")[0] in self.verbs

    def _action_tokens(self, observation: Observation) -> int:
        if self.takes_commands(observation):
            return self.settings.action_tokens
        context = self._model.context_size if self._model else NO_KNOWN_LIMIT
        by_default = max(min(FREE_TEXT_TOKENS, context // 4), self.settings.action_tokens)
        return self.settings.answer_tokens or by_default

    def _room(self, observation: Observation, reply_tokens: int) -> Room | None:
        model: Any = self._model
        if model is None or model.context_size >= NO_KNOWN_LIMIT:
            return None
        tokens = model.context_size - reply_tokens
        if self.settings.thoughts:
            tokens -= model.count_tokens([self._follow_up]) + self._action_tokens(observation)
        if "tools" not in observation:
            return Room(tokens, model.count_tokens)
        tools = observation["tools"]
        if tools and self._native_tools:
            return Room(tokens, partial(model.count_tokens, tools=tools))
        return Room(tokens, lambda messages: model.count_tokens(described(messages, tools)))


class ReaderDialogue:
    """The dialogue of a question about records.

    The prompt is one message, which suits chat models and Flan-T5 alike: the records in their
    order, the env's instruction, and the question. If it does not fit the model's context, the
    last records go, and that is counted.

    Args:
        settings: How to ask.
        model: The model that the prompt must fit. Without one, nothing is ever left out.
        official_limit: The benchmark's own limit on a reply's tokens, if it has one.
    """

    def __init__(
        self, settings: ActorSettings, model: Model | None = None, official_limit: int | None = None
    ) -> None:
        self.max_tokens = settings.answer_tokens or official_limit or SHORT_ANSWER_TOKENS
        self.limit_is_official = self.max_tokens == official_limit
        self._model = model
        fields = ("passages", "instruction", "question")
        self._template = Template("reader", fields, settings.prompts)

    def ask(self, observation: Observation, history: Sequence[Step] = ()) -> Asking:
        text, count = self.fitted(observation)
        records, shown = observation["memory"], None
        if count < len(records):
            count_event("cut_prompts")
            count_event("dropped_records", len(records) - count)
            shown = tuple(record.id for record in records[:count])
        return Asking([Message(role="user", content=text)], self.max_tokens, shown=shown)

    def read(self, reply: str, observation: Observation, *, cut: bool = False) -> Parsed:
        """An answer that was cut is scored as far as it goes, as the benchmarks do."""
        return read_free_text(reply, f"{observation['task']}\n{observation['observation']}")

    def fitted(self, observation: Observation) -> tuple[str, int]:
        """The prompt, and the number of records in it."""
        records, model = observation["memory"], self._model

        def text(count: int) -> str:
            return self._template.fill(
                passages="\n".join(record.text for record in records[:count]),
                instruction=observation["observation"],
                question=observation["task"],
            ).lstrip()

        if model is None or model.context_size >= NO_KNOWN_LIMIT:
            return text(len(records)), len(records)
        room = model.context_size - self.max_tokens

        def fits(count: int) -> bool:
            return model.count_tokens(text(count)) <= room

        count = min(len(records), max(room, 0))  # A record takes a token at least.
        if not fits(count):
            count = largest(count - 1, fits)
        return text(count), count


def dialogue_for(
    env: gym.Env[Any, Any], settings: ActorSettings, model: Model | None = None
) -> PlayerDialogue | ReaderDialogue:
    """The dialogue that the env's built-in actor holds."""
    if hook(env, "default_actor") == "reader":
        return ReaderDialogue(settings, model, getattr(env.unwrapped, "answer_limit", None))
    syntax = hook(env, "action_syntax")
    return PlayerDialogue(syntax, settings, model, hook(env, "one_line_actions"))
