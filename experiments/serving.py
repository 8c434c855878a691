"""An env behind OpenEnv's protocol, so that trainers in other processes can play it."""

import ipaddress
import json
import socket
import uuid
from collections.abc import Callable
from contextlib import closing
from typing import Any

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
from openenv.core.env_server.types import EnvironmentMetadata
from pydantic import Field, model_validator
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from jc_envs import Message, UsageError, __version__
from jc_envs._util.keys import without_keys
from jc_envs.task_env import hook
from jc_envs.wrappers import Chat

LONGEST_ACTION = 100_000
"""Characters."""
_SHARED_INFO = (
    *("task_id", "task_type", "success", "score", "valid_action"),
    *("action", "max_tokens", "stop"),
)


class ReplyAction(Action):
    """A model's raw reply."""

    action: str = Field(description="The reply as it was written: an action, an answer or a call.")

    @model_validator(mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """A client may have parsed a reply that looks like JSON, such as a number or a call."""
        if not isinstance(given, dict):
            return given
        if given.keys() - {"metadata"} != {"action"}:
            return {"action": json.dumps(given, ensure_ascii=False)}
        if not isinstance(given["action"], str):
            return given | {"action": json.dumps(given["action"], ensure_ascii=False)}
        return given


class Turn(Observation):
    """What a model is asked next."""

    messages: list[dict[str, Any]] = Field(description="The chat so far, to send to the model.")
    actions: list[str] = Field(description="The valid actions, where they can be listed.")
    tools: list[dict[str, Any]] = Field(description="The tools to send beside the messages.")
    info: dict[str, Any] = Field(description="The task's id, the score so far, and the like.")


class ServedEnv(Environment[ReplyAction, Turn, State]):
    """One client's own env. It is made at the first reset, so that a health check is cheap."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, name: str, summary: str, make_chat: Callable[[], Chat]) -> None:
        super().__init__()
        self._about = EnvironmentMetadata(name=name, description=summary, version=__version__)
        self._make_chat = make_chat
        self._chat: Chat | None = None
        self._state = State()

    def reset(self, seed: int | None = None, episode_id: str | None = None, **options: Any) -> Turn:
        """``task_id`` names the task. Without it, one is drawn."""
        self._chat = self._chat or self._make_chat()
        self._state = State(episode_id=episode_id or str(uuid.uuid4()))
        return _turn(*self._chat.reset(seed=seed, options=options))

    def step(self, action: ReplyAction, timeout_s: float | None = None, **options: Any) -> Turn:
        if self._chat is None:
            raise UsageError("No task is under way. Call reset() first, over the same WebSocket.")
        if len(action.action) > LONGEST_ACTION:
            raise UsageError(
                f"The action has {len(action.action):,} characters, and the limit is "
                f"{LONGEST_ACTION:,}. Send a shorter one. The episode is as it was."
            )
        try:
            messages, reward, terminated, truncated, info = self._chat.step(action.action)
        except Exception as error:  # Its message goes to the client.
            raise UsageError(without_keys(str(error))) from error
        self._state.step_count += 1
        return _turn(messages, info, float(reward), terminated or truncated)

    @property
    def state(self) -> State:
        return self._state

    def get_metadata(self) -> EnvironmentMetadata:
        return self._about

    def close(self) -> None:
        if self._chat is not None:
            self._chat.close()


def serve(
    name: str,
    make_chat: Callable[[], Chat],
    host: str,
    port: int,
    max_clients: int,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until the process is stopped. `on_ready` is given the address."""
    with closing(make_chat()) as chat:  # So that a wrong argument is reported at once.
        summary = hook(chat, "summary") or name
    app = create_fastapi_app(
        lambda: ServedEnv(name, summary, make_chat), ReplyAction, Turn, max_clients, env_name=name
    )
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        host = f"[{address}]" if ":" in address else address
        if ipaddress.ip_address(address).is_loopback:
            app.add_middleware(TrustedHostMiddleware, allowed_hosts=[host, "localhost"])
        on_ready(f"http://{host}:{port}")
        uvicorn.Server(uvicorn.Config(_NoWebPages(app), log_level="warning")).run([listener])


class _NoWebPages:
    """Any page that is open in a browser could otherwise play, and read the env's records."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from_a_page = scope["type"] == "websocket" and b"origin" in dict(scope["headers"])
        await (WebSocketClose() if from_a_page else self._app)(scope, receive, send)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or "
            "--port. With --port 0 the system picks a free one."
        ) from None


def _turn(
    messages: list[Message], info: dict[str, Any], reward: float | None = None, done: bool = False
) -> Turn:
    return Turn(
        messages=[dict(message) for message in messages],
        actions=info["actions"],
        tools=info.get("tools", []),
        info={name: info[name] for name in _SHARED_INFO if name in info},
        reward=reward,
        done=done,
    )
