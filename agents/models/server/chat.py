"""Getting a whole reply from a server that refuses some fields, or thinks before it answers.

What is learned here only saves tries: a request ends with the same reply, and the same fields
left out, whether or not another came before it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jc_envs.chat.tool_text import Tool, Turn, described
from jc_envs.chat.wording import without_thinking
from jc_envs.model import PromptError

from ..backend import Call, Reply, Request
from ..reply_text import no_answer_error
from ..settings import ModelSettings
from .completion import Completion
from .connection import FieldRefusedError, ServerConnection
from .schema import format_for_list, is_unfinished
from .token_estimate import estimate, estimate_chat

_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_OF_TOOLS = ("tool_choice", "parallel_tool_calls")
_TRIVIAL = Request(({"role": "user", "content": "Reply with the one word OK."},), 1024)


@dataclass(frozen=True)
class Exchange:
    """A completion, with the request's `limit`, the fields that were `sent`, and those refused."""

    completion: Completion
    billed: Reply
    limit: int
    sent: frozenset[str]
    left_out: tuple[str, ...]

    @property
    def reached_limit(self) -> bool:
        """A reply that is cut well before the limit has met the end of the context instead."""
        used = self.completion.tokens.billed_reply
        return self.completion.cut and (not used or used >= 0.8 * self.limit)


class ChatClient:
    """Stop strings are never sent, as a server would also find them in thinking."""

    def __init__(self, name: str, settings: ModelSettings, key_flag: str) -> None:
        self.connection = ServerConnection(settings, key_flag)
        self._name = name
        self._settings = settings
        self._refused: set[tuple[str, object]] = set()
        self.needs_room = False
        self._opens_thinking: bool | None = None

    def describe_tools(self) -> None:
        """From now on, put tools in the prompt, as if the server had refused them."""
        self._refused.add(_setting("tools", {}))

    def ask(self, request: Request, limit: int, roomy: int, seed: int, call: Call) -> Exchange:
        """The reply within `limit` tokens, or within `roomy` if thinking used those up."""
        tried = None
        if self.needs_room and roomy > limit:
            tried = self.send(request, roomy, seed, call)
            done = tried.completion
            if self._thought(tried, call) or not (done.cut or done.tokens.billed_reply > limit):
                return self._whole(tried, call)
        exchange = self.send(request, limit, seed, call)
        if roomy > limit and exchange.reached_limit and self._thought(exchange, call):
            self.needs_room = True
            exchange = tried or self.send(request, roomy, seed, call)
        return self._whole(exchange, call)

    def _whole(self, exchange: Exchange, call: Call) -> Exchange:
        done = exchange.completion
        if done.cut and not done.thought and self._thought(exchange, call):
            raise no_answer_error()
        return exchange

    def _thought(self, exchange: Exchange, call: Call) -> bool:
        """Where a template opens the thinking, a cut thought bears no mark. A whole one does."""
        if exchange.completion.thought or not exchange.reached_limit:
            return exchange.completion.thought
        if self._opens_thinking is None:
            try:
                raw = self.send(_TRIVIAL, _TRIVIAL.max_tokens, 0, call).completion.raw
            except PromptError:
                raw = ""
            self._opens_thinking = without_thinking(raw) != raw.strip()
        return self._opens_thinking

    def send(self, request: Request, limit: int, seed: int, call: Call) -> Exchange:
        fields = self._fields(request, limit, seed)
        extra = self._settings.extra_body
        left_out = {name for name in fields if _setting(name, fields) in self._refused}
        while True:
            sent = {name: value for name, value in fields.items() if name not in left_out}
            droppable = sent.keys() - extra.keys()
            for name in left_out & _OTHER_NAME.keys():
                sent[_OTHER_NAME[name]] = limit
            messages = request.messages
            if "tools" not in sent:
                messages = _without_tools(messages, request.tools or ())
                sent = {name: value for name, value in sent.items() if name not in _OF_TOOLS}
            if not sent.pop("system_role", None):
                messages = _without_system_role(messages)
            if "logprobs" in sent and "top_logprobs" not in self._settings.omit_fields:
                sent["top_logprobs"] = 20
            body = {"model": self._name, "messages": messages, **sent, **extra}
            try:
                completion = self.connection.complete(body, call, droppable)
            except FieldRefusedError as refusal:
                left_out.add(refusal.quirk.field)
                if refusal.quirk.lasting:
                    self._refused.add(_setting(refusal.quirk.field, fields))
                continue
            call.billed.append(billed := _billed(completion, messages, sent.get("tools", ())))
            cut_json = completion.cut and is_unfinished(without_thinking(completion.raw))
            held_to_list = request.allowed and "response_format" in sent
            if not (held_to_list and cut_json and not completion.thought):
                return Exchange(completion, billed, limit, frozenset(sent), tuple(sorted(left_out)))
            left_out.add("response_format")

    def _fields(self, request: Request, limit: int, seed: int) -> dict[str, Any]:
        settings = self._settings
        temperature = settings.temperature if request.temperature is None else request.temperature
        fields: dict[str, Any] = {
            settings.max_tokens_field: limit,
            "temperature": 0.0 if request.options else temperature,
        }
        if fields["temperature"]:
            fields["seed"] = seed % 2**31
        if request.options:
            fields["logprobs"] = True
        if request.allowed:
            fields["response_format"] = format_for_list(request.allowed)
        if request.response_format:
            fields["response_format"] = request.response_format
        if request.tools:
            fields["tools"] = request.tools
        fields |= request.fields or {}
        if request.messages[0]["role"] == "system" or request.tools:
            fields["system_role"] = True
        return {name: value for name, value in fields.items() if name not in settings.omit_fields}


def _billed(completion: Completion, messages: Sequence[Turn], tools: Sequence[Tool]) -> Reply:
    """A completion's tokens: the server's own counts, and estimates where it gives none."""
    usage = completion.tokens
    written = completion.apart + completion.raw
    called = "".join(call.name + call.arguments for call in completion.tool_calls)
    reply_tokens = usage.billed_reply or estimate(written + called)
    thinking = usage.thinking
    if not thinking and written and completion.thought:
        answer = without_thinking(completion.raw)
        thinking = round(reply_tokens * (1 - len(answer) / len(written)))
    prompt_tokens = usage.prompt_tokens or estimate_chat(messages, tools)
    return Reply(
        text=None,
        prompt_tokens=prompt_tokens,
        reply_tokens=reply_tokens,
        cached_tokens=min(usage.cached, prompt_tokens),
        cache_write_tokens=min(usage.cache_writes, prompt_tokens),
        thinking_tokens=min(thinking, reply_tokens),
    )


def _setting(name: str, fields: dict[str, Any]) -> tuple[str, object]:
    """What a refusal is about. A server may take one temperature and refuse another."""
    return name, fields[name] if name == "temperature" else None


def _without_tools(messages: tuple[Turn, ...], tools: Sequence[Tool]) -> tuple[Turn, ...]:
    if tools or any("tool_calls" in turn or turn["role"] == "tool" for turn in messages):
        return tuple(described(messages, tools))
    return messages


def _without_system_role(messages: tuple[Turn, ...]) -> tuple[Turn, ...]:
    first, *rest = messages
    if first["role"] != "system":
        return messages
    parts = [first["content"]]
    if rest and rest[0]["role"] == "user":
        parts.append(rest.pop(0)["content"])
    return {"role": "user", "content": "\n\n".join(parts)}, *rest
