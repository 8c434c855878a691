"""Asking a model for one of a few labels, as a search over records does many times."""

import re
from collections.abc import Sequence
from pathlib import Path

from jc_envs import Model, UsageError
from jc_envs.usage import metered

from ..models.backend import PROMPT_CUT_BY_SERVER
from ..prompts import read_prompt

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Template:
    """A prompt file that must use exactly these `fields`, each written as ``{field}``."""

    def __init__(self, name: str, fields: Sequence[str], folder: str | Path | None) -> None:
        self.text = read_prompt(name, folder)
        if wrong := sorted(set(_PLACEHOLDER.findall(self.text)) ^ set(fields)):
            listed = ", ".join(f"{{{field}}}" for field in fields)
            fault = "lacks" if wrong[0] in fields else "has"
            raise UsageError(f"The prompt {name}.txt {fault} {{{wrong[0]}}}. It takes: {listed}.")

    def fill(self, **values: str) -> str:
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.text)


def choose_uncut(model: Model, prompt: str, labels: Sequence[str]) -> str | None:
    """The model's choice. A cut prompt stops the search: its lost records would look useless."""
    with metered("selection") as meter:
        label = model.choose(prompt, labels)
    if meter.counts[PROMPT_CUT_BY_SERVER]:
        raise UsageError(
            "The server cut a prompt, so the records that it lost would look useless. Raise the "
            "server's context (OLLAMA_CONTEXT_LENGTH for Ollama), and give a new --model-revision "
            "so that its old replies are not reused."
        )
    return label
