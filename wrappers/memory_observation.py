"""Showing a memory's records in the observation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium as gym

from jc_envs import Episode, Memory, Observation, Recall, Record, Task, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.abilities import Abilities
from jc_envs.records import RecalledRecord
from jc_envs.task_env import hook
from jc_envs.usage import metered

from .deciders import episode_seed, step_taken

CHARACTERS_PER_TOKEN = 4


def rough_tokens(text: str) -> int:
    """A text's length where no model is there to count it."""
    return -(-len(text) // CHARACTERS_PER_TOKEN)


def first_task(
    observation: Observation,
    info: dict[str, Any],
    reset_seed: int,
    training: bool,
    failures: Sequence[Episode] = (),
    budget: int | None = None,
) -> Task:
    """What a memory is told at a reset. Evaluation keeps the task's id and type from it."""
    id, kind = (info.get(key) if training else None for key in ("task_id", "task_type"))
    chance = stable_seed("recall", reset_seed, len(failures))
    if not training:  # A second try at a held-out task must not be told its answer.
        failures = [replace(failure, right_answer=None) for failure in failures]
    text, seen = observation["task"], observation["observation"]
    return Task(text, seen, chance, training, None, tuple(failures), id, kind, (), budget)


def recall(memory: Memory, task: Task) -> Recall:
    """Ask any memory, whichever of the two forms its answer takes."""
    answer = memory.recall(task)
    records = answer.records if isinstance(answer, Recall) else answer
    if not isinstance(records, (list, tuple)) or not all(isinstance(r, Record) for r in records):
        raise UsageError(
            f"{type(memory).__name__}.recall returned {answer!r:.80}. "
            "Return a list of jc_envs.Record(id, text), or an empty list."
        )
    if len({record.id for record in records}) < len(records):
        raise UsageError(
            f"{type(memory).__name__}.recall returned two records with one id. Give each its own."
        )
    return answer if isinstance(answer, Recall) else Recall(tuple(records))


def within_budget(
    env: gym.Env[Observation, str],
    records: Sequence[Record],
    budget: int | None,
    count_tokens: Callable[[str], int],
) -> dict[Record, int]:
    """Each record, in the order given, for which there is still room, with its tokens."""
    kept: dict[Record, int] = {}
    used, text_cost = 0, hook(env, "text_cost")
    for record in records:
        tokens = count_tokens(record.text)
        if budget is None or used + tokens <= budget:
            # Characters must not be added to the tokens of an env's own records.
            cost = text_cost(record.text) if record.cost == len(record.text) else record.cost
            kept[RecalledRecord(record.id, record.text, cost, record.relevance)] = tokens
            used += tokens
    return kept


class MemoryObservation(
    gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs
):
    """Adds what a memory recalls for the task to ``obs["memory"]``, after the env's own records.

    The memory is never written. It is read at reset, and before every step if it declares
    ``recalls_every_step``. `info` then gains ``recall`` (a `Recall` of what fits the budget),
    ``over_budget`` (the records that do not), ``recall_tokens`` (by record id) and
    ``synthesis_calls``, and at reset ``actor_seed``.

    Beside the env's own, `reset` takes the options ``mode`` and ``failures`` of a `Task`.

    Args:
        env: A task env.
        memory: Anything with ``recall(task)``.
        training: Whether the memory may explore. Its chance comes from the reset seed.
        budget: The most tokens of recalled records. They are taken whole, in the memory's order,
            and one that does not fit is passed over.
        count_tokens: A text's length. By default four characters are a token.
    """

    def __init__(
        self,
        env: gym.Env[Observation, str],
        memory: Memory,
        training: bool = False,
        budget: int | None = None,
        count_tokens: Callable[[str], int] = rough_tokens,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            memory=memory,
            training=training,
            budget=budget,
            count_tokens=count_tokens,
            _disable_deepcopy=True,
        )
        gym.Wrapper.__init__(self, env)
        if budget is not None and not (isinstance(budget, int) and budget >= 0):
            raise UsageError(f"budget is {budget!r}. Give a number of tokens, or None.")
        self.memory = memory
        self.training = training
        self.budget = budget
        self._count_tokens = count_tokens
        self._every_step = Abilities.of(memory, needs=["recall"]).recalls_every_step
        self._recalled: tuple[Record, ...] = ()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        options = dict(options or {})
        mode, failures = options.pop("mode", None), options.pop("failures", ())
        self._seen, info = self.env.reset(seed=seed, options=options or None)
        seed = episode_seed(self, seed)
        self._task = first_task(self._seen, info, seed, self.training, failures, self.budget)
        if mode is not None:
            self._task = replace(self._task, mode=mode)
        info = {**info, **self._recall(), "actor_seed": stable_seed(seed, len(failures))}
        return self._with_memory(self._seen), info

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._every_step and not (terminated or truncated):
            history = (*self._task.history, step_taken(self._seen, action, info))
            self._task = replace(
                self._task, observation=observation["observation"], history=history
            )
            info = {**info, **self._recall()}
        self._seen = observation
        return self._with_memory(observation), reward, terminated, truncated, info

    def _recall(self) -> dict[str, Any]:
        with metered("synthesis") as meter:
            found = recall(self.memory, self._task)
        fitting = within_budget(self, found.records, self.budget, self._count_tokens)
        self._recalled = tuple(fitting)
        self._ids = {record.id: tokens for record, tokens in fitting.items()}
        passed_over = [
            RecalledRecord(record.id, record.text, record.cost, record.relevance)
            for record in found.records
            if record.id not in self._ids
        ]
        return {
            "recall": Recall(self._recalled, found.mode, found.made),
            "recall_tokens": self._ids,
            "over_budget": tuple(passed_over),
            "synthesis_calls": int(meter.counts["synthesis_calls"]),
        }

    def _with_memory(self, observation: Observation) -> Observation:
        for record in observation["memory"] if self._ids else ():
            if record.id in self._ids:
                raise UsageError(
                    f"The memory and the env both have a record {record.id!r}. "
                    "Give the memory's ids a prefix."
                )
        return {**observation, "memory": observation["memory"] + self._recalled}
