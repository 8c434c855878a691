"""The parts of a server's answer that are read."""

import json
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field, JsonValue

from jc_envs.chat.tool_text import WrittenCall
from jc_envs.chat.wording import without_thinking

from .quirks import AT_LIMIT


class _Candidate(BaseModel):
    token: str
    logprob: float | None = None


class _Position(_Candidate):
    top_logprobs: list[_Candidate] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _ContentPart(BaseModel):
    type: str
    text: str = ""


class _Function(BaseModel):
    name: str
    arguments: JsonValue = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function
    extra_content: JsonValue = None


class _ReplyMessage(BaseModel):
    tool_calls: list[_ToolCall] | None = None
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class Choice(BaseModel):
    message: _ReplyMessage | None = None  # Gemini sends none after its filter.
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Details(BaseModel):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: int | None = None

    @property
    def cached(self) -> int:
        details = self.prompt_tokens_details
        return (details and details.cached_tokens) or self.prompt_cache_hit_tokens or 0

    @property
    def cache_writes(self) -> int:
        details = self.prompt_tokens_details
        return (details and details.cache_write_tokens) or 0

    @property
    def billed_reply(self) -> int:
        """Gemini bills thinking that is in the total alone."""
        rest = (
            self.total_tokens - self.prompt_tokens
            if self.total_tokens and self.prompt_tokens
            else 0
        )
        return max(self.completion_tokens or 0, rest)

    @property
    def thinking(self) -> int:
        details = self.completion_tokens_details
        unlisted = (
            0 if self.completion_tokens is None else self.billed_reply - self.completion_tokens
        )
        return (details and details.reasoning_tokens) or unlisted


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None

    @property
    def tokens(self) -> Usage:
        return self.usage or Usage()

    @property
    def message(self) -> _ReplyMessage:
        return self.choices[0].message or _ReplyMessage()

    @property
    def reason(self) -> str:
        return (self.choices[0].finish_reason or "").lower()

    @property
    def cut(self) -> bool:
        return self.reason in AT_LIMIT

    @property
    def raw(self) -> str:
        """The text, with any thinking that it holds."""
        content = self.message.content or ""
        if isinstance(content, str):
            return content
        return "".join(part.text for part in content if part.type == "text")

    @property
    def tool_calls(self) -> tuple[WrittenCall, ...]:
        calls = []
        for call in self.message.tool_calls or ():
            given = call.function.arguments
            calls.append(
                WrittenCall(
                    name=call.function.name,
                    arguments=given if isinstance(given, str) else json.dumps(given or {}),
                    id=call.id or "",
                    extra={"extra_content": call.extra_content} if call.extra_content else {},
                )
            )
        return tuple(calls)

    @property
    def apart(self) -> str:
        """Thinking that came in a field of its own."""
        return str(self.message.reasoning or self.message.reasoning_content or "")

    @cached_property
    def thought(self) -> bool:
        """Whether there is any sign of thinking."""
        marked = without_thinking(self.raw) != self.raw.strip()
        used_up = self.cut and not self.raw and not self.message.tool_calls
        return bool(marked or self.apart or self.tokens.thinking or used_up)

    @property
    def first_tokens(self) -> dict[str, float]:
        """The log-probabilities of the candidates for the first token, where they are offered."""
        logprobs = self.choices[0].logprobs
        if not (logprobs and logprobs.content):
            return {}
        candidates = logprobs.content[0].top_logprobs or ()
        return {each.token: each.logprob for each in candidates if each.logprob is not None}


class _Vector(BaseModel):
    index: int = 0
    embedding: list[float] = Field(min_length=1)


class Embeddings(BaseModel):
    data: list[_Vector]
    usage: Usage | None = None
