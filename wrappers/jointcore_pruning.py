"""Hiding the records that a decision does not need."""

from collections.abc import Callable, Hashable
from typing import Any, SupportsFloat

import gymnasium as gym

from jc_envs import Observation, Step, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.pruning.selection import Method, check_limits, prune, resolve_method
from jc_envs.usage import metered

from .deciders import StepDecider, episode_seed


class JointCorePruning(
    gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs
):
    """Prunes ``obs["memory"]`` at each decision step, and puts the `Selection` in `info`.

    Records are hidden, never deleted: each step starts from the env's whole memory. Steps that are
    formalities (``info["decision"]`` is false) pass unchanged, with no ``info["selection"]``.

    Args:
        env: A task env.
        decide: An actor ``decide(observation, history, seed)``, or a function of the kept records
            alone. On JointCore envs it defaults to the rule's logical evaluator.
        method: As in `prune`, like `max_queries` and `k`.

    Attributes:
        history: The steps so far, as an actor is given them.
        actor_seed: The seed that an actor is given in this episode. It follows from the reset's.
    """

    def __init__(
        self,
        env: gym.Env[Observation, str],
        decide: Callable[..., Hashable] | None = None,
        method: str | Method = "jointcore",
        max_queries: int = 256,
        k: int = 4,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, decide=decide, method=method, max_queries=max_queries, k=k, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        check_limits(max_queries, k)
        self._method, self._max_queries, self._k = resolve_method(method), max_queries, k
        self._decider = StepDecider(env, decide)
        if method == "oracle" and not self._decider.has_oracle:
            raise UsageError("The oracle method works only on JointCore envs. Choose another.")
        self.history: tuple[Step, ...] = ()
        self.actor_seed = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self._seen, info = self.env.reset(seed=seed, options=options)
        self.history, self.actor_seed = (), episode_seed(self)
        return self._pruned(info)

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        before, self._seen = self._seen, observation
        valid = info.get("valid_action", True)
        self.history += (Step(before["observation"], before["actions"], action, valid=valid),)
        if not (terminated or truncated):
            observation, info = self._pruned(info)
        return observation, reward, terminated, truncated, info

    def _pruned(self, info: dict[str, Any]) -> tuple[Observation, dict[str, Any]]:
        if not info.get("decision", True):
            return self._seen, info
        with metered("selection"):
            selection = prune(
                self._seen["memory"],
                self._decider.at(self._seen, self.history, self.actor_seed),
                self._method,
                self._max_queries,
                self._k,
                seed=stable_seed(self.actor_seed, len(self.history)),
                cheapest=self.get_wrapper_attr("oracle").cheapest
                if self._method == "oracle"
                else None,
            )
        return {**self._seen, "memory": selection.kept}, {**info, "selection": selection}
