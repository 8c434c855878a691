"""Chat logs, as OpenAI, Anthropic, Gemini, LangChain and LlamaIndex write them.

A record is a message. A tool call and its results are one record, since an API refuses a log
that holds one without the other.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .rows import Row

_BODIES = ("text", "content", "blocks", "parts", "output", "response", "refusal", "thinking")
_CALLS = ("tool_calls", "function_call", "functionCall", "function", "custom")
_RESULTS = ("function_response", "functionResponse")
_ARGUMENTS = ("arguments", "input", "args", "tool_kwargs")
_LINKS = ("id", "call_id", "tool_call_id", "tool_use_id")
_LANGCHAIN_ROLES = ("human", "ai", "system", "tool")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    message = _unwrapped(value)
    kind = str(message.get("type"))
    if "role" in message or kind in _LANGCHAIN_ROLES:
        return any(name in message for name in ("content", "blocks", "parts", *_CALLS))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def chat_rows(messages: Sequence[Row]) -> Iterator[Row]:
    groups: dict[int, list[Row]] = {}
    callers: dict[str, int] = {}
    for number, row in enumerate(messages, 1):
        message = _unwrapped(row.value)
        links = list(_links(message))
        first = number
        if groups and _is_result(message):
            first = next((callers[id] for id in links if id in callers), next(reversed(groups)))
        elif groups and groups[last := next(reversed(groups))][-1].value.get("type") == "reasoning":
            first = last
        groups.setdefault(first, []).append(row)
        callers |= dict.fromkeys(links, first)
    for number, rows in groups.items():
        message = _unwrapped(rows[0].value)
        if text := _said([_unwrapped(row.value) for row in rows]):
            ours = {name: message.get(name) for name in ("score", "relevance", "cost")}
            fields = ours | {"id": message.get("id") or number, "content": text}
            role = message.get("role") or message.get("type")
            yield Row(
                rows[0].place,
                fields,
                rows[0].original if len(rows) == 1 else [row.original for row in rows],
                tuple(spot for row in rows for spot in row.spots),
                ", ".join(filter(None, (rows[0].label, str(role)))),
            )


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain's `messages_to_dict` puts a message under ``data``."""
    inner = message.get("data")
    return {"type": message.get("type")} | inner if isinstance(inner, dict) else message


def _is_result(message: dict[str, Any]) -> bool:
    kind = str(message.get("role") or message.get("type"))
    blocks = message.get("content") or message.get("parts")
    return kind.endswith(("tool", "function", "_call_output")) or any(
        block.get("type") == "tool_result" or any(map(block.get, _RESULTS))
        for block in (blocks if isinstance(blocks, list) else ())
        if isinstance(block, dict)
    )


def _links(part: Any) -> Iterator[str]:
    if isinstance(part, dict):
        yield from (part[name] for name in _LINKS if isinstance(part.get(name), str))
        part = [value for name, value in part.items() if name not in _ARGUMENTS]
    if isinstance(part, list):
        for inner in part:
            yield from _links(inner)


def _said(part: Any) -> str:
    if isinstance(part, list):
        return "\n".join(filter(None, map(_said, part)))
    if not isinstance(part, dict):
        return "" if part is None else _plain(part).strip()
    name = part.get("name") or part.get("tool_name")
    arguments = [part[key] for key in _ARGUMENTS if part.get(key) is not None]
    if name and arguments:
        return f"{name}({_plain(arguments[0])})"
    inner = [part[key] for key in (*_BODIES, *_CALLS, *_RESULTS) if key in part]
    if isinstance(extra := part.get("additional_kwargs"), dict) and not part.get("tool_calls"):
        inner.append(extra.get("tool_calls"))
    if inner:
        return _said(inner)
    # An image's bytes are no text, and other data is shown as it is.
    kind = part.get("type") or part.get("block_type")
    return f"[{kind}]" if kind else _plain(part)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
