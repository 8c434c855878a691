"""The language-model actor's prompt, laid out so that each step's begins with the last one's.

The first message holds the instructions, the memory and the task. Observations and actions
follow as turns of a chat. Only the last turn lists actions.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jc_envs import Message, Model, Observation, Step, UsageError
from jc_envs.usage import count_event

from ..prompts import read_prompt

OPENING_SHARE = 0.75
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDERS = {
    "actor": ("action_syntax", "reply_format", "memory", "task"),
    "actor_memory": ("records",),
    "actor_actions": ("actions",),
}
_MAY_BE_LEFT_OUT = {"action_syntax", "reply_format"}


class ActorPrompt:
    """Builds the chat for a step.

    Args:
        model: Counts the tokens.
        action_syntax: The env's description of its actions.
        folder: The user's own prompt files, if any.
        thoughts: Whether replies hold a thought.
        most_listed: A longer list of actions is not printed.
    """

    def __init__(
        self,
        model: Model,
        action_syntax: str,
        folder: str | None,
        *,
        thoughts: bool,
        most_listed: float,
    ) -> None:
        self._model = model
        self._thoughts = thoughts
        self._most_listed = most_listed
        self._templates = {name: _read_template(name, folder) for name in _PLACEHOLDERS}
        self._instructions = {
            "action_syntax": action_syntax,
            "reply_format": read_prompt("actor_thoughts" if thoughts else "actor_plain", folder),
        }

    def build(self, observation: Observation, history: Sequence[Step], room: int) -> list[Message]:
        """A chat of at most `room` tokens. What has to go is counted, and goes in this order.

        1. The last records, until the opening takes at most three quarters of the room.
        2. The oldest steps, enough to free half of the rest, so that the next steps drop nothing.
        3. The middle of the current observation.
        """
        records = [record.text for record in observation["memory"]]
        chat = _Chat(
            self._opening(observation["task"], records),
            [(_seen(step.observation), self._said(step)) for step in history],
            _seen(observation["observation"]) + self._listing(observation["actions"]),
        )
        if self._model.count_tokens(chat.messages()) <= room:
            return chat.messages()
        count_event("cut_prompts")
        chat.opening = self._short_opening(observation["task"], records, int(room * OPENING_SHARE))
        chat.dropped = self._steps_to_drop(chat, history, room)
        # Turns counted one by one only come close to the count of the whole.
        while chat.dropped < len(history) and self._model.count_tokens(chat.messages()) > room:
            chat.dropped += 1
        if chat.dropped:
            count_event("dropped_steps", chat.dropped)
        if self._model.count_tokens(chat.messages()) > room:
            count_event("cut_observations")
            whole = chat.now

            def fits(length: int) -> bool:
                chat.now = _without_middle(whole, length)
                return self._model.count_tokens(chat.messages()) <= room

            chat.now = _without_middle(whole, _most(len(whole), fits))
        return chat.messages()

    def _short_opening(self, task: str, records: Sequence[str], room: int) -> str:
        def fits(shown: Sequence[str]) -> bool:
            return self._model.count_tokens(self._opening(task, shown)) <= room

        if not records or fits(records):
            return self._opening(task, records)
        shown = records[: _most(len(records), lambda count: fits(records[:count]))]
        # A memory of one long text is worth more in part than not at all.
        if not shown and (
            length := _most(len(records[0]), lambda n: fits([_without_middle(records[0], n)]))
        ):
            shown = [_without_middle(records[0], length)]
            count_event("cut_records")
        if len(shown) < len(records):
            count_event("dropped_records", len(records) - len(shown))
        return self._opening(task, shown)

    def _steps_to_drop(self, chat: "_Chat", history: Sequence[Step], room: int) -> int:
        """Replay the episode's drops, so that the result is that of the step before if it fits."""
        count = self._model.count_tokens
        blank = Message(role="user", content=""), Message(role="assistant", content="")
        template, per_step = count(""), count([*blank, blank[0]]) - count("")
        room -= count(_Chat(chat.opening, [], "", dropped=1).messages())
        last_turns = [_seen(step.observation) + self._listing(step.actions) for step in history]
        sizes = [count(seen + said) - template + per_step for seen, said in chat.steps]
        dropped = 0
        for step, last_turn in enumerate([*last_turns, chat.now]):
            free = room - (count(last_turn) - template)
            if sum(sizes[dropped:step]) > free:
                while dropped < step and sum(sizes[dropped:step]) > free / 2:
                    dropped += 1
        return dropped

    def _opening(self, task: str, records: Sequence[str]) -> str:
        separator = "\n\n" if any("\n" in text for text in records) else "\n"
        memory = self._fill("actor_memory", records=separator.join(records)) if records else ""
        return self._fill("actor", **self._instructions, memory=memory, task=task)

    def _listing(self, actions: Sequence[str]) -> str:
        if not 0 < len(actions) <= self._most_listed:
            return ""
        return "\n" + self._fill("actor_actions", actions="\n".join(actions))

    def _said(self, step: Step) -> str:
        action = step.action or "(nothing)"  # Some servers refuse an empty turn.
        if not self._thoughts:
            return action
        return (f"Thought: {step.thought}\n" if step.thought else "") + f"Action: {action}"

    def _fill(self, name: str, **fields: str) -> str:
        template = self._templates[name]
        if fields.get("memory") == "":
            template = template.replace("{memory}\n\n", "")
        return _PLACEHOLDER.sub(lambda found: fields[found[1]], template)


@dataclass(slots=True)
class _Chat:
    opening: str
    steps: list[tuple[str, str]]
    now: str
    dropped: int = 0

    def messages(self) -> list[Message]:
        texts = [*(text for step in self.steps[self.dropped :] for text in step), self.now]
        gap = "(Your earliest steps are left out.)\n" if self.dropped else ""
        texts[0] = f"{self.opening}\n{gap}{texts[0]}"
        return [
            Message(role="assistant" if place % 2 else "user", content=text)
            for place, text in enumerate(texts)
        ]


def _read_template(name: str, folder: str | None) -> str:
    template = read_prompt(name, folder)
    known, used = _PLACEHOLDERS[name], set(_PLACEHOLDER.findall(template))
    if strays := sorted(used - set(known)):
        listed = ", ".join(f"{{{field}}}" for field in known)
        raise UsageError(f"The prompt {name}.txt has {{{strays[0]}}}. It can use: {listed}.")
    if missing := sorted(set(known) - used - _MAY_BE_LEFT_OUT):
        raise UsageError(
            f"The prompt {name}.txt lacks {{{missing[0]}}}, so the model would never see that. "
            "Put it back."
        )
    return template


def _seen(observation: str) -> str:
    return f"Observation: {observation}"


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """The largest number up to `limit` that fits, or 0."""
    return bisect_left(range(1, limit + 1), True, key=lambda number: not fits(number))


def _without_middle(text: str, length: int) -> str:
    return f"{text[: length - length // 2]} [...] {text[len(text) - length // 2 :]}"
