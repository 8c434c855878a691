"""The base class of every task environment."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import gymnasium as gym

from .errors import UsageError, unknown
from .experience import Observation
from .records import Record
from .spaces import TextAction, observation_space
from .tools import Tool, checked_tools

SPLITS = ("train", "dev", "test")


@dataclass(slots=True)
class Scene:
    """The state of a task after a reset or an action.

    Attributes:
        observation: What the agent sees now.
        actions: The valid actions that can be listed.
        memory: The env's own records, if it has any.
        success: The benchmark's own win flag.
        done: Whether the task is over. A step limit is Gymnasium's business, not this flag's.
        score: The score so far, clipped to [0, 1]. Defaults to 1 on success and 0 otherwise.
        valid: False if the last action was not understood.
        decision: False if the next action is a formality, where memory is neither pruned nor paid.
        info: Further entries for `info`.
        tools: OpenAI function schemas. They stay on offer until a later scene gives others.
    """

    observation: str
    actions: Sequence[str] = ()
    memory: Sequence[Record] = ()
    success: bool = False
    done: bool = False
    score: float | None = None
    valid: bool = True
    decision: bool = True
    info: Mapping[str, Any] = field(default_factory=dict)
    tools: Sequence[Mapping[str, Any]] | None = None


class TaskEnv(gym.Env[Observation, str], ABC):
    """A set of text tasks. A subclass writes `list_tasks`, `start` and `act`.

    Observation: ``{"task": str, "observation": str, "actions": tuple, "memory": tuple}``.
    Once a scene has offered tools, the observation and the info also have ``tools``.

    Action: a string. A wrong one is an ordinary step, with ``info["valid_action"]`` false.

    Reward: the change in score, so rewards add up to the final score.

    Info: ``task_id``, ``task_type``, ``success``, ``score``, ``valid_action``, and ``decision``
    (whether the next action is a real decision).

    Args:
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` returns the state as text, and ``"human"`` prints it.
    """

    metadata = {"render_modes": ["ansi", "human"], "render_fps": 1}  # noqa: RUF012
    action_syntax = "Reply with one of the listed actions, exactly as it is written."
    """How actions are written, in words for a prompt."""
    one_line_actions = False
    """True if an action is a short command even where none is listed. A model's reply is then
    searched for one. Otherwise an env that lists no actions gets the reply whole."""
    balances_types = True
    """Whether a sample of tasks takes each type equally often, and not as the benchmark does."""
    headline = "success"
    """The figure by which policies are ranked: ``success`` or ``score``."""
    summary = ""
    """What a task asks for, in one sentence for a report."""
    cost_unit = "characters"
    """What the cost of a record counts."""
    default_policies: Sequence[str] = ()
    """What `compare` plays when no policy is named. By default, the memories across tasks."""
    default_actor = "player"
    """The built-in actor that plays it: ``player``, or ``reader`` for questions."""
    model_free_note = ""
    """What a report must say of the model-free actor here, such as "knows the rules"."""
    model_free_ranks = True
    """False if the model-free actor does as well with any memory, so that it can rank none."""
    steps_over_solution = 1.0
    """For a forecast: how many times the steps of `demonstrate` a good actor takes."""

    def __init__(self, split: str = "train", render_mode: str | None = None) -> None:
        if split not in (*SPLITS, "all"):
            raise unknown("split", split, (*SPLITS, "all"))
        self.split = split
        self.render_mode = render_mode
        self.observation_space = observation_space()  # type: ignore[assignment]
        actions = TextAction()
        actions.valid = self.sample_actions
        self.action_space = actions
        self.task_id = ""
        self.task = ""
        self.scene: Scene | None = None
        self._paid = 0.0
        self._tools: tuple[Tool, ...] | None = None

    @abstractmethod
    def list_tasks(self, split: str) -> Iterable[str]:
        """The task ids of ``"train"``, ``"dev"`` or ``"test"``, in any order."""

    @abstractmethod
    def start(self, task_id: str) -> tuple[str, Scene]:
        """Begin a task, and return its text and first scene. Chance comes from `np_random`."""

    @abstractmethod
    def act(self, action: str) -> Scene:
        """Carry out any string, valid or not."""

    def task_type(self, task_id: str) -> str:
        """The kind of a task. Samples are balanced over kinds, and results are given by kind."""
        return "all"

    def demonstrate(self, task_id: str) -> Sequence[str] | None:
        """Actions that solve a task from its start, or None. Reset the env afterwards."""
        return None

    def task_answer(self, task_id: str) -> str:
        """The right answer. With the task's text, it recognises a task that has another id.

        An env that knows no single answer keeps this default, which is the id itself.
        """
        return task_id

    def data_identity(self) -> Mapping[str, str]:
        """What the tasks are made from, without paths. A run refuses to resume if it changes."""
        return {}

    def oracle_records(self) -> Sequence[Record] | None:
        """The records that the ``oracle`` pruner keeps at this step, if the env knows them."""
        return None

    def measure_memory(self, shown: Sequence[Record]) -> Mapping[str, float]:
        """Figures from the ground truth about the records that a decision was made from."""
        return {}

    def text_cost(self, text: str) -> float:
        """A text's cost in this env's unit. A recalled record with the default cost gets it."""
        return len(text)

    def translate(self, action: str) -> str:
        """The same action in this env's grammar, where the benchmark has had another."""
        return action

    def same_action(self, first: str, second: str, min_f1: float = 1.0) -> bool:
        """Whether a search may take one for the other. Override it where actions are free text."""
        return first == second

    def corpus_id(self, task_id: str) -> str | None:
        """The name of the records that this task shares with others, such as a conversation."""
        return None

    def corpus(self, corpus_id: str) -> Sequence[Record]:
        """Those records in order, for a memory to take in once."""
        return ()

    def sample_actions(self) -> Sequence[str]:
        """What `action_space.sample()` draws from. Override it where actions are not listed."""
        return self.scene.actions if self.scene else ()

    def list_all_tasks(self) -> Iterable[str]:
        """The task ids of ``split="all"``. Override it where some tasks are in no split."""
        return {task_id for split in SPLITS for task_id in self.list_tasks(split)}

    @cached_property
    def task_ids(self) -> tuple[str, ...]:
        """The sorted ids of this env's split."""
        found = self.list_all_tasks() if self.split == "all" else self.list_tasks(self.split)
        return tuple(sorted(found))

    @cached_property
    def _known_ids(self) -> frozenset[str]:
        return frozenset(self.task_ids)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.scene = None
        self.task_id = self._pick_task(options or {})
        self.task, scene = self.start(self.task_id)
        self._paid = 0.0
        if self._tools:
            self._tools = ()
        return self._show(scene)

    def step(self, action: str) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self.scene is None or self.scene.done:
            raise gym.error.ResetNeeded("No task is under way. Call reset() first.")
        if not isinstance(action, str):
            raise UsageError(f"An action is a string, such as one of obs['actions']: {action!r}.")
        scene = self.act(str(action))
        observation, info = self._show(scene)
        reward, self._paid = info["score"] - self._paid, info["score"]
        return observation, reward, bool(scene.done), False, info

    def render(self) -> Any:
        if self.scene is None or self.render_mode not in ("ansi", "human"):
            return None
        lines = [f"Task: {self.task}", "", self.scene.observation]
        if self.scene.memory:
            lines += ["", "Memory:"]
            lines += [f"  [{r.id}] {r.text} (cost {r.cost:g})" for r in self.scene.memory]
        if self.scene.actions:
            lines += ["", "Actions: " + " | ".join(self.scene.actions)]
        text = "\n".join(lines)
        if self.render_mode == "ansi":
            return text
        print(text)
        return None

    def _pick_task(self, options: Mapping[str, Any]) -> str:
        if options and (strays := options.keys() - {"task_id"}):
            raise unknown("reset option", strays.pop(), ["task_id"])
        if not self.task_ids:
            raise UsageError(f"The {self.split!r} split has no tasks. Choose another split.")
        task_id = options.get("task_id")
        if task_id is None:
            return self.task_ids[int(self.np_random.integers(len(self.task_ids)))]
        if task_id not in self._known_ids:
            raise UsageError(
                f"Task {task_id!r} is not in the {self.split!r} split. Take an id from "
                f"env.unwrapped.task_ids, such as {self.task_ids[0]!r}, or pass another split."
            )
        return str(task_id)

    def _show(self, scene: Scene) -> tuple[Observation, dict[str, Any]]:
        self.scene = scene
        if self.render_mode == "human":
            self.render()
        score = float(scene.success if scene.score is None else scene.score)
        observation: Observation = {
            "task": self.task,
            "observation": scene.observation,
            "actions": tuple(scene.actions),
            "memory": tuple(scene.memory),
        }
        if scene.tools is not None:
            if self._tools is None:
                self.observation_space = observation_space(with_tools=True)  # type: ignore[assignment]
            self._tools = checked_tools(scene.tools)
        offered = {}
        if self._tools is not None:
            observation["tools"], offered["tools"] = deepcopy(self._tools), deepcopy(self._tools)
        return observation, {
            **offered,
            "task_id": self.task_id,
            "task_type": self.task_type(self.task_id),
            "success": bool(scene.success),
            "score": min(max(score, 0.0), 1.0),
            "valid_action": bool(scene.valid),
            "decision": scene.decision and not scene.done,
            **scene.info,
        }


def hook(env: gym.Env[Any, Any], name: str) -> Any:
    """An optional member of `TaskEnv`, or its default for an env that only keeps the contract."""
    if hasattr(env.unwrapped, name):
        return getattr(env.unwrapped, name)
    default = getattr(TaskEnv, name)
    return partial(default, env.unwrapped) if callable(default) else default


def declares(env: gym.Env[Any, Any], name: str) -> bool:
    """Whether the env has an optional method of its own."""
    default = getattr(TaskEnv, name)
    return getattr(type(env.unwrapped), name, default) is not default
