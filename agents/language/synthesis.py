"""Turning episodes into guidance and abstractions with a language model."""

import re
from collections.abc import Sequence

from jc_envs import Episode, Model, Task, UsageError
from jc_envs.usage import count_event

from ..prompts import read_prompt
from ..transcript import trajectory_text

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])(?:\s+|$)")
_SHORTEST_CUT = 40


def list_items(reply: str) -> list[str]:
    """The distinct lines of a reply, without list marks, headings and fences."""
    lines = (_LIST_MARK.sub("", line).strip() for line in reply.splitlines())
    items = (line for line in lines if re.search(r"\w", line) and not line.endswith(":"))
    return list(dict.fromkeys(item for item in items if not item.startswith(("#", "```"))))


def _without_middle(text: str, length: int) -> str:
    """The task stands at the start of a trajectory, and the outcome at its end."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[...]\n{text[-length // 2 :]}"


class LanguageSynthesizer:
    """A `Synthesizer` that makes one model call for each answer.

    Args:
        model: The language model.
        max_tokens: The longest reply.
        prompts: A folder whose files replace the built-in prompts.
    """

    def __init__(self, model: Model, max_tokens: int = 256, prompts: str | None = None) -> None:
        self.model = model
        self.max_tokens = max_tokens
        self.prompts = prompts

    def guide(
        self, mode: str, task: Task, successes: Sequence[Episode], failures: Sequence[Episode]
    ) -> str:
        return self.ask(mode, successes, failures, task=task.text, observation=task.observation)

    def abstract(self, successes: Sequence[Episode], failures: Sequence[Episode]) -> Sequence[str]:
        return list_items(self.ask("abstraction", successes, failures))

    def ask(
        self,
        name: str,
        successes: Sequence[Episode] = (),
        failures: Sequence[Episode] = (),
        **fields: str,
    ) -> str:
        """The reply to the prompt `name`, with its placeholders filled.

        If that overflows the context, the last episodes go until one of each outcome is left,
        and then the middle of the longest texts. The event ``cut_synthesis_prompts`` counts this.
        """
        template = read_prompt(name, self.prompts)
        parts = {key: [value] for key, value in fields.items()}
        parts["successes"] = [trajectory_text(episode) for episode in successes]
        parts["failures"] = [trajectory_text(episode) for episode in failures]
        if strays := sorted(set(_PLACEHOLDER.findall(template)) - parts.keys()):
            known = ", ".join(f"{{{key}}}" for key in parts)
            raise UsageError(f"The prompt {name}.txt has {{{strays[0]}}}. It can use: {known}.")
        length = max((len(text) for texts in parts.values() for text in texts), default=0)

        def fill(placeholder: re.Match[str]) -> str:
            texts = (_without_middle(text, length) for text in parts[placeholder[1]])
            return "\n\n".join(texts) or "(none)"

        whole = prompt = _PLACEHOLDER.sub(fill, template)
        while self.model.count_tokens(prompt) + self.max_tokens > self.model.context_size:
            most = max(parts["failures"], parts["successes"], key=len)
            if len(most) > 1:
                most.pop()
            elif length > _SHORTEST_CUT:
                length = length * 4 // 5
            else:
                raise UsageError(
                    f"The prompt {name}.txt and a reply of {self.max_tokens} tokens leave no room "
                    f"in a context of {self.model.context_size}. Lower synthesis_tokens, shorten "
                    "the prompt, or raise --context-size."
                )
            prompt = _PLACEHOLDER.sub(fill, template)
        if prompt != whole:
            count_event("cut_synthesis_prompts")
        return self.model.generate(prompt, max_tokens=self.max_tokens).strip()
