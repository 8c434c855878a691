"""An actor that answers a question from passages, with one call to a language model."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jc_envs import Decision, Model, Observation, Record, Step
from jc_envs.usage import count_event, current_meter, metered

from .judging import Template

__all__ = ["Reader"]

ANSWER_TOKENS = 32
_LABEL = re.compile(r"\A\W*answer\W*:\**", re.IGNORECASE)


class Reader:
    """The `Actor` of the evidence envs. It keeps no state.

    The prompt is one message, which suits chat models and Flan-T5 alike: the records in their
    order, the env's instruction, and the question. If it does not fit the model's context, the
    last records go, and the cut is counted.

    Args:
        model: Any `Model`.
        prompts: A folder whose ``reader.txt`` replaces the built-in one.
        answer_tokens: The room for an answer.
    """

    def __init__(
        self, model: Model, prompts: str | Path | None = None, answer_tokens: int = ANSWER_TOKENS
    ) -> None:
        self.model = model
        self.answer_tokens = answer_tokens
        self._template = Template("reader", ("passages", "instruction", "question"), prompts)

    def __call__(
        self, observation: Observation, history: Sequence[Step] = (), seed: int = 0
    ) -> Decision:
        prompt, shown = self.prompt(observation)
        dropped = len(observation["memory"]) - len(shown)
        if dropped:
            count_event("cut_prompts")
            count_event("dropped_records", dropped)
        meter = current_meter()
        chance = f"/{seed}" if getattr(self.model, "samples", False) else ""
        with metered(meter.purpose, repetition=meter.repetition + chance):
            reply = self.model.generate(prompt, max_tokens=self.answer_tokens)
        answer = " ".join(_LABEL.sub("", reply).split())
        return Decision(answer, shown=tuple(record.id for record in shown) if dropped else None)

    @property
    def likelihood(self) -> Callable[[Observation, str], tuple[float, int]] | None:
        """Gives an answer's summed log-probability and its tokens. None if the model cannot."""
        return self._likelihood if getattr(self.model, "scores_replies", False) else None

    def _likelihood(self, observation: Observation, answer: str) -> tuple[float, int]:
        model: Any = self.model
        tokens = max(model.count_tokens(answer) - model.count_tokens(""), 1)
        return model.log_probability(self.prompt(observation)[0], answer), tokens

    def prompt(self, observation: Observation) -> tuple[str, Sequence[Record]]:
        """What the model is asked, and the records in it."""
        records, room = observation["memory"], self.model.context_size - self.answer_tokens

        def text(count: int) -> str:
            return self._template.fill(
                passages="\n".join(record.text for record in records[:count]),
                instruction=observation["observation"],
                question=observation["task"],
            ).lstrip()

        def too_long(count: int) -> bool:
            return self.model.count_tokens(text(count)) > room

        count = min(len(records), room)  # A record takes a token at least.
        if too_long(count):
            count = bisect_left(range(1, count), True, key=too_long)
        return text(count), records[:count]
