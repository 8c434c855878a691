"""Hiding the records that a decision does not need."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, SupportsFloat

import gymnasium as gym

from jc_envs import Decision, Observation, Record, Step, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.pruning.catalog import Chain, resolve_method
from jc_envs.pruning.probe import Decider
from jc_envs.pruning.selection import check_limits, prune
from jc_envs.task_env import declares, hook
from jc_envs.usage import Purpose, metered

from .deciders import StepDecider, counted, episode_seed, side_by_side, step_taken

Records = tuple[Record, ...]


def read_by(decision: object, records: Records) -> Records:
    """Those of the records that reached the model, as far as the actor says."""
    if not isinstance(decision, Decision) or decision.shown is None:
        return records
    reached = set(decision.shown)
    return tuple(record for record in records if record.id in reached)


class JointCorePruning(
    gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs
):
    """Prunes ``obs["memory"]`` at each decision step, and puts the `Selection` in `info`.

    Records are hidden, never deleted: each step starts from the env's whole memory. Steps that are
    formalities (``info["decision"]`` is false) pass unchanged, with no ``info["selection"]``.

    A pruned step's `info` also has ``unpruned`` (the whole memory), ``asked_memory_cost`` (what the
    search read) and ``decided``: what ``decider`` answered on the kept records, or None if it was
    not asked. Acting on that answer saves a call, as `compare` does.

    Args:
        env: A task env.
        decide: An actor ``decide(observation, history, seed)``, or a function of the kept records
            alone. On JointCore envs it defaults to the rule's logical evaluator.
        method: As in `prune`, like `max_queries` and `k`.
        min_f1: On evidence envs, the F1 with the whole memory's answer at which an answer counts
            as the same. At 1 they must be equal, once normalised.

    Attributes:
        history: The steps so far, as an actor is given them.
        actor_seed: The seed that an actor is given in this episode. It follows from the reset's.
    """

    def __init__(
        self,
        env: gym.Env[Observation, str],
        decide: Callable[..., Hashable] | None = None,
        method: Chain = "jointcore",
        max_queries: int = 256,
        k: int = 4,
        min_f1: float = 1.0,
    ) -> None:
        limits = {"max_queries": max_queries, "k": k, "min_f1": min_f1}
        gym.utils.RecordConstructorArgs.__init__(
            self, decide=decide, method=method, **limits, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        check_limits(max_queries, k)
        if not 0 < min_f1 <= 1:
            raise UsageError(f"min_f1 is {min_f1!r}. Give a number above 0, up to 1.")
        self._method, self._max_queries, self._k = resolve_method(method), max_queries, k
        self._decide, self._decider = decide, StepDecider(env, decide)
        self._model = getattr(decide, "model", None)
        stages = self._method if isinstance(self._method, tuple) else (self._method,)
        self._needs_oracle = "oracle" in stages
        if self._needs_oracle and not declares(env, "oracle_records"):
            raise UsageError(
                "The oracle method works only on JointCore and evidence envs. Choose another."
            )
        self._same = None
        if declares(env, "same_action"):
            self._same = partial(hook(env, "same_action"), min_f1=min_f1)
        self.history: tuple[Step, ...] = ()
        self.actor_seed = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._seen, info = self.env.reset(seed=seed, options=options)
        self.history = ()
        self.actor_seed = info.get("actor_seed") or stable_seed(episode_seed(self, seed), 0)
        return self._pruned({**info, "actor_seed": self.actor_seed})

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.history += (step_taken(self._seen, action, info),)
        self._seen = observation
        if not (terminated or truncated):
            observation, info = self._pruned(info)
        return observation, reward, terminated, truncated, info

    def _pruned(self, info: dict[str, Any]) -> tuple[Observation, dict[str, Any]]:
        if not info.get("decision", True):
            return self._seen, info
        whole = self._seen["memory"]
        asked = _Asked(self._decider.at(self._seen, self.history, self.actor_seed), self._seen)
        weigh = getattr(self._decide, "likelihood", None)
        selection = prune(
            whole,
            asked.decide,
            self._method if whole else "full",
            self._max_queries,
            self._k,
            seed=stable_seed(self.actor_seed, len(self.history)),
            cheapest=self._oracle_records(whole) if self._needs_oracle else None,
            question=self._seen["task"],
            same=self._same,
            likelihood=weigh and partial(asked.likelihood, weigh),
            gather=side_by_side if getattr(self._model, "concurrent", False) else map,
        )
        return {**self._seen, "memory": selection.kept}, {
            **info,
            "selection": selection,
            "unpruned": whole,
            "asked_memory_cost": sum(asked.costs),
            "decider": self._decide,
            "decided": asked.answers.get(_ids(selection.kept)) if asked.answers else None,
        }

    def _oracle_records(self, present: Records) -> list[Record] | None:
        best = hook(self, "oracle_records")()
        if best is None:
            return None
        ids = set(_ids(best))
        return [record for record in present if record.id in ids]


class _Asked:
    """One step's answers by subset, and what each call read."""

    def __init__(self, decider: Decider, observation: Observation) -> None:
        self.answers: dict[tuple[str, ...], Hashable] = {}
        self.costs: list[float] = []
        self._decider, self._observation = decider, observation

    def decide(self, records: Records) -> Hashable:
        key = _ids(records)
        if key not in self.answers:
            # The reference comes first, and is the one acting call that an unpruned step makes too.
            purpose: Purpose = "selection" if self.answers else "acting"
            answer = self.answers[key] = counted(purpose, self._decider, records)
            self.costs.append(sum(record.cost for record in read_by(answer, records)))
        return self.answers[key]

    def likelihood(
        self,
        weigh: Callable[..., tuple[float, int]],
        records: Records,
        whole: Records | None = None,
    ) -> tuple[float, int]:
        reference = self.decide(self._observation["memory"] if whole is None else whole)
        self.costs.append(sum(record.cost for record in records))
        with metered("selection"):
            reply = getattr(reference, "action", reference)
            return weigh({**self._observation, "memory": records}, reply)


def _ids(records: Sequence[Record]) -> tuple[str, ...]:
    return tuple([record.id for record in records])
