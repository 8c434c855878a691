"""The answer of a run: who won, who cannot be told from the winner, and what weakens that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .conditions import knows_the_rules, ranks_nothing
from .model import Summary, Verdict
from .notes import MOST_UNREAD, unread_share, was_cut
from .wording import cost_unit, counted, figure, listed, number, scores_f1

FEW_SEEDS = 3
CEILING, FLOOR = 0.95, 0.05


def judge(summary: Summary) -> Verdict:
    tied = leaders(summary, summary.about.headline)
    sentences = list(_ranking(summary, tied)) if tied else [_unranked(summary)]
    if doubts := list(_doubts(summary, tied)):
        sentences.append(f"What weakens this: {'; '.join(doubts)}.")
    return Verdict(
        best=tied[0] if tied else None,
        tied=[label for label in summary.policies if label in tied],
        fewest_calls=_cheapest(summary, tied, "model_calls") if tied else None,
        text=" ".join(sentences),
    )


def leaders(summary: Summary, quality: str, among: Sequence[str] = ()) -> list[str]:
    """The best policy, then those that cannot be told from it. None if episodes are lacking."""
    if summary.incomplete:
        return []
    labels = among or list(summary.policies)
    by_cost = sorted(labels, key=lambda label: _expense(summary, label, "model_calls"))
    best = max(by_cost, key=lambda label: _rounded(summary, label, quality))
    beaten = {
        (test.policy, test.baseline) if test.difference > 0 else (test.baseline, test.policy)
        for test in summary.comparisons
        if test.metric == quality and test.significant
    }
    return [best, *(label for label in labels if label != best and (best, label) not in beaten)]


def main_cost(summary: Summary) -> str:
    """The figure that quality is weighed against: dollars, else tokens, else the memory read."""
    policies = summary.complete.values()
    if all(own.usd is not None for own in policies) and any(own.usd for own in policies):
        return "usd"
    return "total_tokens" if any(own.total_tokens for own in policies) else "memory_read"


def frontier(summary: Summary) -> list[str]:
    """The policies that no other beats on both quality and `main_cost`, cheapest first.

    The oracle is none of them and beats none, since nobody can use it.
    """
    cost, quality = main_cost(summary), summary.about.headline
    at = {
        label: (_rounded(summary, label, cost), -_rounded(summary, label, quality))
        for label in _usable(summary, summary.complete)
    }
    return [
        label
        for label in sorted(at, key=at.__getitem__)
        if not any(other < at[label] and other[1] <= at[label][1] for other in at.values())
    ]


def _rounded(summary: Summary, label: str, name: str) -> float:
    return round(summary.policies[label].figure(name) or 0.0, 10)


def _expense(summary: Summary, label: str, name: str) -> tuple[float, ...]:
    """Among equals, the oracle comes last, since nobody can use it, and less memory first."""
    is_oracle = summary.policies[label].pruner == "oracle"
    return _rounded(summary, label, name), is_oracle, _rounded(summary, label, "memory_cost")


def _cheapest(summary: Summary, labels: Sequence[str], name: str) -> str:
    return min(labels, key=lambda label: _expense(summary, label, name))


def _usable(summary: Summary, labels: Iterable[str]) -> list[str]:
    return [label for label in labels if summary.policies[label].pruner != "oracle"]


def _headline(summary: Summary, label: str) -> str:
    name = summary.about.headline
    return figure(summary.policies[label], name) + "%" * (name == "success")


def _quality(summary: Summary, label: str) -> str:
    if summary.about.headline == "success":
        return f"{_headline(summary, label)} success"
    return f"{'an F1' if scores_f1(summary) else 'a score'} of {_headline(summary, label)}"


def _ranking(summary: Summary, tied: list[str]) -> Iterator[str]:
    best, usable = tied[0], _usable(summary, summary.policies)
    if ranks_nothing(summary.about):
        yield "This run ranks nothing: WebShop's model-free actor hardly uses its memory."
    if len(summary.policies) == 1:
        yield f"{best}, the only policy, has {_quality(summary, best)}."
    else:
        yield "No clear winner: " * (len(tied) > 1) + _lead(summary, tied)
    if len(usable) > 1 and not _usable(summary, tied):
        tied = leaders(summary, summary.about.headline, usable)
        yield f"Without the oracle, {_lead(summary, tied)}"
    yield from _costs(summary, tied)


def _lead(summary: Summary, tied: list[str]) -> str:
    best, name = tied[0], summary.about.headline
    if len(tied) == 1:
        return f"{best} wins with {_quality(summary, best)}, significantly ahead of all others."
    values = {label: _rounded(summary, label, name) for label in tied}
    equal = [label for label in tied if values[label] == values[best]]
    behind = [
        f"{label} ({_headline(summary, label)})"
        for label in sorted(tied, key=lambda label: -values[label])[len(equal) :]
    ]
    lead, them = ("leads", "it") if len(equal) == 1 else ("lead", "them")
    told = f", but {listed(behind)} cannot be told from {them}" if behind else ""
    return f"{listed(equal)} {lead} with {_quality(summary, best)}{told}."


def _costs(summary: Summary, tied: list[str]) -> Iterator[str]:
    if len(usable := _usable(summary, tied)) < 2:
        return
    least = {
        "model_calls": ("make", "the fewest calls ({} a task)"),
        "usd": ("cost", "least (${} a task)"),
        "total_tokens": ("take", "the fewest tokens ({} a task)"),
        "memory_read": ("read", f"the least memory ({{}} {cost_unit(summary)} a task)"),
    }
    said: dict[str, list[str]] = defaultdict(list)
    for name in (main_cost(summary), "model_calls"):
        values = {label: _rounded(summary, label, name) for label in usable}
        cheapest = [label for label in usable if values[label] == min(values.values())]
        if len(cheapest) < len(usable):
            verb, words = least[name]
            amount = words.format(figure(summary.policies[cheapest[0]], name))
            said[listed(cheapest)].append(f"{verb}{'s' * (len(cheapest) == 1)} {amount}")
    these = "these" + ", the oracle aside" * (len(usable) < len(tied))
    clauses = (f"{who} {' and '.join(does)}" for who, does in said.items())
    yield f"Of {these}, {'; '.join(clauses) or 'all cost the same'}."


def _unranked(summary: Summary) -> str:
    name = summary.about.headline
    ranges = [f"{label} {_headline(summary, label)}" for label in summary.incomplete]
    return (
        f"Nothing is ranked, because over {summary.about.max_missing:.0%} of the held-out episodes "
        f"of a policy are missing. From all of those lost to all won, {name} is: {listed(ranges)}."
    )


def _doubts(summary: Summary, tied: Sequence[str]) -> Iterator[str]:
    about, policies = summary.about, summary.policies.values()
    if about.model_free:
        knows = " and knows the env's rule families" * knows_the_rules(about)
        yield f"the actor is model-free{knows}, so this is no evidence about language models"
    if not tied:
        return
    # Another seed would put the same records and the same question to the same reader.
    seedless = all(own.answer_f1 is not None and not own.remembers for own in policies)
    if (seeds := min(len(own.by_seed) for own in policies)) < FEW_SEEDS and not seedless:
        untested = any(test.p is None for test in summary.comparisons)
        yield f"only {counted(seeds, 'seed')}" + ", so memories cannot be told apart" * untested
    if missing := sum(own.missing for own in policies):
        yield f"{counted(missing, 'held-out episode')} missing"
    if knew := [label for label, own in summary.policies.items() if own.learned_held_out]:
        yield f"{listed(knew)} had learned held-out tasks before the run"
    if any(map(was_cut, policies)):
        yield "prompts were cut"
    if (unread := max(map(unread_share, policies))) > MOST_UNREAD:
        yield f"up to {number('success', unread)}% of replies held no action"
    values = {label: _rounded(summary, label, about.headline) for label in summary.policies}
    if len(tied) > 1 and min(values[label] for label in tied) >= CEILING:
        who = "all policies" if min(values.values()) >= CEILING else "the leaders"
        yield f"{who} are at the ceiling, where these tasks cannot tell them apart"
    if len(values) > 1 and max(values.values()) <= FLOOR:
        yield "all policies are at the floor, where these tasks cannot tell them apart"
    if summary.policies[tied[0]].pruner == "oracle":
        yield "the oracle is a bound that knows the answer, and no method to use"
