"""The answer of a run in two or three sentences: who leads, by how much, and at what cost.

Every figure in it is in the first table, under the same name.
"""

from collections.abc import Iterator, Sequence

from .comparisons import why_untested
from .model import Summary, Verdict
from .ranking import Standing, amount, expense, main_cost, standing
from .wording import code, cost_unit, counted, figure, listed, number, scores_f1

CEILING, FLOOR = 0.95, 0.05
NEAR = 0.05
"""A policy that is further behind the leader is not offered as its cheaper equal."""


def judge(summary: Summary) -> Verdict:
    found = standing(summary, summary.about.headline)
    if found is None:
        return Verdict(best=None, tied=[], untested=[], fewest_calls=None, text=_nothing(summary))
    tied = [label for label in summary.policies if label in (found.best, *found.tied)]
    sentences = [_lead(summary, found), _cost(summary, found, tied)]
    if kept := _most_kept(summary):
        # A model-free reader says little about a store, so what was kept matters most.
        sentences.insert(0 if summary.about.model_free else len(sentences), kept)
    if limits := list(_limits(summary, found)):
        sentences.append(f"Note that {', and that '.join(limits)}.")
    return Verdict(
        best=found.best,
        tied=tied,
        untested=[label for label in summary.policies if label in found.untested],
        fewest_calls=min(
            _comparable_costs(summary, found, tied), key=lambda label: expense(summary, label)
        ),
        text=" ".join(sentences),
    )


def _nothing(summary: Summary) -> str:
    if not summary.sound:
        return "Nothing is ranked. The warnings say why."
    if not summary.about.actor_ranks:
        return (
            "Nothing is ranked, because this env's model-free actor does about as well with any "
            "memory. Add --model to compare memories here."
        )
    return "Nothing is ranked, because a bound is no policy that anyone can use."


def _lead(summary: Summary, found: Standing) -> str:
    best, quality = code(found.best), _quality(summary, found.best)
    if len(summary.ranked) == 1:
        only = "policy" if len(summary.policies) == 1 else "ranked policy"
        return f"{best}, the only {only}, has {quality}."
    margin = _margin(summary, found)
    if len(found.level) > 1:
        lead = f"{_names(found.level)} share the lead, with {quality}"
    elif found.tied or found.untested:
        lead = f"{best} has {quality} and leads" + (f" by {margin}" if margin else "")
    else:
        ahead = f"{margin} ahead of {code(found.runner_up or '')}"
        return f"{best} wins with {quality}, {ahead}."
    close = [label for label in found.tied if label not in found.level]
    if len(found.level) > 1 and close == [found.runner_up]:
        lead += f"; {_names(close)} is {margin} behind, which is not significant"
    elif close:
        lead += f", but the gap to {_names(close)} is not significant"
    if found.untested:
        reasons = (_why_untested(summary, found.best, label) for label in found.untested)
        everyone = len(found.untested) == len(summary.ranked) - 1
        against = "" if everyone else f" against {_names(found.untested)}"
        lead += f"; not tested{against}, because {listed(list(dict.fromkeys(reasons)))}"
    return lead + "."


def _most_kept(summary: Summary) -> str | None:
    """Which keeper leads in evidence kept. None unless keepers differ in it."""
    name = "evidence_kept"
    found = standing(summary, name)
    test = found and found.runner_up and summary.difference(name, found.best, found.runner_up)
    if not (found and test):
        return None
    verb = "keeps" if len(found.level) == 1 else "keep"
    sentence = (
        f"{_names(found.level)} {verb} the evidence of the most questions, "
        f"{figure(summary.policies[found.best], name)}%, which is "
        f"{number(name, test.difference)} points ahead of {code(test.baseline)}"
    )
    if test.baseline in found.untested:
        return f"{sentence}; that gap is not tested."
    return (
        f"{sentence}; that gap is not significant."
        if test.baseline in found.tied
        else f"{sentence}."
    )


def _quality(summary: Summary, label: str) -> str:
    name = summary.about.headline
    value = figure(summary.policies[label], name)
    if name == "success":
        return f"{value}% success"
    return f"{'an F1' if scores_f1(summary) else 'a score'} of {value}"


def _margin(summary: Summary, found: Standing) -> str:
    """The paired difference from the runner-up, or nothing if they share no episode."""
    name = summary.about.headline
    test = summary.difference(name, found.best, found.runner_up) if found.runner_up else None
    if test is None:
        return ""
    margin = number(name, test.difference)
    return f"{margin} points" if name == "success" else margin


def _why_untested(summary: Summary, best: str, label: str) -> str:
    if summary.difference(summary.about.headline, best, label) is None:
        return "they played different seeds"
    return why_untested(summary.policies[best], summary.policies[label]) or ""


def _cost(summary: Summary, found: Standing, leaders: Sequence[str]) -> str:
    name = main_cost(summary)
    comparable = _comparable_costs(summary, found, leaders)
    near = [label for label in comparable if _behind(summary, found, label) <= NEAR]
    cheapest = _lowest(summary, near, name)
    label = min(cheapest, key=lambda label: expense(summary, label))
    calls = f"{figure(summary.policies[label], 'model_calls')} model calls"
    spent = f"{_spent(summary, label, name)} and {calls} per task"
    if len(leaders) == 1 and len(found.level) == 1:
        return f"It takes {spent}."
    if len(near) == 1:
        return f"{code(label)} takes {spent}."
    alike = [each for each in cheapest if expense(summary, each) == expense(summary, label)]
    these = "these" if near == found.level else "those at or near the lead"
    if len(alike) == len(near):
        return f"Each of {these} takes {spent}."
    verb = "costs" if len(alike) == 1 else "cost"
    sentence = f"Of {these}, {_names(alike)} {verb} least, with {spent}"
    smallest = _lowest(summary, near, "memory_cost")
    if label not in smallest:
        leanest = min(smallest, key=lambda label: expense(summary, label))
        sentence += f"; {code(leanest)} has only {_spent(summary, leanest, 'memory_cost')}"
    return sentence + "."


def _comparable_costs(summary: Summary, found: Standing, labels: Sequence[str]) -> list[str]:
    """The leader, and the others that raised no error. Those that did never paid for some tasks."""
    return [
        label
        for label in labels
        if label == found.best or not summary.policies[label].events.get("policy_errors")
    ]


def _behind(summary: Summary, found: Standing, label: str) -> float:
    means = summary.shared_means[summary.about.headline]
    return round(means[found.best] - means[label], 10)


def _lowest(summary: Summary, labels: Sequence[str], name: str) -> list[str]:
    least = min(amount(summary, label, name) for label in labels)
    return [label for label in labels if amount(summary, label, name) == least]


def _spent(summary: Summary, label: str, name: str) -> str:
    words = {
        "usd": "US dollars",
        "total_tokens": "tokens",
        "memory_read": f"{cost_unit(summary)} of memory read",
        "memory_cost": f"{cost_unit(summary)} of memory shown",
    }
    return f"{figure(summary.policies[label], name)} {words[name]}"


def _limits(summary: Summary, found: Standing) -> Iterator[str]:
    """What a reader who stops here must still know."""
    if unranked := len(summary.unranked):
        yield "1 policy is not ranked" if unranked == 1 else f"{unranked} policies are not ranked"
    if missing := sum(policy.missing for policy in summary.ranked.values()):
        are = "is" if missing == 1 else "are"
        yield f"{counted(missing, 'episode')} {are} missing (the lead is on the other tasks)"
    if any(_behind(summary, found, label) > 2 * NEAR for label in found.tied):
        yield "more tasks or seeds are needed to settle even a large gap"
    means = summary.shared_means[summary.about.headline]
    if found.tied and min(means[label] for label in found.tied) >= CEILING:
        yield "the leaders are at the ceiling"
    if len(means) > 1 and max(means.values()) <= FLOOR:
        yield "all are at the floor"
    if summary.about.model_free:
        yield "the actor is model-free, so this is no evidence about language models"


def _names(labels: Sequence[str]) -> str:
    return listed([code(label) for label in labels], most=5)
