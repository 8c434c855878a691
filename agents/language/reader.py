"""An actor that answers a question from passages, with one call to a language model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jc_envs import Decision, Model, Observation, Record, Step
from jc_envs.chat.dialogue import ReaderDialogue
from jc_envs.chat.settings import ActorSettings

from .answering import count_answer, reply_to

__all__ = ["Reader"]


class Reader:
    """The `Actor` of the envs that ask questions about records. It keeps no state.

    Args:
        model: Any `Model`.
        prompts: A folder whose ``reader.txt`` replaces the built-in one.
        answer_tokens: The room for an answer. By default it is `official_limit`, or else 32.
        official_limit: The benchmark's own limit on a reply's tokens. An answer that ends there
            is an ordinary one, and does not count against ranking the policy.
    """

    def __init__(
        self,
        model: Model,
        prompts: str | Path | None = None,
        answer_tokens: int | None = None,
        official_limit: int | None = None,
    ) -> None:
        self.model = model
        folder = None if prompts is None else str(prompts)
        settings = ActorSettings.parse({"prompts": folder, "answer_tokens": answer_tokens})
        self._dialogue = ReaderDialogue(settings, model, official_limit)

    def __call__(
        self, observation: Observation, history: Sequence[Step] = (), seed: int = 0
    ) -> Decision:
        asking = self._dialogue.ask(observation)
        reply, cut = reply_to(self.model, asking, seed)
        answer = self._dialogue.read(reply, observation).action
        count_answer(answer, at_our_limit=cut and not self._dialogue.limit_is_official)
        return Decision(answer, shown=asking.shown)

    @property
    def likelihood(self) -> Callable[[Observation, str], tuple[float, int]] | None:
        """Gives an answer's summed log-probability and its tokens. None if the model cannot."""
        return self._likelihood if getattr(self.model, "scores_replies", False) else None

    def prompt(self, observation: Observation) -> tuple[str, Sequence[Record]]:
        """What the model is asked, and the records in it."""
        text, count = self._dialogue.fitted(observation)
        return text, observation["memory"][:count]

    def _likelihood(self, observation: Observation, answer: str) -> tuple[float, int]:
        model: Any = self.model
        tokens = max(model.count_tokens(answer) - model.count_tokens(""), 1)
        return model.log_probability(self.prompt(observation)[0], answer), tokens
