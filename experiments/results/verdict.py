"""The answer of a run: who won, who cannot be told from the winner, and what weakens that."""

from collections.abc import Iterator, Sequence

from .conditions import knows_the_rules, ranks_nothing
from .model import Summary, Verdict
from .notes import MOST_UNREAD, unread_share, was_cut
from .wording import cost_unit, counted, figure, listed, number, scores_f1

FEW_SEEDS = 3
CEILING, FLOOR = 0.95, 0.05


def judge(summary: Summary) -> Verdict:
    tied = leaders(summary, summary.about.headline)
    sentences = [*_ranking(summary, tied), *_costs(summary, tied)] if tied else [_unranked(summary)]
    if doubts := list(_doubts(summary, tied)):
        sentences.append(f"What weakens this: {'; '.join(doubts)}.")
    return Verdict(
        best=tied[0] if tied else None,
        tied=[label for label in summary.policies if label in tied],
        fewest_calls=_cheapest(summary, tied, "model_calls") if tied else None,
        text=" ".join(sentences),
    )


def leaders(summary: Summary, quality: str) -> list[str]:
    """The best policy, then those that cannot be told from it. None if episodes are lacking."""
    if summary.incomplete:
        return []
    by_cost = sorted(summary.policies, key=lambda label: _expense(summary, label, "model_calls"))
    best = max(by_cost, key=lambda label: _rounded(summary, label, quality))
    behind = {
        label
        for test in summary.comparisons
        if test.metric == quality and test.significant and best in (test.policy, test.baseline)
        for label in (test.policy, test.baseline)
    }
    return [best, *(label for label in summary.policies if label not in {best, *behind})]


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
        for label, policy in summary.complete.items()
        if policy.pruner != "oracle"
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


def _quality(summary: Summary, label: str) -> str:
    name = summary.about.headline
    value = figure(summary.policies[label], name)
    if name == "success":
        return f"{value}% success"
    return f"{'an F1' if scores_f1(summary) else 'a score'} of {value}"


def _ranking(summary: Summary, tied: list[str]) -> Iterator[str]:
    best, *others = tied
    name = summary.about.headline
    if ranks_nothing(summary.about):
        yield "This run ranks nothing: WebShop's model-free actor hardly uses its memory."
    if len(summary.policies) == 1:
        yield f"{best}, the only policy, has {_quality(summary, best)}."
    elif not others:
        yield f"{best} wins with {_quality(summary, best)}, significantly ahead of all others."
    else:
        equal = [
            own for own in tied if _rounded(summary, own, name) == _rounded(summary, best, name)
        ]
        behind = [own for own in others if own not in equal]
        lead = f"{listed(equal)} lead{'s' * (len(equal) == 1)} with {_quality(summary, best)}"
        told = f", but {listed(behind)} cannot be told from {best}" if behind else ""
        yield f"No clear winner: {lead}{told}."


def _costs(summary: Summary, tied: list[str]) -> Iterator[str]:
    usable = [label for label in tied if summary.policies[label].pruner != "oracle"]
    if len(usable) < 2:
        return
    these = "these" + ", the oracle aside" * (len(usable) < len(tied))
    cost = main_cost(summary)
    least = {
        "usd": "costs least (${} a task)",
        "total_tokens": "takes the fewest tokens ({} a task)",
        "memory_read": f"reads the least memory ({{}} {cost_unit(summary)} a task)",
    }
    said = []
    for name, words in (("model_calls", "makes the fewest calls ({} a task)"), (cost, least[cost])):
        label = _cheapest(summary, usable, name)
        if len({_rounded(summary, own, name) for own in usable}) > 1:
            said.append(f"{label} {words.format(figure(summary.policies[label], name))}")
    yield f"Of {these}, {', and '.join(said) or 'none is cheaper than another'}."


def _unranked(summary: Summary) -> str:
    name = summary.about.headline
    ranges = [
        f"{label} {figure(summary.policies[label], name)}{'%' * (name == 'success')}"
        for label in summary.incomplete
    ]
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
