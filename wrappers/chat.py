"""A task env as a chat, for training a language model."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium import spaces

from jc_envs import Decision, Message, Model, Observation, Step, UsageError
from jc_envs.chat.actions import Parsed
from jc_envs.chat.dialogue import Asking, PlayerDialogue, ReaderDialogue, dialogue_for
from jc_envs.chat.settings import ActorSettings
from jc_envs.spaces import Dicts

from .deciders import Reasoned, step_taken


class Chat(gym.Wrapper[list[Message], str, Observation, str], gym.utils.RecordConstructorArgs):
    """Turns a task env into a chat: messages come out, and the model's raw reply goes in.

    Observation: the whole chat so far, as a JSON-ready list of ``{"role", "content"}`` messages.
    They are the ones that `compare` sends to a server with room enough. After the last step they
    end with the final observation.

    Action: the model's raw reply. It is read as `compare` reads it. With thoughts, a reply that
    holds no action is asked for one, once, and the env does not step.

    Info: the env's own, and ``actions`` (the listed ones), ``max_tokens`` and ``stop`` (the
    limits that `compare` gives the next reply) and, in an env with tools, ``tools`` (those to send
    beside the messages). After a step, ``action`` is what the env was given.

    Args:
        env: Any task env, bare or inside `MemoryObservation` and a pruner.
        settings: An `ActorSettings`, or a mapping of its keys. Thoughts are also on if the memory
            asks for them, as ``react`` does.
        model: If given, the messages are those that `compare` sends to this model: shortened to
            its context, and without a long list of actions that it is held to anyway.
        **changes: Single keys of `ActorSettings`, as in ``Chat(env, thoughts=True)``.
    """

    def __init__(
        self,
        env: gym.Env[Observation, str],
        settings: ActorSettings | Mapping[str, Any] | None = None,
        *,
        model: Model | None = None,
        **changes: Any,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, settings=settings, model=model, **changes, _disable_deepcopy=True
        )
        super().__init__(env)  # type: ignore[arg-type]
        space = env.observation_space
        if not (isinstance(space, spaces.Dict) and "task" in space.spaces):
            raise UsageError(
                f"Chat needs a task env, and {env} has the observations {space!r:.60}. Put a "
                "plain text env in jc_envs.TextEnvAdapter, or use an env whose actions are text."
            )
        values = {**dict(settings or {}), **changes}
        memory = env.get_wrapper_attr("memory") if env.has_wrapper_attr("memory") else None
        if getattr(memory, "thoughts", False):
            values["thoughts"] = True
        self.settings: ActorSettings = ActorSettings.parse(values, "Chat's settings")
        self.observation_space = Dicts()
        self._task_env: gym.Env[Observation, str] = env
        self._dialogue: PlayerDialogue | ReaderDialogue = dialogue_for(env, self.settings, model)
        self._asking: Asking | None = None
        self._history: list[Step] = []
        self._followed_up: Parsed | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[list[Message], dict[str, Any]]:
        self._asking, self._followed_up, self._history = None, None, []
        self._seen, self._info = self._task_env.reset(seed=seed, options=options)
        return self._send(self._dialogue.ask(self._seen, self._history), self._info)

    def step(self, action: str) -> tuple[list[Message], SupportsFloat, bool, bool, dict[str, Any]]:
        if self._asking is None:
            raise gym.error.ResetNeeded("No task is under way. Call reset() first.")
        if not isinstance(action, str):
            raise UsageError(f"An action is the model's reply as a string. Got {action!r:.80}.")
        parsed, thinks = self._dialogue.read(action, self._seen), self.settings.thoughts
        if self._followed_up is not None:
            parsed, self._followed_up = replace(parsed, thought=self._followed_up.thought), None
        elif thinks and not parsed.found and isinstance(self._dialogue, PlayerDialogue):
            self._followed_up = parsed
            again = self._dialogue.follow_up(self._asking, parsed, self._seen)
            messages, info = self._send(again, {**self._info, "action": None})
            return messages, 0.0, False, False, info
        chosen = Reasoned.of(Decision(parsed.action, parsed.thought if thinks else ""))
        before = self._seen
        self._seen, reward, terminated, truncated, self._info = self._task_env.step(chosen)
        self._history.append(step_taken(before, chosen, self._info))
        info = {**self._info, "action": parsed.action}
        if terminated or truncated:
            last_turns = [
                Message(role="assistant", content=action),
                Message(role="user", content=f"Observation: {self._seen['observation']}"),
            ]
            ended = replace(self._asking, messages=[*self._asking.messages, *last_turns])
            messages, info = self._send(ended, info)
            self._asking = None
        else:
            messages, info = self._send(self._dialogue.ask(self._seen, self._history), info)
        return messages, reward, terminated, truncated, info

    def _send(self, asking: Asking, info: dict[str, Any]) -> tuple[list[Message], dict[str, Any]]:
        """Copies, since trainers append to what they are given."""
        self._asking = asking
        limits = {"max_tokens": asking.max_tokens, "stop": list(asking.stop)}
        info = {**info, **limits, "actions": list(self._seen["actions"])}
        if "tools" in self._seen:
            info["tools"] = deepcopy(list(asking.tools))
        return deepcopy(asking.messages), info
