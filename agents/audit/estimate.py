"""What an audit will cost, found without a call."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from jc_envs._util.terminal import visible

from ..models import LanguageModel
from .auditing import first_answers, spot_checks
from .cases import Case
from .findings import FORMAT, counted
from .memory_judges import ANSWER_TOKENS, Judge, ModelJudge
from .store import Store

_GRADER_PROMPT_TOKENS = 50, 150 + ANSWER_TOKENS


@dataclass(frozen=True)
class Estimate:
    """Ranges, from a steady agent that passes every case to a noisy one that fails them all.

    Attributes:
        calls: The agent's calls. The high end is no limit: `max_calls` is.
        tokens: The prompt and reply tokens of the agent and the grader, where they are models.
        usd: Their price, if it is known.
    """

    read_as: str
    records: int
    cases: int
    calls: tuple[int, int]
    tokens: tuple[int, int] | None
    usd: tuple[float, float] | None

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "dry_run": True, **asdict(self)}, indent=1) + "\n"

    def __str__(self) -> str:
        lines = [
            f"Dry run: {counted(self.records, 'record')} and {counted(self.cases, 'case')}. "
            "The agent was not asked.",
            f"Read as: {self.read_as}",
            "Calls: {:,} if every case passes, and about {:,} if all fail and the agent is "
            "noisy".format(*self.calls),
            "Tokens: {:,} to {:,}".format(*self.tokens) if self.tokens else "Tokens: not known",
            "Dollars: {:,.4f} to {:,.4f}".format(*self.usd) if self.usd else "Dollars: not known",
        ]
        return "\n".join(map(visible, lines))


def estimate(
    read_as: str,
    store: Store,
    judges: Mapping[Case, Judge],
    models: tuple[LanguageModel | None, LanguageModel | None],
    votes: int,
    max_queries: int,
) -> Estimate:
    calls, tokens, prices = [0, 0], [0, 0], list[list[float | None]]([[], []])
    model, grader = models
    repeats, checks = first_answers(len(judges), votes), spot_checks(len(judges))
    for case, judge in judges.items():
        view = store.shown(case.question)
        # A passing case is asked about with its likeliest record alone, and without a few.
        few = 0 if case.held_out else min(2 + checks, len(view) + (len(view) > 2))
        many = 0 if case.held_out else min(max_queries, 8 * len(view).bit_length() + 8)
        noisy = 2 * votes + many * min(votes, 2) + (0 if case.held_out else 3 * (votes - 1))
        for end, count in enumerate((repeats + few, noisy)):
            calls[end] += count
            reply = ANSWER_TOKENS if end and not case.choices else 1
            uses = []
            if model and isinstance(judge, ModelJudge):
                full = judge.prompt_tokens(view)
                small = judge.prompt_tokens(view[:1]) if few and not end else full
                uses.append((model, full * (count - 1) + small, reply))
            if grader and case.expect.form == "reference":
                uses.append((grader, count * _GRADER_PROMPT_TOKENS[end], 1))
            for used, read, written in uses:
                written = count * (written + end * used.settings.thinking_tokens)
                tokens[end] += read + written
                prices[end].append(used.price.usd(read, written, calls=count))
    low, high = (sum(filter(None, each)) for each in prices)
    return Estimate(
        read_as,
        len(store.records),
        len(judges),
        (calls[0], calls[1]),
        (tokens[0], tokens[1]) if tokens[1] else None,
        (low, high) if prices[0] and None not in prices[0] else None,
    )
