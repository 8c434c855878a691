"""What a user's agent is given for one episode, and running the agent on it."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from copy import deepcopy
from typing import Any

from jc_envs import Observation, UsageError
from jc_envs.chat.tool_text import WrittenCall, call_text
from jc_envs.tools import Tool, ToolCall

from ..models import LanguageModel
from .relay import Relay

TakeStep = Callable[[str], tuple[Observation, bool]]
"""Gives the env an action. Returns what it shows next, and whether the episode is over."""


class AgentError(Exception):
    """An agent used its attempt wrongly. That spoils one episode, and the run goes on."""


class Attempt:
    """One episode, for your own agent loop to play. Any thread may use it.

    Attributes:
        observation: What the env shows now: a dict with ``task``, ``observation``, ``actions``
            and ``memory``, which holds the records that the policy recalled.
        done: Whether the episode is over.
    """

    def __init__(
        self, observation: Observation, take_step: TakeStep, model: LanguageModel | None, seed: int
    ) -> None:
        self.observation = _copy_of(observation)
        self.done = False
        self._take_step = take_step
        self._steps = 0
        self._stepping = threading.Lock()
        self._context = copy_context()
        self._step_error: BaseException | None = None
        self._relay = Relay(model, seed) if model else None
        self._address_was_read = False

    @property
    def tools(self) -> list[Tool]:
        """The tools that the env offers now, as OpenAI function schemas. It may offer none."""
        return list(self.observation.get("tools", ()))

    @property
    def base_url(self) -> str:
        """The address for your OpenAI client. The run's model answers, whichever name you send."""
        self._address_was_read = True
        return self._open_relay().base_url

    @property
    def api_key(self) -> str:
        """The key for `base_url`. It works only until your function returns."""
        return self._open_relay().api_key

    def step(self, action: str | Mapping[str, Any] | ToolCall) -> Observation:
        """Take one action, and return the new `observation`.

        Args:
            action: Text, or a tool call as ``{"name": ..., "arguments": {...}}``.
        """
        text = _as_text(action)
        with self._stepping:
            self._raise_what_spoiled_it()
            if self.done:
                raise AgentError(
                    "The agent called attempt.step after the end of the episode. "
                    "Stop when attempt.done is true."
                )
            try:
                observation, self.done = self._context.run(self._take_step, text)
            except BaseException as error:
                self._step_error = error
                raise
            self._steps += 1
            self.observation = _copy_of(observation)
            return self.observation

    def _open_relay(self) -> Relay:
        if self._relay is None:
            raise UsageError("The agent asks for attempt.base_url, which needs a --model.")
        return self._relay

    def _raise_what_spoiled_it(self) -> None:
        """Frameworks catch errors and carry on, which would turn an outage into a wrong answer."""
        if error := self._step_error or (self._relay and self._relay.error):
            raise error

    def _close(self) -> None:
        if self._relay:
            self._relay.close()
        with self._stepping:
            self.done = True
        self._raise_what_spoiled_it()


def run_agent(
    agent: Callable[[Attempt], Any],
    observation: Observation,
    take_step: TakeStep,
    model: LanguageModel | None,
    seed: int = 0,
) -> None:
    """Let an agent play, until it returns. Call this inside the episode's meter.

    An error of the env or the model is raised here, also if the agent caught it.
    """
    attempt = Attempt(observation, take_step, model, seed)
    try:
        if inspect.isawaitable(result := agent(attempt)):
            _wait_for(result)
    except SystemExit as error:  # A script's way to finish, which must not end the run.
        raise AgentError(f"The agent called sys.exit({error.code!r}). Let it return.") from error
    finally:
        attempt._close()
    if not attempt._steps:
        raise AgentError(
            "The agent returned without taking a step. Give each action, and the final answer "
            "too, to attempt.step. What the function returns is not read."
        )
    if model and not attempt._address_was_read:
        _refuse_limits(model)


def _refuse_limits(model: LanguageModel) -> None:
    if model.settings.max_calls is not None or model.settings.max_usd is not None:
        raise UsageError(
            "--max-calls and --max-usd cannot be enforced, because your agent does not use "
            "attempt.base_url. Point its client there, or drop the limit."
        )


def _wait_for(result: Awaitable[Any]) -> None:
    async def awaited() -> None:
        await result

    if not _loop_is_running():
        asyncio.run(awaited())
        return
    with ThreadPoolExecutor(1) as pool:  # A notebook's own loop holds this thread.
        pool.submit(copy_context().run, asyncio.run, awaited()).result()


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def _copy_of(observation: Observation) -> Observation:
    """The episode's figures are taken from the original, so the agent must not change that."""
    copy = observation.copy()
    if "tools" in copy:
        copy["tools"] = deepcopy(copy["tools"])
    return copy


def _as_text(action: object) -> str:
    match action:
        case str():
            return action
        case ToolCall():
            return action.as_action()
        case {"name": str(name), "arguments": dict(arguments)}:
            return ToolCall(name, arguments).as_action()
        case {"name": str(name), "arguments": str(arguments)}:
            # As a model wrote them. If they are broken, that is for the env to answer.
            return call_text(WrittenCall(name=name, arguments=arguments))
    raise AgentError(
        f"attempt.step got {action!r:.80}. Give text, or a tool call as "
        '{"name": ..., "arguments": {...}}.'
    )
