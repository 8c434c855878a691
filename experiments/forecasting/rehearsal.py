"""A policy's likely cost, from a few tasks that a stand-in plays well with the real memory."""

import random
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jc_envs import Actor, Decision, Episode, Memory, Observation, Step
from jc_envs.abilities import Abilities
from jc_envs.agents.forecast import Cost
from jc_envs.agents.memories import make_memory
from jc_envs.task_env import declares, hook
from jc_envs.usage import PURPOSES, Purpose, metered
from jc_envs.wrappers import Played
from jc_envs.wrappers.keeping import KeeperStage

from ..planning.envs import Env
from ..planning.jobs import Job
from ..planning.plan import Plan
from ..planning.policies import PlannedPolicy
from ..running.crashes import Failure, contained
from ..running.playing import PlayerEnv, demonstrate
from .stand_ins import LIKELY_SHARE_OF_LIMIT, CountingModel, Prompter, likely_cost
from .workload import Workload

DEMONSTRATIONS, TRAINING_TASKS, FROZEN_TASKS = 12, 6, 12
"""The most that are rehearsed. Training is rehearsed twice: as the memory fills, and after."""
JUDGE_PROMPT_TOKENS = 200
TYPICAL_MEMORY, TYPICAL_KEEPER, TYPICAL_SEARCH = "joint", "fifo", "jointcore"
# An encoder would take long to load and run, and BM25 keeps as many records.
_RETRIEVER_WITH_ENCODER = re.compile(r"^(?:dense|rerank):(\d+).*")


class Rehearsed(NamedTuple):
    """One seed's likely cost, and whether the policy's pruner asks the actor."""

    cost: Cost
    searches: bool


class Rehearsal:
    """Plays samples of a plan's tasks. A user's own code is never run, as it may pay.

    Args:
        env_of: Gives the open env of a split.

    Attributes:
        assumptions: Sentences about what could not be rehearsed, and what took its place.
    """

    def __init__(self, plan: Plan, env_of: Callable[[str], Env]) -> None:
        self.assumptions: list[str] = []
        self._plan, self._env_of = plan, env_of
        self._solutions: dict[tuple[str, str], Sequence[str] | None] = {}
        self._demonstrations: dict[str, Episode | None] = {}
        self._searched = False

    def run(self, policy: PlannedPolicy, work: Workload) -> Rehearsed:
        policy = replace(policy, keeper=self._rehearsed_keeper(policy))
        in_memory = [policy.description.memory or ""]
        if not policy.keeper:
            in_memory.append(policy.description.keeper or "")
        if not any(name.startswith("py:") for name in in_memory):
            # A memory that brings a library of its own may not work with a stand-in model.
            found = contained(self._run, policy, work)
            if not isinstance(found, Failure):
                return found
        if policy.new_memory:
            self._assume(
                f"The memory of {policy.label} is taken to cost what {TYPICAL_MEMORY} does."
            )
            policy = replace(policy, new_memory=_typical_memory)
        return self._run(policy, work)

    def _run(self, policy: PlannedPolicy, work: Workload) -> Rehearsed:
        plan, self._searched = self._plan, False
        if policy.new_memory is None:
            return Rehearsed(self._play_frozen(policy, None, work.frozen), self._searched)
        writer = CountingModel(plan.model.synthesis) if plan.model else None
        with tempfile.TemporaryDirectory() as folder:
            memory = policy.new_memory(writer, plan.seeds[0], Path(folder))
            abilities = Abilities.of(memory)
            try:
                cost = self._learn_demonstrations(memory, work.demonstrations)
                cost += self._train(policy, memory, work.training)
                if work.corpora and abilities.ingest:
                    records = hook(self._env_of(plan.spec.eval_split), "corpus")(work.corpora[0])
                    cost += self._cost_of(abilities.ingest, records) * len(work.corpora)
                cost += self._play_frozen(policy, memory, work.frozen)
            finally:
                if abilities.close:
                    abilities.close()
        return Rehearsed(cost, self._searched)

    def _learn_demonstrations(self, memory: Memory, jobs: Sequence[Job]) -> Cost:
        imported = self._plan.imported
        for job in jobs[:DEMONSTRATIONS]:
            if job.id not in self._demonstrations:
                shown = demonstrate(self._env_of(job.split), job)
                self._demonstrations[job.id] = shown.episode if shown else None
        solved = (self._demonstrations[job.id] for job in jobs[:DEMONSTRATIONS])
        episodes = [*imported[:DEMONSTRATIONS], *filter(None, solved)]
        if not episodes:
            return Cost()
        return self._cost_of(memory.learn, episodes) * ((len(jobs) + len(imported)) / len(episodes))

    def _train(self, policy: PlannedPolicy, memory: Memory, jobs: Sequence[Job]) -> Cost:
        first, rest = jobs[:TRAINING_TASKS], jobs[TRAINING_TASKS:]
        cost = Cost()
        for whole in (first, rest):
            if sample := _spread(whole, TRAINING_TASKS):
                played = [self._play(policy, memory, replace(j, training=True)) for j in sample]
                episodes = [each.episode for each in played]
                if log_outcomes := Abilities.of(memory).log_outcomes:
                    log_outcomes(episodes)
                of_sample = self._cost_of_playing(played, sample[0].split)
                of_sample += self._cost_of(memory.learn, episodes)
                cost += of_sample * (len(whole) / len(sample))
        return cost

    def _play_frozen(
        self, policy: PlannedPolicy, memory: Memory | None, jobs: Sequence[Job]
    ) -> Cost:
        if not (sample := _spread(jobs, FROZEN_TASKS)):
            return Cost()
        played = [self._play(policy, memory, job) for job in sample]
        cost = self._cost_of_playing(played, sample[0].split) * (len(jobs) / len(sample))
        if policy.keeper and policy.keeper.needs_model:
            cost += self._cost_of_keeping(played, sample, jobs)
        if self._plan.spec.judge:
            cost += Cost.of(self._plan.model, len(jobs), JUDGE_PROMPT_TOKENS, 1)
        return cost

    def _play(self, policy: PlannedPolicy, memory: Memory | None, job: Job) -> Played:
        env = self._env_of(job.split)
        player = replace(
            self._plan.players[policy.label],
            actor=self._good_actor(env, job, policy.abilities.thoughts),
            pruner=self._rehearsed_pruner(policy),
            keeper=policy.keeper,
        )
        played = PlayerEnv(env, player, memory=memory).play(job)
        self._searched |= bool(played.figures.get("queries"))
        return played

    def _rehearsed_keeper(self, policy: PlannedPolicy) -> KeeperStage | None:
        keeper, model = policy.keeper, self._plan.model
        if keeper and keeper.is_own_code:
            self._assume(f"The keeper of {policy.label} is taken to make no calls.")
            return KeeperStage(TYPICAL_KEEPER, keeper.capacity)
        if keeper and keeper.needs_model and model:
            return KeeperStage(keeper.choice, keeper.capacity, CountingModel(model.synthesis))
        return keeper

    def _rehearsed_pruner(self, policy: PlannedPolicy) -> Any:
        if policy.pruner is None:
            return None
        stages = policy.pruner if isinstance(policy.pruner, tuple) else (policy.pruner,)
        if not all(isinstance(stage, str) for stage in stages):
            self._assume(
                f"The pruner of {policy.label} is taken to cost what {TYPICAL_SEARCH} does."
            )
        return tuple(
            _RETRIEVER_WITH_ENCODER.sub(r"bm25:\1", stage)
            if isinstance(stage, str)
            else TYPICAL_SEARCH
            for stage in stages
        )

    def _good_actor(self, env: Env, job: Job, thinks: bool) -> Actor:
        """It follows the env's solution, and answers a search as a careful reader would."""
        solution = self._solution(env, job)
        prompter = Prompter(self._plan, env, thinks, LIKELY_SHARE_OF_LIMIT)
        needed_at: dict[int, set[str]] = {}

        def act(observation: Observation, history: Sequence[Step], seed: int) -> Decision:
            step, shown = len(history), {record.id for record in observation["memory"]}
            # A search first asks about its whole memory.
            needed = needed_at.setdefault(step, _needed_records(env, observation, step) & shown)
            if not needed <= shown:
                action = "something else"
            elif solution:
                action = solution[min(step, len(solution) - 1)]
            else:
                action = random.Random(seed + step).choice(
                    hook(env, "sample_actions")() or ["wait"]
                )
            return prompter.decide(action, observation, history, seed)

        return act

    def _solution(self, env: Env, job: Job) -> Sequence[str] | None:
        key = job.split, job.task_id
        if key not in self._solutions:
            env.reset(seed=job.reset_seed, options={"task_id": job.task_id})
            self._solutions[key] = hook(env, "demonstrate")(job.task_id)
        if not declares(env, "demonstrate"):
            self._assume("This env has no solutions to follow, so its tasks were played at random.")
        return self._solutions[key]

    def _cost_of(self, update: Callable[[Any], None], given: Sequence[Any]) -> Cost:
        with metered("learning") as meter:
            update(given)
        return likely_cost(self._plan.model, meter.counts, PURPOSES)

    def _cost_of_playing(self, played: Sequence[Played], split: str) -> Cost:
        longer = hook(self._env_of(split), "steps_over_solution")
        of_steps: Cost = self._counted(played, ("acting", "selection")) * longer
        return of_steps + self._counted(played, ("synthesis",))

    def _cost_of_keeping(
        self, played: Sequence[Played], sample: Sequence[Job], jobs: Sequence[Job]
    ) -> Cost:
        """A keeper reads a stream of records once, however many questions and seeds share it."""
        corpus_of = hook(self._env_of(jobs[0].split), "corpus_id")

        def streams(among: Sequence[Job]) -> int:
            return len({corpus_of(job.task_id) or job.task_id for job in among})

        cost = self._counted(played, ("learning",)) * (streams(jobs) / streams(sample))
        return cost * (1 / len(self._plan.seeds)) if streams(jobs) < len(jobs) else cost

    def _counted(self, played: Sequence[Played], purposes: Sequence[Purpose]) -> Cost:
        costs = (likely_cost(self._plan.model, each.figures, purposes) for each in played)
        return sum(costs, Cost())

    def _assume(self, sentence: str) -> None:
        if sentence not in self.assumptions:
            self.assumptions.append(sentence)


def _needed_records(env: Env, observation: Observation, step: int) -> set[str]:
    """The ids that the env names. Where it names none, every other step needs one record."""
    if declares(env, "oracle_records") and (best := hook(env, "oracle_records")()) is not None:
        return {record.id for record in best}
    return {record.id for record in observation["memory"][:1]} if step % 2 == 0 else set()


def _typical_memory(model: Any, seed: int, folder: Path) -> Memory:
    return make_memory(TYPICAL_MEMORY, model=model, seed=seed)


def _spread(jobs: Sequence[Job], count: int) -> Sequence[Job]:
    """At most `count` of the jobs, in their order. A fixed stride could meet one task type only."""
    chosen = random.Random(0).sample(range(len(jobs)), min(count, len(jobs)))
    return [jobs[place] for place in sorted(chosen)]
