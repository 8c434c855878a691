"""Choosing records as a flat task for reinforcement learning."""

import math
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from jc_envs import Observation, Record, Step, UsageError
from jc_envs.errors import unknown
from jc_envs.pruning.learned_selector import (
    ACTIONS,
    DROP_DEAREST,
    FEATURE_LIMIT,
    FEATURES,
    RANK_FEATURES,
    STOP,
    SelectorSearch,
)
from jc_envs.pruning.policy_file import Array
from jc_envs.pruning.probe import members
from jc_envs.pruning.selection import check_limits, checked_records
from jc_envs.task_digest import digest_of
from jc_envs.usage import metered

from .deciders import StepDecider, episode_seed

CALL_COST = 0.02
SELECTION_DEFAULTS = {
    "n_records": (8, 16, 32, 64),
    "horizon": 0,
    # Where half of the conditions fail, a selector learns to spend a call on the empty set first,
    # which pays only in those tasks.
    "fail_rate": 0.1,
    # The published relevance always ranks the needed records first, and so gives the answer away.
    "separation": (0, 1, 2, 3),
}
_COLOURS = {"dropped": (200, 200, 200), "open": (0, 114, 178), "needed": (230, 159, 0)}
_FRAME_HEIGHT, _FRAME_WIDTH = 128, 512


class RecordSelection(gym.Env[Array, np.int64]):
    """Shrink a task's memory to a cheap sufficient set, with few calls to the decider.

    An episode is about the memory at one task's first decision. The kept set starts as the whole
    memory. An action asks about a subset, which becomes the kept set if it is sufficient.

    Observation: a `Box` of the relevance and cost of the eight most relevant records that may still
    go, and of the search so far. `feature_names` names its entries.

    Action: a `Discrete`, named by `action_names`. `action_masks` rules out those whose answer is
    known. For agents without masks, such an action is carried out as "drop the dearest".

    Reward: −`call_cost` for each call, and at the end up to 1 for the kept set. Judged by a
    JointCore env's rule, that is 1 for a cheapest set, and otherwise (1 + least cost) / (1 + cost),
    halved. With a `decide`, no least cost is known, and it is the share of the cost that was saved.

    End: at "stop", when every kept record is known to be needed, or after `max_queries` calls.

    Info: ``task_id`` and ``calls``; at the end also ``kept`` (ids), ``saving`` and, judged by the
    rule, ``minimum``.

    Args:
        env: A task env. It is kept as `task_env`.
        decide: As in `JointCorePruning`.
        call_cost: λ.
        render_mode: ``"ansi"``, or ``"rgb_array"`` for a bar per record.
        ranks: Show each record's rank in place of its relevance, so that an agent cannot lean on
            one retriever's scale.

    Attributes:
        met_tasks: The digests of the tasks so far, which are saved with a trained policy.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012
    feature_names = FEATURES
    action_names = ACTIONS

    def __init__(
        self,
        env: gym.Env[Observation, str],
        decide: Callable[..., Hashable] | None = None,
        call_cost: float = CALL_COST,
        max_queries: int = 256,
        render_mode: str | None = None,
        ranks: bool = False,
    ) -> None:
        check_limits(max_queries, 0)
        if not (isinstance(call_cost, (float, int, Real)) and 0 <= call_cost < math.inf):
            raise UsageError(f"call_cost is {call_cost!r}. Give a finite number ≥ 0.")
        if not isinstance(ranks, bool):
            raise UsageError(f"ranks is {ranks!r}. Give true or false.")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        self.task_env = env
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(-FEATURE_LIMIT, FEATURE_LIMIT, (len(FEATURES),))
        self.action_space = gym.spaces.Discrete(len(ACTIONS))
        self._decider = StepDecider(env, decide)
        self._judged_by_rule = decide is None
        self._call_cost, self._max_queries = float(call_cost), max_queries
        self._ranks = ranks
        self.feature_names = RANK_FEATURES if ranks else FEATURES
        self._search = SelectorSearch((), len)
        self._under_way = False
        self.met_tasks: set[str] = set()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        observation, info = self.task_env.reset(seed=seed, options=options)
        self._task_id = info.get("task_id", "")
        self.met_tasks.add(digest_of(self.task_env, self._task_id, observation["task"]))
        actor_seed, history, over = episode_seed(self.task_env), [], False
        while not (info.get("decision", True) or over):
            action = observation["actions"][0]
            history.append(Step(observation["observation"], observation["actions"], action))
            observation, _, terminated, truncated, info = self.task_env.step(action)
            over = terminated or truncated
        records = checked_records(observation["memory"])
        decide = self._decider.at(observation, tuple(history), actor_seed)
        place = {record.id: position for position, record in enumerate(records)}
        self._search = SelectorSearch(
            records,
            lambda kept: decide(tuple(sorted(kept, key=lambda record: place[record.id]))),
            self._ranks,
        )
        self._under_way = True
        return self._search.observe(), {"task_id": self._task_id, "calls": 0}

    def step(self, action: np.int64 | int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._under_way:
            raise gym.error.ResetNeeded("No search is under way. Call reset() first.")
        if not self.action_space.contains(action):
            raise UsageError(f"An action is a whole number below {len(ACTIONS)}: {action!r}.")
        search, trace = self._search, self._search.probe.trace
        asks = bool(action != STOP and search.open and len(trace) < self._max_queries)
        if asks:
            with metered("selection"):
                search.move(int(action) if search.allowed[action] else DROP_DEAREST)
        reward = -self._call_cost if asks else 0.0
        info = {"task_id": self._task_id, "calls": len(trace)}
        self._under_way = bool(asks and search.open and len(trace) < self._max_queries)
        if not self._under_way:
            reward += self._settle(info)
        return search.observe(), reward, not self._under_way, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions ask something new. MaskablePPO reads it."""
        return self._search.allowed.copy()

    def render(self) -> Any:
        states = self._states()
        if self.render_mode == "ansi":
            return "\n".join(
                f"{state:8}[{r.id}] {r.text} (cost {r.cost:g}, relevance {r.relevance:.2f})"
                for r, state in states
            )
        if self.render_mode != "rgb_array":
            return None
        frame = np.full((_FRAME_HEIGHT, _FRAME_WIDTH, 3), 255, np.uint8)
        dearest = max(self._search.probe.costs, default=0) or 1
        for rank, (record, state) in enumerate(states):
            left, right = (_FRAME_WIDTH * edge // len(states) for edge in (rank, rank + 1))
            height = 2 + int((_FRAME_HEIGHT - 2) * record.cost / dearest)
            frame[-height:, left : max(right - 1, left + 1)] = _COLOURS[state]
        return frame

    def close(self) -> None:
        self.task_env.close()

    def _states(self) -> list[tuple[Record, str]]:
        search = self._search
        states = dict.fromkeys(members(search.kept, search.probe.positions), "needed")
        states |= dict.fromkeys(search.open, "open")
        return [(record, states.get(i, "dropped")) for i, record in enumerate(search.probe.records)]

    def _settle(self, info: dict[str, Any]) -> float:
        """Add the outcome to `info`, and return the pay for it."""
        probe = self._search.probe
        kept = members(self._search.kept, probe.records)
        cost, whole = probe.cost(self._search.kept), probe.cost(probe.full)
        saving = 1 - cost / whole if whole else 0.0
        info.update(kept=tuple(record.id for record in kept), saving=saving)
        if not self._judged_by_rule:
            return saving
        oracle = self.task_env.get_wrapper_attr("oracle")
        info["minimum"] = oracle.is_minimum(kept)
        least = math.fsum(record.cost for record in oracle.cheapest)
        return 1.0 if info["minimum"] else (1 + least) / (1 + cost) / 2


def make_selection_env(
    env_id: str,
    call_cost: float = CALL_COST,
    max_queries: int = 256,
    render_mode: str | None = None,
    ranks: bool = False,
    **env_args: Any,
) -> RecordSelection:
    """The entry point of the ``-Select-v0`` ids. Further arguments go to the JointCore env.

    Relevance is noisy by default, as a real retriever's is: see ``separation`` in `JointCoreEnv`.
    """
    env = gym.make(env_id, disable_env_checker=True, **{**SELECTION_DEFAULTS, **env_args})
    return RecordSelection(env, None, call_cost, max_queries, render_mode, ranks)
