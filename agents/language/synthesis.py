"""Turning episodes into guidance and abstractions with a language model."""

from collections.abc import Sequence

from jc_envs import Episode, Model, Task, UsageError
from jc_envs._util.shortening import without_middle
from jc_envs.chat.wording import refuses
from jc_envs.prompts import Template
from jc_envs.usage import count_event, current_meter, metered

from ..models.backend import PromptRefusedError
from ..transcript import COMPACT_LENGTH, trajectory_text
from .advice import list_items

_SHORTEST_CUT = 40


class LanguageSynthesizer:
    """A `Synthesizer` that makes one model call for each answer.

    Args:
        model: The language model.
        max_tokens: The longest reply.
        prompts: A folder whose files replace the built-in prompts.
        length: That of a trajectory in a prompt, as for `trajectory_text`.
    """

    def __init__(
        self,
        model: Model,
        max_tokens: int = 256,
        prompts: str | None = None,
        length: int | None = COMPACT_LENGTH,
    ) -> None:
        self.length = length
        self.model = model
        self.max_tokens = max_tokens
        self.prompts = prompts

    def guide(
        self, mode: str, task: Task, successes: Sequence[Episode], failures: Sequence[Episode]
    ) -> str:
        return self.ask(mode, successes, failures, task=task.text, observation=task.observation)

    def abstract(self, successes: Sequence[Episode], failures: Sequence[Episode]) -> Sequence[str]:
        return self.items("abstraction", successes, failures)

    def items(
        self,
        name: str,
        successes: Sequence[Episode] = (),
        failures: Sequence[Episode] = (),
        **fields: str,
    ) -> list[str]:
        """The pieces of advice in the reply, less one that the reply's limit broke off."""
        with metered(current_meter().purpose) as meter:
            items = list_items(self.ask(name, successes, failures, **fields))
        return items[:-1] if meter.counts["cut_replies"] and len(items) > 1 else items

    def ask(
        self,
        name: str,
        successes: Sequence[Episode] = (),
        failures: Sequence[Episode] = (),
        **fields: str,
    ) -> str:
        """The reply to the prompt `name`, with its placeholders filled. A refusal is empty.

        If that overflows the context, the last episodes go until one of each outcome is left,
        and then the middle of the longest texts. The event ``cut_synthesis_prompts`` counts this.
        """
        parts = {key: [value] for key, value in fields.items()}
        parts["successes"] = [trajectory_text(episode, self.length) for episode in successes]
        parts["failures"] = [trajectory_text(episode, self.length) for episode in failures]
        template = Template(name, (), self.prompts, optional=list(parts))
        length = max((len(text) for texts in parts.values() for text in texts), default=0)

        def fill() -> str:
            cut = {key: (without_middle(t, length) for t in texts) for key, texts in parts.items()}
            return template.fill(**{key: "\n\n".join(cut[key]) or "(none)" for key in cut})

        whole = prompt = fill()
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
            prompt = fill()
        if prompt != whole:
            count_event("cut_synthesis_prompts")
        try:
            reply = self.model.generate(prompt, max_tokens=self.max_tokens).strip()
            if not refuses(reply):
                return reply
        except PromptRefusedError:
            # An episode can be left out with its cause, but an update would block its run.
            if current_meter().purpose != "learning":
                raise
        count_event("refused_synthesis_prompts")
        return ""
