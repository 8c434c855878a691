"""Which of a stream's questions still have all their gold records."""

from collections import defaultdict
from collections.abc import Container, Sequence

Evidence = tuple[frozenset[str], ...]
"""One question's gold. It needs every piece, and any one record of a piece will do."""


def all_kept(evidence: Evidence, kept: Container[str]) -> bool:
    return all(any(id in kept for id in piece) for piece in evidence)


class Gold:
    """The evidence of a stream's questions, found by record.

    Attributes:
        questions: Each question's evidence.
        needed_by: For a record's id, the places in `questions` of those that it helps to answer.
    """

    def __init__(self, questions: Sequence[Evidence]) -> None:
        self.questions = questions
        needed_by = defaultdict(list)
        for number, evidence in enumerate(questions):
            for id in frozenset().union(*evidence):
                needed_by[id].append(number)
        self.needed_by = dict(needed_by)

    def share_kept(self, kept: Container[str]) -> float:
        """The share of the questions whose gold is all kept."""
        return sum(all_kept(evidence, kept) for evidence in self.questions) / len(self.questions)

    def worth(self, id: str, kept: Container[str]) -> float:
        """The questions that an arriving record serves, each divided among its pieces.

        A piece of which a copy is already kept is worth nothing.
        """
        return sum(
            1 / len(self.questions[number])
            for number in self.needed_by.get(id, ())
            for piece in self.questions[number]
            if id in piece and not any(copy in kept for copy in piece)
        )

    def earnings(self, kept: Container[str], unfinished: float = 0.0) -> dict[str, float]:
        """`share_kept`, divided among the records that brought it about.

        Args:
            unfinished: What a piece earns where its question lacks another, as a part of its due.
        """
        earned: dict[str, float] = defaultdict(float)
        for evidence in self.questions:
            due = 1 / len(evidence) / len(self.questions)
            if not all_kept(evidence, kept):
                due *= unfinished
            for piece in evidence:
                # A second copy adds nothing, so the first takes all.
                if copies := [id for id in piece if id in kept]:
                    earned[min(copies)] += due
        return earned
