"""A pruner distilled from searches: it picks one record after another, and calls no reader.

A logistic model gives each record's chance of being needed, from the question and from the records
that are already kept. The second hop of a question shares few words with it, but the first hop
names it.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from pydantic import BaseModel, FiniteFloat, NonNegativeInt, ValidationError

from jc_envs import Record, UsageError

from . import scoring
from .policy_file import Array, Policy, load_policy
from .probe import Probe

KIND = "scorer"
SHORTLIST = 50
ACTIONS = ("keep",)
FEATURES = (
    "score below the best",
    "reciprocal rank",
    "share of the best BM25",
    "title in the question",
    "new words of the question",
    "log relative cost",
    "log kept",
    "named by a kept record",
    "names a kept record",
    "rare words shared with a kept record",
)
_TITLE = re.compile(r"([^:(\n]{1,100})(?:\([^:\n]*\))?: ")


class Candidates:
    """The best records by BM25 for one question, and what a scorer knows about each.

    Args:
        reranker: A cross-encoder's name, or None to go by BM25 alone.

    Attributes:
        positions: Their places in the memory. Everything else counts from 0 among them.
    """

    def __init__(self, question: str, memory: Sequence[Record], reranker: str | None) -> None:
        lexical = scoring.bm25(question, tuple([record.text for record in memory]))
        self.positions: list[int] = sorted(np.argsort(-lexical, kind="stable")[:SHORTLIST].tolist())
        self.records = [memory[position] for position in self.positions]
        texts, lexical = tuple(record.text for record in self.records), lexical[self.positions]
        self.scores = scoring.rerank(question, texts, reranker) if reranker else lexical
        costs = np.array([record.cost for record in self.records], float)
        self.log_costs = np.log(np.maximum(costs / (costs.mean() or 1), 0.01))
        self._lexical = lexical / (lexical.max() or 1)
        self._question = _phrase(question)
        self._phrases = [_phrase(text) for text in texts]
        self._titles = [_phrase(found[1]) if (found := _TITLE.match(t)) else "" for t in texts]
        self._words = [set(phrase.split()) for phrase in self._phrases]
        self._spread = Counter(word for words in self._words for word in words)
        self._asked = {
            word: math.log(1 + len(texts) / self._spread[word])
            for word in self._question.split()
            if word in self._spread
        }

    def features(self, kept: Sequence[int]) -> Array:
        """A row of `FEATURES` for each record."""
        seen = set[str]().union(*(self._words[i] for i in kept))
        unmet = {word: weight for word, weight in self._asked.items() if word not in seen}
        rare = {word for word in seen if self._spread[word] == 2 and word not in self._asked}
        total = sum(self._asked.values()) or 1
        columns = [
            np.maximum(self.scores - self.scores.max(), -20) / 4,
            1 / (1 + (self.scores[None] > self.scores[:, None]).sum(axis=1)),
            self._lexical,
            [bool(title) and title in self._question for title in self._titles],
            [sum(unmet[word] for word in unmet if word in words) / total for words in self._words],
            self.log_costs,
            np.full(len(self.records), math.log1p(len(kept))),
            self._names[kept].any(axis=0),
            self._names[:, kept].any(axis=1),
            [math.log1p(len(rare & words)) / 2 for words in self._words],
        ]
        return np.array(columns, np.float32).T

    @cached_property
    def _names(self) -> Array:
        """Whether one record's text has another's title, which the question does not give."""
        titles = [title if title not in self._question else "" for title in self._titles]
        return np.array(
            [
                [bool(title) and title in phrase and title not in own for title in titles]
                for phrase, own in zip(self._phrases, self._titles, strict=True)
            ]
        )

    def picks(self, policy: Policy) -> Iterator[tuple[int, float]]:
        """Every record in the order of keeping, with its worth: log-odds less log cost."""
        kept: list[int] = []
        [(weight, bias)] = policy.layers
        for _ in self.records:
            worth = self.features(kept) @ weight[0] + bias[0] - self.log_costs
            worth[kept] = -np.inf
            kept.append(int(worth.argmax()))
            yield kept[-1], float(worth.max())


def _phrase(text: str) -> str:
    """Words between spaces, so that `in` matches whole words. Empty if there are none."""
    words = scoring.words(text)
    return f" {' '.join(words)} " if words else ""


class TrainingCost(BaseModel):
    """What the reader was asked in training, whether or not its replies were cached."""

    questions: NonNegativeInt
    calls: NonNegativeInt
    tokens: NonNegativeInt


class Training(BaseModel):
    """What a scorer's file says beside its weights.

    Attributes:
        threshold: It stops at the first record of less worth.
        taught: The questions that it learned from.
        settings: All that decided the result.
    """

    reranker: str | None
    threshold: FiniteFloat
    taught: NonNegativeInt
    cost: TrainingCost
    settings: dict[str, object]


@dataclass(frozen=True)
class Scorer:
    policy: Policy
    training: Training

    def select(self, probe: Probe, k: int) -> int:
        if not probe.records:
            return probe.full
        candidates = Candidates(probe.question, probe.records, self.training.reranker)
        picks = candidates.picks(self.policy)
        kept = [*islice(picks, 1), *takewhile(lambda p: p[1] >= self.training.threshold, picks)]
        order = {candidates.positions[pick]: 1 / rank for rank, (pick, _) in enumerate(kept, 1)}
        probe.relevance = [order.get(position, 0.0) for position in probe.positions]
        return probe.subset(order)


def load_scorer(path: Path) -> Scorer:
    policy = load_policy(path, KIND, FEATURES, ACTIONS)
    try:
        if len(policy.layers) == 1:
            return Scorer(policy, Training.model_validate(policy.training))
    except ValidationError:
        pass
    raise UsageError(f"{path} is damaged. Make a scorer with: jc-envs train scorer ENV")
