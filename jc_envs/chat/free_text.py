"""Reading a reply where the env lists no actions: it arrives whole, unless it marks a part."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress

from ..tools import Tool, ToolCall, tool_names
from .actions import Parsed
from .tool_text import call_text, split_calls
from .wording import refuses, spoken_part

_THOUGHT_TAG = re.compile(
    r"\s*<(thoughts?|reason(?:ing)?|summary|plan|reflection|analysis|memory|scratchpad)>"
    r"(.*?)(?:</\1>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_ACTION_TAG = re.compile(
    r"[<\[]((?:next_)?action|act|(?:final_)?answer|command|execute|tool_call)[>\]]"
    r"((?:(?![<\[]/?\1[>\]]).)+?)[<\[]/\1[>\]]",
    re.IGNORECASE | re.DOTALL,
)
_OPENING_TAG = re.compile(r"\A<(?:action|answer|tool_call)>", re.IGNORECASE)
_NEXT = r"(?i:(?:next|final|my) )*"
_COLON = r"(?: ?\d+)?[ *_]*[:：](?:[*_]+(?=\s|$))?"
# Within a reply a label has a capital, so that a key in code or YAML is none.
_ACTION_LABEL = re.compile(
    rf"\A[*_#> ]*{_NEXT}(?i:action|act|answer|command){_COLON}"
    rf"|^(?:[*_#>]+ ?)?(?=[A-Z]){_NEXT}(?i:action|act|answer){_COLON}"
    rf"|^#+ {_NEXT}(?i:action)[ \t]*$",
    re.MULTILINE,
)
_ACTION_AFTER_THOUGHT = re.compile(rf"(?<=[.!?] )(?:Action|Act){_COLON}")
_THOUGHT_LABEL = re.compile(rf"[*_#> ]*(?:thought|think|thinking|reasoning){_COLON}", re.I)
_NEXT_STEP = re.compile(rf"\n[*_#> ]*(?:Thought|Action){_COLON}")
_INVENTED = re.compile(rf"\n[*_#> ]*Observation{_COLON}")
_FENCED = re.compile(r"```\w*[ \t]*\n((?:(?!\n```).)*)\n```", re.DOTALL)
_IN_CODE_MARKS = re.compile(r"(`+|\*\*)([^\n]+?)\1(?: \([^\n]*\))?\.?")
_BOX = "\\boxed{"
_START_OF_CALL = re.compile(r"^(?:```|[{\[]|<tool_call>|<function=|<\|python_tag)", re.MULTILINE)
_THOUGHT_KEYS = ("thought", "thoughts", "reasoning", "reason")


def read_free_text(reply: str, asked: str = "", *, cut: bool = False) -> Parsed:
    """The part of a reply that is marked as the action, or else all that is not a thought.

    Args:
        asked: The env's own words. A box or a code fence that they ask for is left in place,
            since the env then looks for it.
        cut: Whether the reply ended at its limit. Only a closed mark counts then.
    """
    thought, text = _without_thought_tags(_INVENTED.split(spoken_part(reply))[0])
    finished = not cut
    if (fields := _json_value(text)) is not None:
        finished = True
        if marked := _marked_in_json(fields):
            thought, text = marked
        else:
            text = _unfenced(text)
    elif tag := _ACTION_TAG.search(text):
        finished, thought, text = True, text[: tag.start()] or thought, tag[2].strip()
    elif label := _action_label(text):
        thought = text[: label.start()] or thought
        text, *later_steps = _NEXT_STEP.split(text[label.end() :].strip())
        finished = finished or bool(later_steps)
        if quoted := _IN_CODE_MARKS.fullmatch(text.strip()):
            text = quoted[2]
    elif _THOUGHT_LABEL.match(text):
        thought, _, text = text.partition("\n\n" if "\n\n" in text else "\n")
    text = _OPENING_TAG.sub("", text).strip()
    if "\\boxed" not in asked and fields is None and (boxed := _boxed(text)):
        finished, text = True, boxed
    if "```" not in asked:
        text = _unfenced(text)
    thought = " ".join(_THOUGHT_LABEL.sub("", thought, count=1).split())
    action = text if finished else ""
    return Parsed(action, thought, found=bool(action) and not refuses(action), reply=reply)


def read_tool_call(reply: str, tools: Sequence[Tool], *, cut: bool = False) -> Parsed | None:
    """The first call in a reply, as the JSON text that an env gets. None if it has no call."""
    marked = read_free_text(reply, cut=cut)
    text = _INVENTED.split(spoken_part(reply))[0]
    attempts = [(marked.thought, marked.action), ("", text)]
    # A call on lines of its own may follow a few words. One inside a sentence is only mentioned.
    starts = [found.start() for found in _START_OF_CALL.finditer(text)]
    attempts += [(text[:start], text[start:]) for start in starts[:20]]
    for before, rest in attempts:
        words, calls = split_calls(rest, tools)
        if action := call_text(calls[0]) if calls else _call_as_shown(rest, tools):
            thought = _THOUGHT_LABEL.sub("", before or words, count=1) if calls else before
            return Parsed(action, " ".join(thought.split()), reply=reply)
    return None


def _call_as_shown(text: str, tools: Sequence[Tool]) -> str | None:
    """A call in the form that stored trajectories show, which a model may copy."""
    name, bracket, _ = text.partition("(")
    if not bracket or name not in tool_names(tools):
        return None
    constants = {"true": True, "false": False, "null": None}

    class JsonConstants(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Constant(constants[node.id]) if node.id in constants else node

    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        call = JsonConstants().visit(ast.parse(f"call{text[len(name) :]}", mode="eval")).body
        if isinstance(call, ast.Call) and not call.args and all(k.arg for k in call.keywords):
            arguments = {str(k.arg): ast.literal_eval(k.value) for k in call.keywords}
            return ToolCall(name, arguments).as_action()
    return None


def _without_thought_tags(text: str) -> tuple[str, str]:
    """The thoughts in the tags that open a text, and the rest."""
    thoughts = []
    while found := _THOUGHT_TAG.match(text):
        thoughts.append(found[2])
        text = text[found.end() :]
    return " ".join(thoughts), text.strip()


def _action_label(text: str) -> re.Match[str] | None:
    # A line inside a code fence is part of the answer.
    labels = _ACTION_LABEL.finditer(text)
    label = next((each for each in labels if text.count("```", 0, each.start()) % 2 == 0), None)
    if label is None and _THOUGHT_LABEL.match(text):
        return _ACTION_AFTER_THOUGHT.search(text)
    return label


def _json_value(text: str) -> object:
    """The JSON object or array that the whole text is, if it is one."""
    with suppress(ValueError, RecursionError):
        value = json.loads(_unfenced(text), strict=False)
        return value if isinstance(value, dict | list) else None
    return None


def _marked_in_json(fields: object) -> tuple[str, str] | None:
    """The thought and action of an object that holds nothing else. Any other object is a call."""
    if not isinstance(fields, dict):
        return None
    values = {key.casefold(): value for key, value in fields.items()}
    thoughts = [str(values.pop(key)) for key in _THOUGHT_KEYS if key in values]
    match values:
        case {"action": str(action), **others} if not others:
            return " ".join(thoughts), action
    return None


def _unfenced(text: str) -> str:
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def _boxed(text: str) -> str | None:
    """What the last box holds, with any braces inside it."""
    if _BOX not in text:
        return None
    start, depth = text.rindex(_BOX) + len(_BOX), 1
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return re.sub(r"\A\\text\{([^{}]*)\}\Z", r"\1", text[start : brace.start()].strip())
    return None
