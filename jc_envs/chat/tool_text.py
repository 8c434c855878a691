"""Tools for a model that takes none natively: describing them, and reading calls from text."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, JsonValue

from ..model import Message

Turn = Mapping[str, Any]
"""A message with text as its ``content``. It may also have ``tool_calls`` or a ``tool_call_id``."""
Tool = Mapping[str, Any]
"""An OpenAI function schema."""

_INSTRUCTIONS = (
    "You can call these tools:\n{tools}\n"
    'To call one, reply with only a JSON object: {{"name": ..., "arguments": {{...}}}}'
)
# The marks that chat templates put around a call: Qwen's and Hermes', Llama's, Mistral's.
_MARKS = re.compile(r"</?tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]|```(?:json)?")
_NEXT_VALUE = re.compile(rf"(?:\s|{_MARKS.pattern})*")
# Qwen3-Coder's and Qwen3.5's templates ask for XML.
_XML_CALL = re.compile(r"<function=([^>\s]+)>(.*?)</function>", re.DOTALL)
_XML_ARGUMENT = re.compile(r"<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.DOTALL)


class WrittenCall(BaseModel):
    """A call of a tool. `arguments` is JSON text, as the model wrote it.

    `extra` holds what a server wants back in the next request, such as Gemini's signature.
    """

    name: str
    arguments: str
    id: str = ""
    extra: dict[str, JsonValue] = {}


def described(messages: Sequence[Turn], tools: Sequence[Tool]) -> list[Message]:
    """The same chat in plain text, with the tools described at the end of its system message."""
    chat: list[Message] = []
    for turn in messages:
        if turn["role"] != "tool":
            calls = [call_text(call) for call in calls_in_turn(turn)]
            text = "\n".join(part for part in (turn["content"], *calls) if part)
            chat.append(Message(role=turn["role"], content=text))
        elif chat and chat[-1]["role"] == "user":  # Many templates want turns to alternate.
            chat[-1]["content"] += f"\nResult: {turn['content']}"
        else:
            chat.append(Message(role="user", content=f"Result: {turn['content']}"))
    if not tools:
        return chat
    listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    instructions = _INSTRUCTIONS.format(tools=listing)
    if chat[0]["role"] == "system":
        instructions = f"{chat.pop(0)['content']}\n\n{instructions}"
    return [Message(role="system", content=instructions), *chat]


def calls_in_turn(turn: Turn) -> list[WrittenCall]:
    """The calls that an earlier message of the assistant holds."""
    functions = (call["function"] for call in turn.get("tool_calls", ()))
    return [WrittenCall(name=each["name"], arguments=each["arguments"]) for each in functions]


def parsed_arguments(call: WrittenCall) -> Any:
    """The call's arguments as values, or as the text itself if that is not JSON."""
    try:
        return json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return call.arguments


def call_text(call: WrittenCall) -> str:
    """A call as an env gets it."""
    return json.dumps({"name": call.name, "arguments": parsed_arguments(call)}, ensure_ascii=False)


def split_calls(text: str, tools: Sequence[Tool]) -> tuple[str, tuple[WrittenCall, ...]]:
    """The words before the calls in a reply, and the calls. A reply without any stays whole."""
    if found := _XML_CALL.search(text):
        calls = tuple(_xml_call(name, body, tools) for name, body in _XML_CALL.findall(text))
        return _MARKS.sub("", text[: found.start()]).strip(), calls
    start = max(text.find("<tool_call>"), 0)
    values = _json_values(text, start)
    calls = tuple(call for value in values if (call := _as_call(value)))
    return (text[:start].strip(), calls) if calls and len(calls) == len(values) else (text, ())


def _json_values(text: str, position: int) -> list[Any]:
    """The JSON values that follow one another from `position` on. A list gives its items."""
    values: list[Any] = []
    with suppress(ValueError, RecursionError):
        while gap := _NEXT_VALUE.match(text, position):
            value, position = json.JSONDecoder().raw_decode(text, gap.end())
            values += value if isinstance(value, list) else [value]
    return values


def _as_call(value: Any) -> WrittenCall | None:
    match value:
        case {"name": str(name), "arguments": given} | {"name": str(name), "parameters": given}:
            arguments = given if isinstance(given, str) else json.dumps(given)
            return WrittenCall(name=name, arguments=arguments)
    return None


def _xml_call(name: str, body: str, tools: Sequence[Tool]) -> WrittenCall:
    """XML has only text, so the tool's schema says which arguments are JSON values."""
    schemas = {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools}
    declared = (schemas.get(name) or {}).get("properties", {})
    arguments = {}
    for key, text in _XML_ARGUMENT.findall(body):
        arguments[key] = text
        if declared.get(key, {}).get("type", "string") != "string":
            with suppress(ValueError, RecursionError):
                arguments[key] = json.loads(text)
    return WrittenCall(name=name, arguments=json.dumps(arguments))
