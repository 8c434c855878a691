"""Reading an OpenAI client's request, and writing the response that it expects."""

import base64
import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from jc_envs._util.seeding import stable_seed

from ..models.backend import CUT_REPLY, Reply, Request
from ..models.language_model import as_chat, as_tools

_PASSED_ON = {
    "frequency_penalty",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning_effort",
    "seed",
    "tool_choice",
    "top_p",
    "verbosity",
}
_WITHOUT_EFFECT = {"metadata", "model", "prompt_cache_key", "store", "stream_options", "user"}


class _TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _Message(BaseModel):
    role: str
    content: str | list[_TextPart] | None = None
    tool_calls: list[dict[str, JsonValue]] | None = None
    tool_call_id: str | None = None

    def as_turn(self) -> dict[str, Any]:
        content = self.content or ""
        text = content if isinstance(content, str) else "\n".join(part.text for part in content)
        role = "system" if self.role == "developer" else self.role
        return {**self.model_dump(exclude_none=True), "role": role, "content": text}


class ChatRequest(BaseModel):
    """The body of a request to ``/chat/completions``."""

    model_config = ConfigDict(extra="allow")

    messages: list[_Message] = Field(min_length=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    stop: str | list[str] | None = None
    tools: list[dict[str, JsonValue]] | None = None
    response_format: dict[str, JsonValue] | None = None
    stream: bool | None = None
    n: Literal[1] | None = None
    logprobs: Literal[False] | None = None
    functions: None = None

    @property
    def limit(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @property
    def left_out(self) -> list[str]:
        """The fields that could change a reply, and do not reach the model."""
        return sorted(self._further().keys() - _PASSED_ON - _WITHOUT_EFFECT)

    def as_request(self, max_tokens: int) -> Request:
        stop = [self.stop] if isinstance(self.stop, str) else self.stop or []
        passed_on = {name: value for name, value in self._further().items() if name in _PASSED_ON}
        return Request(
            as_chat([message.as_turn() for message in self.messages]),
            max_tokens,
            stop=tuple(mark for mark in stop if mark),
            temperature=self.temperature,
            response_format=self.response_format,
            tools=as_tools(self.tools or ()),
            fields=passed_on or None,
        )

    def _further(self) -> dict[str, Any]:
        extra = self.model_extra or {}
        return {name: value for name, value in extra.items() if value is not None}


class EmbeddingRequest(BaseModel):
    """The body of a request to ``/embeddings``."""

    input: str | list[str]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: None = None

    @property
    def texts(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else self.input


def completion(reply: Reply, model: str, turn: int) -> dict[str, Any]:
    """The response to a request of `turn` messages.

    Nothing in it varies by chance, since clients send it back and the next reply is cached by that.
    """
    message: dict[str, Any] = {"role": "assistant", "content": reply.text or ""}
    reason = "stop"
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.id or _call_id(turn, number),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **call.extra,
            }
            for number, call in enumerate(reply.tool_calls)
        ]
        message["content"], reason = reply.text or None, "tool_calls"
    if CUT_REPLY in reply.events:
        reason = "length"
    return {
        "id": f"chatcmpl-{stable_seed(turn, json.dumps(message)):016x}",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.reply_tokens,
            "total_tokens": reply.prompt_tokens + reply.reply_tokens,
        },
    }


def as_stream(whole: Mapping[str, Any]) -> str:
    """A completion as server-sent events: the message in one piece, and then how it ended."""
    (choice,) = whole["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{"index": i, **call} for i, call in enumerate(delta["tool_calls"])]
    chunk = {**whole, "object": "chat.completion.chunk"}
    first = {"index": 0, "delta": delta, "finish_reason": None}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    chunks = {**chunk, "choices": [first], "usage": None}, {**chunk, "choices": [last]}
    return "".join(f"data: {event}\n\n" for event in (*map(json.dumps, chunks), "[DONE]"))


def embeddings(vectors: NDArray[np.float32], request: EmbeddingRequest) -> dict[str, Any]:
    def encoded(vector: NDArray[np.float32]) -> object:
        if request.encoding_format == "base64":
            return base64.b64encode(vector.astype("<f4").tobytes()).decode()
        return vector.tolist()

    rows = [
        {"object": "embedding", "index": index, "embedding": encoded(vector)}
        for index, vector in enumerate(vectors)
    ]
    return {"object": "list", "model": "embedding", "data": rows}


def _call_id(turn: int, number: int) -> str:
    """Nine letters and digits, which is the one form that Mistral takes."""
    return f"c{turn:05}{number:03}"
