"""What the wrappers share: an episode's seeds and history, and asking an actor."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import gymnasium as gym

from jc_envs import Decision, Observation, Step, UsageError
from jc_envs._util.interruption import as_they_finish, thread_pool
from jc_envs.jointcore import JointCoreEnv
from jc_envs.pruning.probe import Decider
from jc_envs.usage import Purpose, any_meter_open, count_call, metered

QUERIES_AT_ONCE = 8


class Reasoned(str):
    """An action that carries its thought through any wrapper, into the actor's history."""

    thought = ""

    @classmethod
    def of(cls, decision: Decision) -> str:
        if not decision.thought:
            return decision.action
        action = cls(decision.action)
        action.thought = decision.thought
        return action


def step_taken(before: Observation, action: str, info: dict[str, Any]) -> Step:
    thought, valid = getattr(action, "thought", ""), bool(info.get("valid_action", True))
    return Step(before["observation"], before["actions"], str(action), thought, valid)


def counted(purpose: Purpose, decide: Callable[..., Any], *arguments: Any) -> Any:
    """Ask for a decision. It is one call, unless a model has reported its own."""
    if not any_meter_open():  # A meter takes longer than a rule's decision.
        return decide(*arguments)
    with metered(purpose) as meter:
        answer = decide(*arguments)
        if not meter.counts[f"{purpose}_calls"]:
            count_call()
    return answer


def side_by_side(ask: Callable[[Any], Any], queries: Iterable[Any]) -> list[Any]:
    """Like `map`, from threads, so that a model can answer them in one batch."""
    with thread_pool(QUERIES_AT_ONCE) as pool:
        started = [pool.submit(ask, query) for query in queries]
        return [next(as_they_finish([future])).result() for future in started]


def as_decision(answer: object) -> Decision:
    decision = Decision(answer) if isinstance(answer, str) else answer
    if not isinstance(decision, Decision) or not isinstance(decision.action, str):
        raise UsageError(f"The actor returned {answer!r:.80}. Return the action as a string.")
    return decision


class StepDecider:
    """Gives the decider for one step of an env.

    Args:
        env: A task env.
        decide: An actor, a function of the kept records alone, or None for the env's own oracle.
    """

    def __init__(self, env: gym.Env[Any, Any], decide: Callable[..., Hashable] | None) -> None:
        self._env: Any = env.unwrapped
        self._decide = decide
        if decide is None and not isinstance(self._env, JointCoreEnv):
            raise UsageError(
                f"{type(self._env).__name__} has no rule of its own to decide by. "
                "Pass decide=, usually your actor."
            )
        self.is_actor = decide is not None and _is_actor(decide)

    def at(self, observation: Observation, history: Sequence[Step], seed: int) -> Decider:
        decide = self._decide or self._env.oracle.decide
        if self.is_actor:
            return lambda kept: decide({**observation, "memory": kept}, history, seed)
        return decide


def _is_actor(decide: Callable[..., Hashable]) -> bool:
    if not callable(decide):
        raise UsageError(
            f"decide is {decide!r:.80}. Give an actor, or a function of the kept records."
        )
    try:
        inspect.signature(decide).bind("observation", "history", "seed")
    except (TypeError, ValueError):
        return False
    return True


def episode_seed(env: gym.Env[Any, Any], reset_seed: int | None = None) -> int:
    """The reset's seed, or else one that follows from the env's chance and leaves it as it was."""
    if reset_seed is not None:
        return reset_seed
    state = env.np_random.bit_generator.state
    seed = int(env.np_random.integers(2**63))
    env.np_random.bit_generator.state = state
    return seed
