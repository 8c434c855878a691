"""Asking a model for one of a few labels, as a search over records does many times."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from jc_envs import Model, UsageError
from jc_envs.prompts import Template
from jc_envs.usage import metered

from ..models.backend import PROMPT_CUT_BY_SERVER

__all__ = ["Template", "choose_uncut", "uncut"]

Reply = TypeVar("Reply")


def choose_uncut(model: Model, prompt: str, labels: Sequence[str]) -> str | None:
    """The model's choice, on the whole prompt."""
    return uncut(lambda: model.choose(prompt, labels))


def uncut(ask: Callable[[], Reply]) -> Reply:
    """A model's reply. A cut prompt stops the search: its lost records would look useless."""
    with metered("selection") as meter:
        reply = ask()
    if meter.counts[PROMPT_CUT_BY_SERVER]:
        raise UsageError(
            "The server cut a prompt, so the records that it lost would look useless. Raise the "
            "server's context (OLLAMA_CONTEXT_LENGTH for Ollama), and give a new --model-revision "
            "so that its old replies are not reused."
        )
    return reply
