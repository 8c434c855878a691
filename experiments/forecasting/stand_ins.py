"""A model and an actor for rehearsals. They get the real prompts, count them, and cost nothing."""

import json
import random
from collections.abc import Mapping, Sequence
from typing import Any

from jc_envs import Decision, Observation, Step
from jc_envs.agents.forecast import Cost
from jc_envs.agents.models import LanguageModel
from jc_envs.model import Prompt
from jc_envs.usage import Purpose, count_call

from ..planning.envs import Env
from ..planning.plan import Plan
from ..planning.players import built_in_actor

LIKELY_SHARE_OF_LIMIT = 0.4
"""How much of its room a model uses for advice, a thought or its thinking."""
_ITEMS_IN_A_LIST = 2
_WORDS = ("go", "to", "the", "box", "and", "use", "it", "if", "you", "see", "one", "then", "put")


class CountingModel:
    """Counts each prompt as the real model would, and answers with made-up words.

    Attributes:
        reply: If it is set, the reply to every prompt.
    """

    takes_schema = True

    def __init__(self, model: LanguageModel) -> None:
        self.reply: str | None = None
        self.context_size = model.context_size
        self.enforces_allowed = model.enforces_allowed
        self.count_tokens = model.count_tokens
        self._chance = random.Random(0)

    def generate(
        self,
        prompt: Prompt,
        *,
        max_tokens: int = 256,
        schema: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> str:
        room = int(LIKELY_SHARE_OF_LIMIT * max_tokens)
        reply = self.reply
        if reply is None:
            reply = json.dumps(self._filled(schema, schema, room)) if schema else self.words(room)
        count_call(self.count_tokens(prompt), self.count_tokens(reply) - self.count_tokens(""))
        return reply

    def choose(self, prompt: Prompt, options: Sequence[str]) -> str:
        count_call(self.count_tokens(prompt), 1)
        return options[0]

    def words(self, count: int) -> str:
        """Short words that differ from call to call, so that no memory drops them as repeats."""
        return " ".join(self._chance.choices(_WORDS, k=max(count, 1))) + "."

    def _filled(self, schema: Mapping[str, Any], root: Mapping[str, Any], room: int) -> Any:
        """A value that the JSON schema allows, with about `room` words in it."""
        if "$ref" in schema:
            return self._filled(root["$defs"][schema["$ref"].rpartition("/")[2]], root, room)
        if "anyOf" in schema:
            return self._filled(schema["anyOf"][0], root, room)
        if "enum" in schema:
            return schema["enum"][0]
        match schema.get("type"):
            case "object":
                fields = schema.get("properties", {})
                return {k: self._filled(v, root, room // len(fields)) for k, v in fields.items()}
            case "array":
                share = room // _ITEMS_IN_A_LIST
                return [self._filled(schema["items"], root, share) for _ in range(_ITEMS_IN_A_LIST)]
            case "string":
                return self.words(room)
            case "boolean":
                return True
            case _:
                return 1


class Prompter:
    """Has the built-in actor build its prompt for a step whose action is already decided."""

    def __init__(self, plan: Plan, env: Env, thinks: bool, thought_share: float) -> None:
        self._model = CountingModel(plan.model) if plan.model else None
        self._thought = ""
        if self._model:
            settings = plan.spec.actor
            self._actor = built_in_actor(env, self._model, settings, thinks)
            if thinks or settings.thoughts:
                self._thought = self._model.words(int(thought_share * settings.thought_tokens))

    def decide(
        self, action: str, observation: Observation, history: Sequence[Step], seed: int
    ) -> Decision:
        if self._model:
            thought = self._thought
            self._model.reply = f"Thought: {thought}\nAction: {action}" if thought else action
            self._actor(observation, history, seed)
        return Decision(action, self._thought)


def likely_cost(
    model: LanguageModel | None, counts: Mapping[str, float], purposes: Sequence[Purpose]
) -> Cost:
    """The cost of the calls that a meter counted for these purposes, with the real model."""
    total = Cost()
    for purpose in purposes:
        if calls := counts.get(f"{purpose}_calls", 0):
            asked = model.synthesis if model and purpose in ("synthesis", "learning") else model
            thinking = LIKELY_SHARE_OF_LIMIT * asked.settings.thinking_tokens if asked else 0
            prompt = counts.get(f"{purpose}_prompt_tokens", 0) / calls
            reply = counts.get(f"{purpose}_reply_tokens", 0) / calls
            total += Cost.of(asked, calls, prompt, reply + thinking)
    return total
