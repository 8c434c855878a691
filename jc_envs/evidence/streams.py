"""A question env's records as streams: what a keeper sees before any question is asked."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from ..keeping.gold import Gold
from ..records import Record
from ..task_digest import task_digest
from .env import EvidenceEnv
from .questions import Passages, Question


@dataclass(frozen=True, eq=False)
class Stream:
    """Records in their order of arrival, with the questions that follow them.

    Attributes:
        id: The name of the shared corpus, or else the id of the one question.
        digests: Those of the questions, by which a trained keeper lists the tasks that it met.
    """

    id: str
    passages: Passages
    questions: tuple[Question, ...]
    digests: frozenset[str]

    @property
    def records(self) -> tuple[Record, ...]:
        return self.passages.records

    @cached_property
    def gold(self) -> Gold:
        """Only the questions that have gold records count."""
        return Gold([question.evidence for question in self.questions if question.evidence])


def streams_of(env: EvidenceEnv) -> dict[str, Stream]:
    """The streams of the env's split, by id."""
    asked: dict[Passages, list[Question]] = defaultdict(list)
    for task_id in env.task_ids:
        asked[env.questions[task_id].passages].append(env.questions[task_id])
    streams = (
        Stream(
            passages.name or questions[0].id,
            passages,
            tuple(questions),
            frozenset(task_digest(q.text, env.task_answer(q.id)) for q in questions),
        )
        for passages, questions in asked.items()
    )
    return {stream.id: stream for stream in streams}
