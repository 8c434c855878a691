"""The tools that an env offers, as OpenAI function schemas, and the text of a call to one."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .errors import UsageError
from .model import PromptError

Tool = dict[str, Any]
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_FORM = (
    '{"type": "function", "function": {"name": "refund", "description": "...", "parameters": '
    '{"type": "object", "properties": {"order": {"type": "string"}}}}}'
)


class ToolSchemaError(PromptError, UsageError):
    """A tool is not an OpenAI function schema. A run goes on with its other episodes."""


class ToolCall(NamedTuple):
    """A call of one tool. An env reads one with ``ToolCall.parse(action)``."""

    name: str
    arguments: dict[str, Any]

    @classmethod
    def parse(cls, action: str) -> "ToolCall | None":
        """The call that an action is, or None if the action is any other text."""
        if not action.startswith("{"):
            return None
        try:
            fields = json.loads(action)
        except (ValueError, RecursionError):
            return None
        match fields:
            case {"name": str(name), "arguments": dict(arguments)}:
                return cls(name, arguments)
        return None

    def as_action(self) -> str:
        """The JSON text in which the call reaches an env."""
        return json.dumps({"name": self.name, "arguments": self.arguments}, ensure_ascii=False)

    def __str__(self) -> str:
        """The call as people write it, such as ``refund(order="A7")``."""
        arguments = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in self.arguments.items())
        return f"{self.name}({', '.join(arguments)})"


def readable(action: str) -> str:
    """An action as trajectories and reports show it. Only a tool call is changed."""
    call = ToolCall.parse(action)
    return action if call is None else str(call)


def tool_names(tools: Sequence[Tool]) -> list[str]:
    return [tool["function"]["name"] for tool in tools]


def checked_tools(tools: object) -> tuple[Tool, ...]:
    """Copies of the tools, each with its ``{"type": "function"}`` around it."""
    if not isinstance(tools, list | tuple):
        raise ToolSchemaError(f"The env's tools are {tools!r:.80}. Give a list of {_FORM}.")
    checked: list[Tool] = []
    for number, tool in enumerate(tools, 1):
        function = tool.get("function", tool) if isinstance(tool, Mapping) else tool
        if fault := _fault_of(tool, function, tool_names(checked)):
            name = function.get("name") if isinstance(function, Mapping) else None
            named = f" ({name!r:.70})" if name else ""
            raise ToolSchemaError(
                f"The schema of the env's tool {number}{named} is malformed: {fault}. "
                f"Write a tool as {_FORM}."
            )
        fields = {key: value for key, value in function.items() if key != "type"}
        checked.append({"type": "function", "function": json.loads(json.dumps(fields))})
    return tuple(checked)


def _fault_of(tool: Any, function: Any, taken: list[str]) -> str | None:
    if not isinstance(function, Mapping):
        return f"it is {function!r:.60}, and not a dict"
    if tool.get("type", "function") != "function":
        return f"its type is {tool['type']!r}, and not 'function'"
    if not (isinstance(name := function.get("name"), str) and _NAME.fullmatch(name)):
        return "it needs a name of 1 to 64 letters, digits, underscores or hyphens"
    if name in taken:
        return "an earlier tool has the same name"
    if strays := function.keys() - {"type", "name", "description", "parameters", "strict"}:
        return f"it has the key {min(map(str, strays))!r}; its arguments go under 'parameters'"
    if not isinstance(function.get("description", ""), str):
        return "its description is not a string"
    try:
        json.dumps(dict(function), allow_nan=False)
    except (TypeError, ValueError) as error:
        return f"it is not JSON ({error})"
    return _fault_of_parameters(function.get("parameters", {}))


def _fault_of_parameters(schema: Any) -> str | None:
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return "its parameters are not a JSON schema of the type 'object'"
    if schema and "type" not in schema and "properties" not in schema:
        return "its parameters have neither a 'type' nor 'properties'"
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if not isinstance(properties, dict):
        return "its properties are not a dict"
    for name, argument in properties.items():
        if not isinstance(argument, dict | bool):
            return f"the parameter {name!r} is {argument!r:.40}, and not a JSON schema"
        kind = argument.get("type") if isinstance(argument, dict) else None
        if isinstance(kind, str) and kind not in _JSON_TYPES:
            return f"the parameter {name!r} has the type {kind!r}, which JSON does not know"
    if not isinstance(required, list | tuple) or any(key not in [*properties] for key in required):
        return f"'required' is {required!r:.60}, and must list some of its properties"
    return None
