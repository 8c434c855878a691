"""The most that a policy can cost, from a few tasks that a stand-in plays as badly as it can."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from jc_envs import Decision, Observation, Step
from jc_envs.agents.forecast import Cost, upper_cost
from jc_envs.agents.transcript import trajectory_text
from jc_envs.task_env import hook
from jc_envs.wrappers import Played

from ..planning.envs import Env
from ..planning.jobs import Job, Player
from ..planning.plan import Plan
from ..planning.policies import PlannedPolicy
from ..running.playing import PlayerEnv
from ..running.preflight import CHECKED_TASKS
from .stand_ins import Prompter
from .workload import Workload

SAMPLED_TASKS = 6
SAMPLE_MARGIN = 1.25
"""For tasks that are longer than any in the sample."""
RECORDS_RECALLED = 12
WRITING_CALLS = 2
"""The most that a built-in memory makes, as a rule, to recall for a task or to learn from one."""


@dataclass(frozen=True)
class _WorstEpisode:
    """The most of each figure, over episodes without recalled memory.

    Attributes:
        prompt_tokens: The mean over an episode's calls.
        records: The env's own records.
        trajectory_tokens: The episode's length when a memory shows it.
    """

    calls: float
    prompt_tokens: float
    records: int
    trajectory_tokens: int


class UpperLimit:
    """The upper limits of a plan's policies, for one seed."""

    def __init__(self, plan: Plan, env: Env) -> None:
        self._plan, self._env = plan, env
        self._jobs = plan.samples.held_out_jobs(plan.seeds[0], 0)[:SAMPLED_TASKS]
        thinking = {policy.abilities.thoughts for policy in plan.policies}
        self._worst = {thinks: self._worst_episode(thinks) for thinks in thinking}

    def of(self, policy: PlannedPolicy, work: Workload, searches: bool) -> Cost:
        """`searches` says whether the policy's pruner asks the actor."""
        plan, thinks = self._plan, policy.abilities.thoughts
        worst, written = self._worst[thinks], plan.spec.memory.synthesis_tokens
        records, retrieved = worst.records, 0
        if policy.new_memory:
            records += RECORDS_RECALLED
            retrieved = RECORDS_RECALLED * max(worst.trajectory_tokens, written)
        budget = plan.players[policy.label].budget
        shown = retrieved if budget is None else min(retrieved, budget)
        calls = worst.calls
        if searches:
            calls *= 2 + min(policy.pruning.max_queries, 2 ** min(records, 20))
        if plan.spec.judge:
            calls += 1
        prompt = SAMPLE_MARGIN * worst.prompt_tokens + shown
        cost = upper_cost(plan.model, calls * work.most_attempts, prompt, self._reply(thinks))
        if policy.new_memory:
            recalls = work.most_attempts
            if policy.abilities.recalls_every_step:
                recalls *= int(worst.calls)
            ingested = sum(len(hook(self._env, "corpus")(corpus)) for corpus in work.corpora)
            calls = WRITING_CALLS * (recalls + work.most_learned + ingested)
            writer = plan.model.synthesis if plan.model else None
            cost += upper_cost(writer, calls, retrieved, written)
        return cost

    def of_first_check(self) -> tuple[Cost, Cost]:
        """The likely cost and the limit of the calls that test the model before a run."""
        model, thinks = self._plan.model, self._plan.policies[0].abilities.thoughts
        first_steps = [replace(job, max_steps=1) for job in self._jobs[:CHECKED_TASKS]]
        prompt = max(_prompt_tokens(self._play(job, thinks, valid=True)) for job in first_steps)
        likely = Cost.of(model, len(first_steps), prompt, 1)
        return likely, upper_cost(model, 2 * len(first_steps), prompt, self._reply(thinks))

    def _reply(self, thinks: bool) -> int:
        settings = self._plan.spec.actor
        if thinks or settings.thoughts:
            return settings.thought_tokens + settings.action_tokens
        return settings.action_tokens

    def _worst_episode(self, thinks: bool) -> _WorstEpisode:
        played = [self._play(job, thinks, valid) for job in self._jobs for valid in (True, False)]
        count_tokens = next(iter(self._plan.players.values())).count_tokens
        return _WorstEpisode(
            calls=max(each.figures["acting_calls"] for each in played),
            prompt_tokens=max(map(_prompt_tokens, played)),
            records=max(len(each.episode.records) for each in played),
            trajectory_tokens=max(count_tokens(trajectory_text(each.episode)) for each in played),
        )

    def _play(self, job: Job, thinks: bool, valid: bool) -> Played:
        """Play valid actions at random, or long ones that are not valid."""
        prompter = Prompter(self._plan, self._env, thinks, thought_share=1)
        nonsense = "word " * (self._plan.spec.actor.action_tokens // 2)

        def act(observation: Observation, history: Sequence[Step], seed: int) -> Decision:
            actions = hook(self._env, "sample_actions")() if valid else ()
            action = random.Random(seed + len(history)).choice(actions or [nonsense])
            return prompter.decide(action, observation, history, seed)

        return PlayerEnv(self._env, Player(act)).play(job)


def _prompt_tokens(played: Played) -> float:
    return played.figures["acting_prompt_tokens"] / played.figures["acting_calls"]
