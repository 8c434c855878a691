"""What a job will cost, worked out before any model is asked.

A comparison, a study and an audit each say which calls they expect. This module prices those
calls, adds them up and words the result.
"""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any, Self

from jc_envs.sections import Document, Section, Table, as_text

from .models import LanguageModel

TOKENIZER_MARGIN = 1.5
"""How far a server's count of a prompt may lie above our estimate of it."""


@dataclass(frozen=True)
class Cost:
    """A number of calls, with their total tokens and price. None means that it is not known."""

    calls: float = 0
    prompt_tokens: float | None = 0
    reply_tokens: float | None = 0
    usd: float | None = 0

    @classmethod
    def of(
        cls,
        model: LanguageModel | None,
        calls: float,
        prompt_tokens: float = 0,
        reply_tokens: float = 0,
    ) -> Self:
        """So many calls, with so many tokens in each. Without a model, only the calls are known."""
        if not calls:
            return cls()
        if model is None:
            return cls(calls, None, None, None)
        price_of_one = model.price.usd(prompt_tokens, reply_tokens)
        return cls(calls, calls * prompt_tokens, calls * reply_tokens, _times(price_of_one, calls))

    @property
    def tokens(self) -> float | None:
        return _plus(self.prompt_tokens, self.reply_tokens)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls + other.calls,
            _plus(self.prompt_tokens, other.prompt_tokens),
            _plus(self.reply_tokens, other.reply_tokens),
            _plus(self.usd, other.usd),
        )

    def at_least(self, other: "Cost") -> "Cost":
        """The higher of the two in each figure."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        higher: list[Any] = [None if None in pair else max(pair) for pair in pairs]
        return Cost(*higher)

    def __mul__(self, times: float) -> "Cost":
        return Cost(
            self.calls * times,
            _times(self.prompt_tokens, times),
            _times(self.reply_tokens, times),
            _times(self.usd, times),
        )


def upper_cost(
    model: LanguageModel | None, calls: float, prompt_tokens: float = 0, reply_tokens: float = 0
) -> Cost:
    """The most that these calls can cost, if the model also uses all its room for thinking."""
    if model is None:
        return Cost.of(None, calls)
    if not model.exact_tokens:
        prompt_tokens *= TOKENIZER_MARGIN
    prompt_tokens = min(prompt_tokens, model.context_size)
    return Cost.of(model, calls, prompt_tokens, reply_tokens + model.settings.thinking_tokens)


@dataclass(frozen=True)
class Item:
    """One part of a job, such as a policy, with its likely cost and its upper limit."""

    name: str
    likely: Cost
    most: Cost


@dataclass(frozen=True)
class Forecast:
    """The cost of a job, part by part.

    Attributes:
        title: A sentence that says what the job is.
        notes: Sentences that follow the table, such as what the figures assume.
    """

    title: str
    items: Sequence[Item]
    notes: Sequence[str] = ()

    @property
    def total(self) -> Item:
        likely = sum((item.likely for item in self.items), Cost())
        most = sum((item.most for item in self.items), Cost())
        return Item("total", likely, most)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "total": asdict(self.total)}

    def section(self) -> Section:
        items = [*self.items, self.total] if len(self.items) > 1 else self.items
        header = ["", "likely calls", "at most"]
        rows = [[item.name, _count(item.likely.calls), _count(item.most.calls)] for item in items]
        notes = list(self.notes)
        if any(item.most.tokens for item in items):
            header += ["likely tokens", "at most"]
            for row, item in zip(rows, items, strict=True):
                row += [_count(item.likely.tokens), _count(item.most.tokens)]
        if any(item.most.usd for item in items):
            header += ["likely cost", "at most"]
            for row, item in zip(rows, items, strict=True):
                row += [_dollars(item.likely.usd), _dollars(item.most.usd)]
        if any(item.most.tokens and item.most.usd is None for item in items):
            notes.append("No price is known for dollars. Give yours with --price IN,OUT.")
        return Section("", [self.title, Table(header, rows), *notes])

    def __str__(self) -> str:
        return as_text(Document("Forecast", [self.section()]))


def _plus(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def _times(amount: float | None, times: float) -> float | None:
    return None if amount is None else amount * times


def _count(amount: float | None) -> str:
    return "unknown" if amount is None else f"{amount:,.0f}"


def _dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.5f}"
