"""Chat logs, as OpenAI, Anthropic, Gemini, LangChain and LlamaIndex write them.

A record is a message. A tool call and its results are one record, since an API refuses a log
that holds one without the other.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .fields import fields_of, has_text, read_id, scope_of, time_of
from .rows import Row

_BODIES = ("text", "content", "blocks", "parts", "output", "refusal", "thinking")
_CALLS = ("tool_calls", "function_call", "functionCall", "function", "custom")
_RESULTS = ("function_response", "functionResponse")
_ARGUMENTS = ("arguments", "input", "args", "tool_kwargs")
_LINKS = ("id", "call_id", "tool_call_id", "tool_use_id")
_LANGCHAIN_ROLES = ("human", "ai", "system", "tool")
_UNSAID = ("type", "block_type", "role", "cache_control", *_LINKS)
_BYTES = re.compile(r"data:\S*|\S{200,}")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    message = _unwrapped(value)
    kind = str(message.get("type"))
    if "role" in message or kind in _LANGCHAIN_ROLES:
        return any(name in message for name in ("content", "blocks", "parts", *_CALLS))
    return kind == "reasoning" or kind.endswith(("_call", "_call_output"))


def is_chat(rows: Sequence[Row]) -> bool:
    """Whether these are messages, but for items with no text such as a reference to another."""
    others = [row.value for row in rows if not is_message(row.value)]
    return len(others) < len(rows) and all(
        isinstance(other, dict) and other.keys() & {"type", "role"} and not has_text(other, None)
        for other in others
    )


def chat_rows(all_rows: Sequence[Row], messages: Sequence[Row]) -> Iterator[Row]:
    """The rows in their order, with those that are `messages` read as such."""
    in_chat = {id(row) for row in messages}
    groups: dict[int, list[Row]] = {}
    callers: dict[str, int] = {}
    for number, row in enumerate(all_rows, 1):
        if id(row) not in in_chat:
            yield from _joined(groups)
            yield row
            groups, callers = {}, {}
            continue
        message = _unwrapped(row.value)
        links = list(_links(message))
        first = number
        if groups and _is_result(message):
            first = next((callers[at] for at in links if at in callers), next(reversed(groups)))
        elif groups and groups[last := next(reversed(groups))][-1].value.get("type") == "reasoning":
            first = last
        groups.setdefault(first, []).append(row)
        callers |= dict.fromkeys(links, first)
    yield from _joined(groups)


def _joined(groups: dict[int, list[Row]]) -> Iterator[Row]:
    for number, rows in groups.items():
        message = _unwrapped(rows[0].value)
        if text := _said([_unwrapped(row.value) for row in rows]):
            ours = {name: message.get(name) for name in ("score", "relevance", "cost")}
            fields = ours | {"id": read_id(fields_of(message)) or number, "content": text}
            fields["time"] = time_of(message)
            role = message.get("role") or message.get("type")
            yield Row(
                rows[0].place,
                fields,
                rows[0].original if len(rows) == 1 else [row.original for row in rows],
                tuple(spot for row in rows for spot in row.spots),
                ", ".join(filter(None, (rows[0].label, str(role)))),
                scope={**rows[0].scope, **scope_of(message)},
            )


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain puts a message under ``data``, or with `dumpd` under ``kwargs``."""
    inner = message.get("kwargs" if "lc" in message else "data")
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
    inner: list[Any] = [f"{name}({_plain(arguments[0])})"] if name and arguments else []
    inner += [part[key] for key in (*_BODIES, *_CALLS, *_RESULTS) if key in part]
    if "response" in part:
        inner.append(_plain(part["response"]))
    if isinstance(extra := part.get("additional_kwargs"), dict) and not part.get("tool_calls"):
        inner.append(extra.get("tool_calls"))
    if inner:
        return _said(inner)
    kind = part.get("type") or part.get("block_type")
    if not kind:
        return _plain(_readable(part))
    data = _readable({key: value for key, value in part.items() if key not in _UNSAID})
    return f"[{kind}] {_plain(data)}" if data else f"[{kind}]"


def _readable(data: Any) -> Any:
    """The data less what is empty, and less the bytes of images and encrypted thoughts."""
    if isinstance(data, list):
        return list(map(_readable, data))
    if isinstance(data, dict):
        fields = ((key, _readable(value)) for key, value in data.items())
        return {key: value for key, value in fields if value not in (None, "", [], {})}
    return None if isinstance(data, str) and _BYTES.fullmatch(data) else data


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
