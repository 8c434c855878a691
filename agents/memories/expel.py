"""ExpeL: rules distilled from training tasks, kept by vote."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter

from jc_envs import Episode, Model, Recall, Record, Task
from jc_envs.usage import count_event

from ..language.advice import plain
from .baselines import React
from .settings import MemorySettings

_FIRST_VOTES = 2
_VOTES = TypeAdapter(dict[str, int])
_VERBS = "ADD|AGREE|EDIT|OPPOSE|REMOVE|UPVOTE|DOWNVOTE|DISAGREE|DELETE"
_ADDITION = re.compile(
    r"[\W\d]*(?:(?i:add(?: (?:a |new |rule ?)*#?\d*)?) *[:.–—-]|ADD\b)\s*(.*)", re.DOTALL
)
_VOTE = re.compile(
    rf"[\W\d]*({_VERBS})\b[\s:#<(\[-]*(?:with )?(?:rules? *)?#?"
    r"(\d{1,6}(?:(?:, ?| and )\d{1,6})*)\b[\s>)\]:.,–—-]*(.*)",
    re.IGNORECASE | re.DOTALL,
)


def _changes(reply: str) -> Iterator[tuple[str, int, str]]:
    """Each change as its verb, the rule's number and the text, however the reply marks them."""
    lines = [line for line in map(plain, reply.splitlines()) if line]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        text_below = "" if _ADDITION.match(following) or _VOTE.match(following) else following
        if added := _ADDITION.match(line):
            yield "ADD", 0, added[1] or text_below
        elif (vote := _VOTE.match(line)) and vote[1].upper() != "ADD":
            verb = vote[1].upper().replace("UPVOTE", "AGREE")
            for number in re.findall(r"\d+", vote[2]):
                yield verb, int(number), vote[3] or text_below


class Expel(React):
    name = "expel"
    summary = "Baseline: retries training tasks, and distils rules that live or die by vote."
    trains = True
    _reads = ("examples", "lessons", "batch", "expel_retries", "expel_rules", "expel_changes")

    def __init__(self, model: Model | None, settings: MemorySettings, seed: int) -> None:
        super().__init__(model, settings, seed)
        self._votes: dict[str, int] = {}

    @property
    def train_attempts(self) -> int:
        return 1 + self.settings.expel_retries

    def recall(self, task: Task) -> Recall:
        rules = (Record(id, self._text(id), relevance=1.0) for id in self._rules())
        return self._with_lessons(Recall((*rules, *super().recall(task).records)), task)

    def _text(self, id: str) -> str:
        return self._lineage.origins[id].text

    def _rules(self) -> list[str]:
        """The rules in use, by votes, and the newer first."""
        hidden = self._lineage.hidden()
        in_use = [id for id in reversed(self._votes) if id not in hidden]
        return sorted(in_use, key=lambda id: -self._votes[id])

    def _learn(self, episodes: Sequence[Episode]) -> None:
        usable = self._usable(episodes)
        for episode in episodes:
            self._enter_episode(episode, keep=episode.success)
        for successes, failures in self._comparisons(usable):
            rules = self._rules()
            reply = self._writer.ask(
                "expel",
                successes,
                failures,
                rules="\n".join(f"{n}. {self._text(id)}" for n, id in enumerate(rules, 1)),
                room=str(max(self.settings.expel_rules - len(rules), 0)),
                changes=str(self.settings.expel_changes),
            )
            if not self._apply(reply, rules, [*successes, *failures]):
                count_event("unusable_synthesis_replies")
            for id in self._rules()[self.settings.expel_rules :]:
                del self._votes[id]

    def _comparisons(
        self, episodes: Sequence[Episode]
    ) -> Iterator[tuple[list[Episode], list[Episode]]]:
        """Each failure beside a success at the same task, and then batches of successes."""
        failures = defaultdict(list)
        for episode in episodes:
            if not episode.success:
                failures[episode.task_id].append(episode)
        successes = [episode for episode in episodes if episode.success]
        for success in successes:
            for failure in failures.pop(success.task_id, ()):
                yield [success], [failure]
        for start in range(0, len(successes), self.settings.batch):
            yield successes[start : start + self.settings.batch], []

    def _apply(self, reply: str, rules: list[str], episodes: list[Episode]) -> int:
        """Carry out the changes in a reply, at most one for each rule, and count them."""
        untouched = dict(enumerate(rules, 1))
        done = 0
        for verb, number, text in _changes(reply):
            if done == self.settings.expel_changes:
                break
            if verb in ("ADD", "EDIT") and not text:
                continue
            if verb == "ADD":
                same = [id for id in self._votes if self._text(id) == text]
                if not same:
                    self._votes[self._enter_abstraction("rule", text, episodes).id] = _FIRST_VOTES
                    done += 1
                    continue
                verb, number = "AGREE", rules.index(same[0]) + 1 if same[0] in rules else 0
            if id := untouched.pop(number, None):
                done += 1
                self._votes[id] += 1 if verb in ("AGREE", "EDIT") else -1
                if verb == "EDIT":
                    edited = self._enter_abstraction("rule", text, episodes, [id])
                    self._votes[edited.id] = self._votes.pop(id)
                elif self._votes[id] == 0:
                    del self._votes[id]
        return done

    def _state(self) -> dict[str, Any]:
        return {**super()._state(), "votes": self._votes}

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        self._votes = _VOTES.validate_python(state["votes"])
