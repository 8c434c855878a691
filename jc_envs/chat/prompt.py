"""The language-model actor's prompt, laid out so that each step's begins with the last one's.

The system message holds the instructions, the recalled records, the env's own records and the
task. Observations and actions follow as turns of a chat. Only the last turn lists actions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from jc_envs import Message, Model, Observation, Record, Step
from jc_envs.usage import count_event

from .._util.shortening import largest, opening_of, without_middle
from ..prompts import Template, read_prompt

OPENING_SHARE = 0.75
SHORTENED_LENGTH = 80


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
        self._instructions = {
            "action_syntax": action_syntax,
            "reply_format": read_prompt("actor_thoughts" if thoughts else "actor_plain", folder),
        }
        self._whole = Template("actor", ("memory", "task"), folder, list(self._instructions))
        self._bare = Template("actor", ("memory", "task"), folder, list(self._instructions))
        self._bare.text = self._bare.text.replace("{memory}\n\n", "")
        self._actions = Template("actor_actions", ("actions",), folder)
        self._recalled = Template("actor_memory", ("records",), folder)
        self._own = self._own_alone = Template("actor_records", ("records",), folder)
        # A folder from before actor_records.txt gives its one heading to the env's records too.
        if self._own.text == read_prompt("actor_records") and (
            self._recalled.text != read_prompt("actor_memory")
        ):
            self._own_alone = self._recalled

    def build(
        self, observation: Observation, history: Sequence[Step], room: int
    ) -> tuple[list[Message], tuple[str, ...] | None]:
        """A chat of at most `room` tokens, and the ids of its records if some had to go.

        What has to go is counted, and goes in this order.

        1. The last recalled records, until the system message takes at most three quarters of
           the room. That does not depend on the step.
        2. The env's last records likewise, if they do not fit beside the current observation.
        3. The ends of the oldest observations, and their thoughts, and then those steps whole:
           enough to free half of the room for steps, so that the next ones change nothing.
        4. The middle of the current observation.
        """
        count, task = self._model.count_tokens, observation["task"]
        now = _seen(observation["observation"]) + self._listing(observation["actions"])
        own = [record for record in observation["memory"] if not record.recalled]
        recalled = [record for record in observation["memory"] if record.recalled]
        share = int(room * OPENING_SHARE)
        shown = [*own, *self._fitting(task, own, recalled, share)]
        steps = [
            (_seen(step.observation), self._said(step.action, step.thought)) for step in history
        ]
        chat = _Chat(self._opening(task, shown), steps, now)
        if count(chat.messages()) > room:
            crowded = count(_Chat(chat.opening, [], now, len(history)).messages()) > room
            if own and crowded and count(self._opening(task, own)) > share:
                shown = self._fitting(task, [], own, share) or self._in_part(task, own[0], share)
                chat.opening = self._opening(task, shown)
            self._fit_steps(chat, history, task, room)

            def fits(length: int) -> bool:
                chat.now = without_middle(now, length)
                return count(chat.messages()) <= room

            if not fits(len(now)):
                chat.now = without_middle(now, largest(len(now), fits))
        lost = {
            "dropped_records": len(observation["memory"]) - len(shown),
            "cut_records": int(bool(shown) and shown[0] not in observation["memory"]),
            "dropped_steps": chat.dropped,
            "prompts_losing_steps": int(chat.dropped > 0),
            "cut_observations": int(chat.now != now),
        }
        lost["cut_prompts"] = int(any(lost.values()))
        for event, times in lost.items():
            if times:
                count_event(event, times)
        return chat.messages(), tuple(r.id for r in shown) if lost["dropped_records"] else None

    def _fitting(
        self, task: str, beside: list[Record], records: list[Record], room: int
    ) -> list[Record]:
        """The first records that fit, passing over any that would not fit alone."""

        def fits(shown: list[Record]) -> bool:
            return self._model.count_tokens(self._opening(task, beside + shown)) <= room

        if not records or fits(records):
            return records
        while records and not fits(records[:1]):
            records = records[1:]
        return records[: largest(len(records), lambda count: fits(records[:count]))]

    def _in_part(self, task: str, record: Record, room: int) -> list[Record]:
        """An env's one long document is worth more in part than not at all."""

        def part(length: int) -> list[Record]:
            return [Record(record.id, without_middle(record.text, length))] if length else []

        count = self._model.count_tokens
        return part(
            largest(len(record.text), lambda n: count(self._opening(task, part(n))) <= room)
        )

    def _fit_steps(self, chat: "_Chat", history: Sequence[Step], task: str, room: int) -> None:
        """Replay the episode's cuts, so that the result is that of the step before if it fits."""
        count = self._model.count_tokens
        blank = Message(role="user", content=""), Message(role="assistant", content="")
        template, per_step = count(""), count([*blank, blank[0]]) - count("")
        for_turns = room - count(_Chat(chat.opening, [], "", dropped=1).messages())
        last_turns = [_seen(step.observation) + self._listing(step.actions) for step in history]
        sizes = [count(seen + said) - template + per_step for seen, said in chat.steps]
        shortened = 0

        def shorten_one() -> None:
            nonlocal shortened
            step = history[shortened]
            seen = _seen(opening_of(step.observation, SHORTENED_LENGTH, task))
            chat.steps[shortened] = seen, self._said(step.action)
            sizes[shortened] = count("".join(chat.steps[shortened])) - template + per_step
            shortened += 1

        for end, last_turn in enumerate([*last_turns, chat.now]):
            free = for_turns - (count(last_turn) - template)
            if sum(sizes[chat.dropped : end]) > free:
                while shortened < end and sum(sizes[chat.dropped : end]) > free / 2:
                    shorten_one()
            if sum(sizes[chat.dropped : end]) > free:
                while chat.dropped < end and sum(sizes[chat.dropped : end]) > free / 2:
                    chat.dropped += 1
        # Turns counted one by one only come close to the count of the whole.
        while chat.dropped < len(history) and count(chat.messages()) > room:
            if shortened < len(history):
                shorten_one()
            else:
                chat.dropped += 1
        if shortened:
            count_event("shortened_prompts")

    def _opening(self, task: str, records: Sequence[Record]) -> str:
        recalled = [record.text for record in records if record.recalled]
        own = [record.text for record in records if not record.recalled]
        sections = (self._recalled, recalled), (self._own if recalled else self._own_alone, own)
        memory = "\n\n".join(
            heading.fill(records=("\n\n" if any("\n" in t for t in texts) else "\n").join(texts))
            for heading, texts in sections
            if texts
        )
        template = self._whole if memory else self._bare
        return template.fill(**self._instructions, memory=memory, task=task)

    def _listing(self, actions: Sequence[str]) -> str:
        if not 0 < len(actions) <= self._most_listed:
            return ""
        return "\n" + self._actions.fill(actions="\n".join(actions))

    def _said(self, action: str, thought: str = "") -> str:
        action = action or "(nothing)"  # Some servers refuse an empty turn.
        if not self._thoughts:
            return action
        return (f"Thought: {thought}\n" if thought else "") + f"Action: {action}"


@dataclass(slots=True)
class _Chat:
    opening: str
    steps: list[tuple[str, str]]
    now: str
    dropped: int = 0

    def messages(self) -> list[Message]:
        texts = [*(text for step in self.steps[self.dropped :] for text in step), self.now]
        if self.dropped:
            texts[0] = f"(Your earliest steps are left out.)\n{texts[0]}"
        turns = (
            Message(role="assistant" if place % 2 else "user", content=text)
            for place, text in enumerate(texts)
        )
        return [Message(role="system", content=self.opening), *turns]


def _seen(observation: str) -> str:
    return f"Observation: {observation}"
