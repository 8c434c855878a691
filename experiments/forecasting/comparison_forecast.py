"""The forecast of a comparison: each policy's likely cost and upper limit, and the notes."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cache

from jc_envs.agents.forecast import Forecast, Item
from jc_envs.usage import metered

from ..planning.envs import FALLBACK_STEP_LIMIT, Env
from ..planning.plan import Plan
from .rehearsal import Rehearsal
from .smallest_gap import smallest_gap
from .upper_limit import UpperLimit
from .workload import Workload

KEEPER_MARGIN = 2
"""A keeper's calls do not depend on how well the actor plays, so the rehearsal bounds them."""


def forecast(plan: Plan) -> Forecast:
    """Rehearse a few tasks of each policy with stand-ins, and scale that up to the whole plan."""
    workloads = [Workload.of(plan, policy) for policy in plan.policies]
    with ExitStack() as stack:
        # Offline, a call that reached a real model would be an error, and not an expense.
        stack.enter_context(metered("acting", offline=True))

        @cache
        def env_of(split: str) -> Env:
            make_env = plan.make_training_env if split == "train" else plan.make_env
            return stack.enter_context(closing(make_env(split)))

        rehearsal = Rehearsal(plan, env_of)
        limit = UpperLimit(plan, env_of(plan.spec.eval_split))
        items = []
        for policy, workload in zip(plan.policies, workloads, strict=True):
            likely, searches = rehearsal.run(policy, workload)
            most = limit.of(policy, workload, searches).at_least(likely)
            if policy.keeper and policy.keeper.needs_model:
                most += likely * KEEPER_MARGIN
            items.append(Item(policy.label, likely * len(plan.seeds), most * len(plan.seeds)))
    if plan.model:
        items.append(Item("checking the model", *limit.of_first_check()))
    return Forecast(_title(plan, workloads), items, [*rehearsal.assumptions, *_notes(plan)])


def _title(plan: Plan, workloads: list[Workload]) -> str:
    episodes = len(plan.seeds) * sum(len(work.training) + len(work.frozen) for work in workloads)
    attempts = len(plan.seeds) * sum(work.most_attempts for work in workloads)
    title = f"{plan.about.env}: {episodes:,} episodes"
    if plan.make_env.step_limit != FALLBACK_STEP_LIMIT:
        title += f" of at most {plan.make_env.step_limit} steps"
    if attempts > episodes:
        title += f", or up to {attempts:,} with retries"
    return f"{title}."


def _notes(plan: Plan) -> Iterator[str]:
    yield (
        "The likely figures are for an actor that plays well. The upper limits are for one that "
        "fails every task at the last step, with the longest replies and searches."
    )
    if plan.model:
        yield f"Prices: {plan.model.price.text}. What is cached or stored costs nothing again."
        if plan.about.agent:
            yield (
                "These figures are for one call a step, with prompts like ours. Your agent decides "
                "how much it asks, so only --max-usd or --max-calls limits what it spends."
            )
        elif plan.about.actor.startswith("py:"):
            yield "Your actor's prompts are taken to be like ours."
    else:
        yield "No model of ours makes these calls, so they cost no tokens and no dollars here."
    yield _about_the_gap(plan)


def _about_the_gap(plan: Plan) -> str:
    builds = any(p.new_memory and not p.description.one_build for p in plan.policies)
    seeds, tasks = len(plan.seeds), plan.about.eval_tasks
    sizes = f"{seeds:,} {'seed' if seeds == 1 else 'seeds'} and {tasks:,} held-out tasks"
    gap = smallest_gap(seeds, tasks, seeds_build_memories=builds)
    if gap is None:
        return f"With {sizes}, no gap between two policies can be expected to show. Add tasks."
    return (
        f"With {sizes}, the smallest gap between two policies that you can expect to find is "
        f"about {max(round(100 * gap), 1)} points. A test at 5% finds such a gap four times in "
        "five, if the two differ on a third of the episodes."
    )
