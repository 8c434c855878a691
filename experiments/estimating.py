"""What a plan may cost, worked out with no completion."""

import random
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from jc_envs import Decision, Observation, Step
from jc_envs.agents.models import LanguageModel
from jc_envs.agents.transcript import trajectory_text
from jc_envs.model import Prompt
from jc_envs.task_env import hook
from jc_envs.usage import count_call
from jc_envs.wrappers import Played

from .planning.jobs import Job, Player
from .planning.plan import Plan
from .planning.players import built_in_actor
from .planning.policies import Policy
from .planning.protocols import Ingest, Learn, Play
from .planning.tasks import FALLBACK_STEP_LIMIT, Env
from .running.playing import Table
from .running.preflight import CHECKED_TASKS

SAMPLED_TASKS = 6
MARGINS = 0.5, 1.5
"""For tasks unlike the sample, and for a server's tokenizer, which we may not have."""
RECORDS_RECALLED = 12
WRITING_CALLS = 2
"""The most that a built-in memory makes, as a rule, to recall for a task or to learn from one."""
_ASK_NO_READER = {"full", "empty", "random", "top-k", "oracle"}
_ASK_NO_READER |= {"bm25", "dense", "rerank", "distilled"}


@dataclass
class Bound:
    """One end of the range. `usd` is None where a price is unknown."""

    episodes: int = 0
    calls: float = 0
    tokens: float = 0
    usd: float | None = 0.0

    def add(self, model: LanguageModel | None, calls: float, prompt: float, reply: float) -> None:
        """So many calls, with so many tokens in each."""
        self.calls += calls
        if model and calls:
            self.tokens += calls * (prompt + reply)
            price = model.price.usd(int(calls * prompt), int(calls * reply), calls=int(calls) or 1)
            self.usd = None if price is None or self.usd is None else self.usd + price


@dataclass
class Estimate:
    """From every episode ending at its first step, to every one running to its limit."""

    plan: Plan
    low: Bound = field(default_factory=Bound)
    high: Bound = field(default_factory=Bound)

    def __str__(self) -> str:
        low, high, plan = self.low, self.high, self.plan
        text = f"{plan.about.env}: {low.episodes:,}"
        text += f" to {high.episodes:,} (with retries)" * (high.episodes > low.episodes)
        limit = plan.make_env.step_limit
        text += " episodes" + f" of at most {limit} steps" * (limit != FALLBACK_STEP_LIMIT)
        text += f". Expect {low.calls:,.0f} to {high.calls:,.0f} calls"
        if not plan.model:
            return f"{text}. No model of ours makes them, so they cost no tokens and no dollars."
        text += f" and {low.tokens:,.0f} to {high.tokens:,.0f} tokens"
        if low.usd is None or high.usd is None:
            text += ". No price is known for dollars: give yours with --price IN,OUT."
        else:
            text += f", or {_dollars(low.usd)} to {_dollars(high.usd)} ({plan.model.price.text})."
        if plan.about.actor.startswith("py:"):
            text += " Your actor's prompts are taken to be like ours."
        return f"{text} What is cached or stored costs nothing again."


def _dollars(amount: float) -> str:
    return f"${amount:,.{2 if amount >= 0.1 else 5}f}"


def estimate(plan: Plan) -> Estimate:
    found = Estimate(plan)
    with closing(plan.make_env(plan.spec.eval_split)) as env:
        trials = {
            thinks: _Trial(plan, env, thinks)
            for thinks in {p.abilities.thoughts for p in plan.policies}
        }
        for policy in plan.policies:
            _add_policy(found, policy, trials[policy.abilities.thoughts], env)
    if plan.model:
        first = trials[plan.policies[0].abilities.thoughts]
        found.high.add(plan.model, CHECKED_TASKS, MARGINS[1] * first.first_prompt, first.reply)
    return found


def _add_policy(found: Estimate, policy: Policy, trial: "_Trial", env: Env) -> None:
    plan, abilities, model = found.plan, policy.abilities, found.plan.model
    counts: Counter[str] = Counter()
    for stage in plan.schedule(policy, plan.seeds[0]):
        if isinstance(stage, Play):
            tries = abilities.test_attempts if stage.scored else abilities.train_attempts
            played = len(stage.jobs)
            counts.update(
                first=played, tries=played * tries, learned=played * tries * stage.training
            )
        elif isinstance(stage, Ingest):
            counts["learned"] += len(hook(env, "corpus")(stage.corpus))
        elif isinstance(stage, Learn) and stage.demonstrations:
            counts["learned"] += plan.samples.demos + len(plan.imported)
    first, tries, learned = (
        counts[name] * len(plan.seeds) for name in ("first", "tries", "learned")
    )
    found.low.episodes += first
    found.high.episodes += tries
    hides = policy.pruner not in (None, "full") or abilities.ingest
    found.low.add(
        model, first, MARGINS[0] * (trial.bare_prompt if hides else trial.first_prompt), 1
    )
    written = plan.spec.memory.synthesis_tokens
    recalled = RECORDS_RECALLED * max(trial.trajectory, written) if policy.new_memory else 0
    budget = plan.players[policy.label].budget
    prompt = MARGINS[1] * (trial.prompt + min(recalled, recalled if budget is None else budget))
    context, thinking = (model.context_size, model.settings.thinking_tokens) if model else (0, 0)
    asked = 1
    if (
        policy.pruner
        and {s.partition(":")[0] for s in (policy.description.pruner or "").split("+")}
        - _ASK_NO_READER
    ):
        records = trial.records + RECORDS_RECALLED * bool(policy.new_memory)
        asked += min(policy.pruning.max_queries, 2 ** min(records, 20)) + 1
    calls = tries * (trial.calls * asked + plan.spec.judge)
    found.high.add(model, calls, min(prompt, context), trial.reply + thinking)
    if policy.new_memory:
        recalls = tries * (trial.calls if abilities.recalls_every_step else 1)
        calls, prompt = WRITING_CALLS * (recalls + learned), min(MARGINS[1] * recalled, context)
        found.high.add(model and model.synthesis, calls, prompt, written + thinking)


class _Trial:
    """A few tasks played badly, with the real prompts and a model that only counts.

    Attributes:
        calls: Those of the longest episode.
        prompt: The tokens of a call in the dearest episode, like `reply`.
        first_prompt: The tokens of a first call. `bare_prompt` is that with no records.
    """

    def __init__(self, plan: Plan, env: Env, thinks: bool) -> None:
        self._plan, self._env = plan, env
        counting: Any = plan.model and _Counting(plan.model)
        self._actor = counting and built_in_actor(env, counting, plan.spec.actor, thinks)
        self._thought = (
            "word " * plan.spec.actor.thought_tokens * (thinks or plan.spec.actor.thoughts)
        )
        jobs = plan.samples.held_out_jobs(0, 0)[:SAMPLED_TASKS]
        long = [self._play(job, lost) for job in jobs for lost in (False, True)]

        def most_per_call(name: str) -> float:
            return max(p.figures[f"acting_{name}_tokens"] / p.figures["acting_calls"] for p in long)

        def first_prompt(hidden: bool) -> float:
            short = (self._play(replace(job, max_steps=1, hidden=hidden), False) for job in jobs)
            return fmean(
                p.figures["acting_prompt_tokens"] / p.figures["acting_calls"] for p in short
            )

        self.calls = max(played.figures["acting_calls"] for played in long)
        self.prompt, self.reply = most_per_call("prompt"), most_per_call("reply")
        self.first_prompt, self.bare_prompt = first_prompt(False), first_prompt(True)
        self.records = max(len(played.episode.records) for played in long)
        count = next(iter(plan.players.values())).count_tokens
        self.trajectory = max(count(trajectory_text(played.episode)) for played in long)

    def _play(self, job: Job, lost: bool) -> Played:
        """At random, or so `lost` that no action is valid."""

        def act(observation: Observation, history: Sequence[Step], seed: int) -> Decision:
            if self._actor:
                self._actor(observation, history, seed)
            valid = () if lost else hook(self._env, "sample_actions")()
            nonsense = "word " * (self._plan.spec.actor.action_tokens // 2)
            action = random.Random(seed + len(history)).choice(valid or [nonsense])
            return Decision(action, self._thought)

        return Table(self._env, Player(act)).play(job)


class _Counting:
    """Counts each prompt, and a reply of the full length, and answers nothing."""

    def __init__(self, model: LanguageModel) -> None:
        self.context_size, self.count_tokens = model.context_size, model.count_tokens
        self.enforces_allowed = model.enforces_allowed

    def generate(self, prompt: Prompt, *, max_tokens: int = 256, **options: Any) -> str:
        count_call(self.count_tokens(prompt), max_tokens)
        return ""
