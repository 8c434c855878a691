"""What a reader must know before quoting a run's figures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from jc_envs import __version__
from jc_envs.pruning import caveats

from ..running.store import RunStore
from .conditions import ranks_nothing
from .model import About, PolicyResult, Summary
from .wording import cost_unit, counted, listed

MOST_UNREAD = 0.05
# From this gap between a type's share of the sample and of the split, the weighting matters.
NOTABLE_SHIFT = 0.1

_CUTS = {"cut_prompts": "prompt", "cut_synthesis_prompts": "synthesis prompt"}
_LEFT_OUT = "left_out_"
_EVENTS = {
    "translated_actions": "placements translated from ALFWorld's other grammar",
    "shortened_prompts": "prompts with old observations shortened",
    "wrong_verdicts": "outcomes that the memory judged wrongly",
    "unread_verdicts": "outcomes on which the memory's judge gave no verdict",
    "unparsed_actions": "replies with no action",
    "unparsed_judgements": "answers on which the judge gave no verdict",
    "exhausted_searches": "searches that ran out of queries",
    "follow_up_calls": "second calls to get an action",
}
_SAID_FOR_THE_RUN = ("enforced_actions", "unenforced_actions", _LEFT_OUT)


def write_warnings(summary: Summary) -> list[str]:
    """The notes that put the results in doubt."""
    return _by_policy(summary, lambda policy: _warnings(policy, summary.about))


def write_notes(summary: Summary, stores: Sequence[RunStore]) -> list[str]:
    notes = list(_run_notes(summary))
    for store in stores:
        for seed in sorted({seed for own in store.meta("seeds").values() for seed in own}):
            if unsolved := sum(found is None for found in store.demonstrations(seed).values()):
                notes.append(f"Seed {seed}: the env gave no demonstration for {unsolved} tasks.")
    releases = {own.get("jc-envs", "") for store in stores for own in store.meta("versions") or ()}
    if releases - {__version__}:
        notes.append(
            f"Played with jc-envs {listed(sorted(releases))}, and shown as stored. The intervals "
            f"and tests are those of {__version__}."
        )
    notes += _by_policy(summary, lambda policy: _policy_notes(policy, summary))
    return list(dict.fromkeys(notes))


def unread_share(policy: PolicyResult) -> float:
    """Of the decisions that a model was asked for, those whose reply held no action."""
    calls = ((policy.acting_calls or 0) + (policy.selection_calls or 0)) * policy.episodes
    decisions = round(calls) - policy.events.get("follow_up_calls", 0)
    return policy.events.get("unparsed_actions", 0) / max(decisions, 1)


def was_cut(policy: PolicyResult) -> bool:
    return any(_times(policy, event) for event in (*_CUTS, "prompts_cut_by_server"))


def search_balance(policy: PolicyResult) -> tuple[float, float, int | None] | None:
    """A task's memory that a search saves, what its calls read, and the uses that repay that."""
    if not (policy.queries and policy.unpruned_memory_cost and policy.asked_memory_cost):
        return None
    saved = policy.unpruned_memory_cost - (policy.memory_cost or 0)
    read = policy.asked_memory_cost - (policy.memory_cost or 0)
    return saved, read, math.floor(read / saved) + 1 if saved > 0 else None


def _by_policy(summary: Summary, write: Callable[[PolicyResult], Iterable[str]]) -> list[str]:
    """Policies with the same note share it."""
    labels = defaultdict(list)
    for label, policy in summary.policies.items():
        for note in write(policy):
            labels[note].append(label)
    return [f"{', '.join(own)}: {note}" for note, own in labels.items()]


def _times(policy: PolicyResult, event: str) -> int:
    return policy.events.get(event, 0) + policy.training_events.get(event, 0)


def _warnings(policy: PolicyResult, about: About) -> Iterator[str]:
    if not policy.complete:
        yield (
            f"{policy.missing:,} of {policy.missing + policy.episodes:,} held-out episodes are "
            f"missing, with {counted(policy.errors, 'error')}. Past {about.max_missing:.0%}, only "
            "the range from all of them lost to all won is known. The same command tries them "
            "again."
        )
    if policy.learned_held_out:
        yield (
            f"going by their ids, this memory had learned {policy.learned_held_out:,} of the "
            f"{about.eval_tasks:,} held-out tasks before the run, so they are not unseen."
        )
    if (share := unread_share(policy)) > MOST_UNREAD:
        yield (
            f"{share:.1%} of the model's replies held no action that could be read, so this "
            "measures the form of its replies too. Read some in the report."
        )
    written = policy.learning_calls_per_seed * len(policy.by_seed)
    written += (policy.synthesis_calls or 0) * policy.episodes
    if (unusable := _times(policy, "unusable_synthesis_replies")) > MOST_UNREAD * written:
        yield f"the memory could read nothing in {unusable:,} of the model's replies to it."
    if cuts := [counted(n, noun) for event, noun in _CUTS.items() if (n := _times(policy, event))]:
        yield (
            f"{' and '.join(cuts)} had to be cut to fit the context. Raise --context-size, or "
            "show less memory, with --memory-budget or a pruner."
        )
    if _times(policy, "prompts_cut_by_server"):
        yield (
            "the server seems to have cut prompts, so these results are not sound. Raise its "
            "context, or lower --context-size to match it, and start a new run."
        )


def _run_notes(summary: Summary) -> Iterator[str]:
    about, policies = summary.about, summary.policies.values()
    if about.model_free:
        yield (
            "Model-free: an algorithm acts, and each of its decisions counts as one call. "
            "This is no evidence about language models."
        )
    if ranks_nothing(about):
        yield "WebShop's model-free actor does about as well with any memory, so it ranks nothing."
    if any(len(policy.by_seed) == 1 for policy in policies):
        yield (
            "One seed: the variance between seeds is unknown, so intervals may be too narrow."
            + " Memories that were built once get no p-value."
            * any(test.p is None for test in summary.comparisons)
        )
    if about.protocol == "repair":
        yield "Success is that of each task's first play, while flipped outcomes were learned."
    shares = about.type_shares
    kind = max(shares, key=lambda own: abs(shares[own][0] - shares[own][1]), default=None)
    if kind is not None and abs(shares[kind][0] - shares[kind][1]) >= NOTABLE_SHIFT:
        yield (
            f"The sample has {shares[kind][0]:.0%} {kind} tasks where the split has "
            f"{shares[kind][1]:.0%}, so its score is not that of the whole split."
        )
    if about.left_out:
        yield f"Left out of training, as they are held out: {counted(about.left_out, 'task')}."
    yield from about.remarks
    for label, values in (summary.sweep.chosen if summary.sweep else {}).items():
        if values:
            yield f"{label}: dev chose {listed([f'{key}={own}' for key, own in values.items()])}."
    for policy in policies:
        yield from caveats(policy.pruner or "")
    if about.cost_unit == "tokens":
        yield "A token of memory is a word or a punctuation mark, whatever the model's tokenizer."
    if about.model:
        yield from _model_notes(summary)


def _model_notes(summary: Summary) -> Iterator[str]:
    policies, price = summary.played.values(), summary.about.price
    if price and any(policy.usd is not None for policy in policies):
        yield f"Dollars are at {price['text']}. Replies from the cache count as if paid."
    else:
        yield "No price is known, so there are no dollars."
    events = {name for policy in policies for name in policy.events | policy.training_events}
    if "enforced_actions" in events:
        but = ", though not all" * ("unenforced_actions" in events)
        yield f"Replies were held to the listed actions{but}."
    elif price and summary.about.actor == "language model" and summary.about.headline == "success":
        yield "Replies were not held to listed actions."
    if fields := sorted(n.removeprefix(_LEFT_OUT) for n in events if n.startswith(_LEFT_OUT)):
        yield f"Left out of requests, or sent in another form for this server: {listed(fields)}."


def _policy_notes(policy: PolicyResult, summary: Summary) -> Iterator[str]:
    if policy.complete and (policy.errors or policy.missing):
        yield (
            f"{counted(policy.errors, 'error')}, and {counted(policy.missing, 'held-out episode')} "
            "missing. They count neither as failures nor as successes, and are tried again on "
            "resume."
        )
    if policy.attempts and policy.complete:
        yield (
            f"success is the first attempt's. With retries it is "
            f"{policy.success_within_attempts:.1%}, and the costs include them."
        )
    if policy.memory_facts and policy.memory_facts.judges_itself:
        yield "judges its episodes itself. Other memories are told the true outcome."
    if policy.remembers and (balance := search_balance(policy)):
        saved, read, uses = balance
        ending = f" unless each kept set is used {uses} times or more" if uses else ""
        yield (
            f"pruning shows {saved / (policy.unpruned_memory_cost or 1):.0%} less memory "
            f"({saved:,.0f} {cost_unit(summary)} a task), and its selection calls and their "
            f"references read {read:,.0f}. It {'pays' if uses == 1 else 'does not pay' + ending}."
        )
    if policy.pruner_training_tokens is not None and policy.episodes:
        yield _payback(policy, policy.pruner_training_tokens, summary)
    if summary.about.model and policy.invalid_actions and policy.steps:
        yield f"{policy.invalid_actions / policy.steps:.1%} of actions were invalid."
    for events, when in (
        (policy.events, "on the held-out tasks"),
        (policy.training_events, "in training"),
    ):
        if counts := [
            f"{_EVENTS.get(name, name.replace('_', ' '))} ({times:,})"
            for name, times in events.items()
            if not name.startswith(_SAID_FOR_THE_RUN)
        ]:
            yield f"{when} there were {listed(counts, len(counts))}."


def _payback(policy: PolicyResult, training: float, summary: Summary) -> str:
    """When a distilled pruner has saved the reader as many tokens as its training made it read."""
    read = f"its training read {training:,.0f} tokens"
    whole = [
        own.prompt_tokens
        for own in summary.played.values()
        if own.pruner in (None, "full") and own.remembers == policy.remembers
        if own.prompt_tokens and (own.memory == policy.memory or not own.remembers)
    ]
    if whole:
        saved, basis = whole[0] - (policy.prompt_tokens or 0), ""
    else:
        saved = (policy.unpruned_memory_cost or 0) - (policy.memory_read or 0)
        basis = ", going by the records' costs"
    if saved <= 0:
        return f"{read}, and it saves none, so it never pays for itself."
    return (
        f"{read}, and it saves {saved:,.0f} a question{basis}, so it has paid for itself after "
        f"{counted(math.ceil(training / saved), 'question')}."
    )
