"""Reading trajectories as people keep them: chats, ReAct's printouts, and our own episodes."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from jc_envs import Episode, Step, UsageError

MAX_BYTES = 256 * 2**20
_FORMATS = (
    "Give chats (ShareGPT or OpenAI messages) or jc-envs episodes as JSON or JSON Lines, or "
    "ReAct's Action: and Observation: lines. See docs/protocols.md."
)
_EPISODE = TypeAdapter(Episode)
_CHAT_KEYS = ("conversations", "messages", "traj")
_ID_KEYS = ("game_file", "task_id", "id", "item_id")
_SCORE_KEYS = ("reward", "score", "success", "won")
_AGENT = ("assistant", "gpt", "ai", "model", "agent", "function_call")
_USER = ("user", "human")
_INSTRUCTIONS = ("system", "developer")
_ROLES = (*_AGENT, *_USER, *_INSTRUCTIONS, "tool", "function", "observation", "environment")
_NOT_UNDERSTOOD = ("Invalid action!", "Nothing happens.")
_TASK = re.compile(
    r"(?:Your task is to:|Task Description:|Instruction:)(?:\s|\[SEP\])*(.+?)\s*(?:\[SEP\]|$)", re.M
)
_REPLY = re.compile(r"(?:\s*Thought:)?(.*)\bAction:\s*([^\n]*)", re.S | re.I)
_THOUGHT = re.compile(r"think[\[:](.*?)\]?", re.S)
_REACT_START = re.compile(r"^-{5,}[ \t]*\n", re.M)
_REACT_MEANS = re.compile(r"^\d+(?: [\d.]+){3}\s*\Z", re.M)
_REACT_SCORE = re.compile(r"Your score \(min 0\.0, max 1\.0\): ([\d.]+)")


@dataclass(frozen=True)
class Written:
    """An episode as its file has it.

    Attributes:
        place: Where it stands, for a message.
        has_outcome: Whether the file says how it ended. If not, it is taken for a win.
    """

    place: str
    episode: Episode
    has_outcome: bool = True


def read_trajectories(path: Path) -> list[Written]:
    """The episodes of a file, or those in a run's saved memories, each once."""
    if path.is_dir():
        found = {
            (each.episode.task_id, each.episode.steps): each
            for file in sorted(path.glob("memories/*.json"))
            if '"final_observation"' in (text := _text(file))
            for each in _from_json(text, file)
        }
        written = list(found.values())
    else:
        text = _text(path)
        is_json = path.suffix in (".json", ".jsonl") or re.match(r"\s*(\{|\[\s*[\[{\]])", text)
        written = list(_from_json(text, path) if is_json else _from_react(text, path))
    if not written:
        raise UsageError(f"{path} holds no trajectory. {_FORMATS}")
    return written


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over {MAX_BYTES >> 20} MB. Give a sample of it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read the trajectories in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _from_json(text: str, path: Path) -> Iterator[Written]:
    entries: list[Any] = []
    end = 0
    while start := re.compile(r"\S").search(text, end):
        try:
            value, end = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path} is not valid JSON: {error}. {_FORMATS}") from None
        match value:
            case [{"role": _} | {"from": _}, *_]:
                entries.append(value)
            case {"episodes": list(listed)} | list(listed):
                entries += listed
            case _:
                entries.append(value)
    # An agent with tools talks to a user, whose turns together are the task.
    with_tools = '"tool_calls"' in text
    for number, entry in enumerate(entries, 1):
        place = f"{path}, trajectory {number}"
        fields = entry if isinstance(entry, dict) else {"messages": entry}
        try:
            if fields.get("steps"):
                episode = _EPISODE.validate_python(fields)
                yield Written(place, replace(episode, score=_checked(episode.score)))
            else:
                yield _from_chat(fields, place, with_tools)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            cause = " ".join(cause.partition("[type=")[0].split())
            raise UsageError(f"Cannot read {place}: {cause:.200}. {_FORMATS}") from None


def _from_chat(fields: Mapping[str, Any], place: str, with_tools: bool) -> Written:
    turns = _first(fields, _CHAT_KEYS)
    if not isinstance(turns, list):
        raise ValueError(f"it has no list under {' or '.join(_CHAT_KEYS)}")
    turns = [turn for turn in turns if _role(turn) not in _INSTRUCTIONS]
    if not with_tools and len(turns) > 3 and re.match(r"ok\b", _content(turns[1]), re.I):
        turns = turns[2:]  # The instructions, and the agent's nod.
    seen, moves = [""], []
    awaited: dict[Any, int] = {}
    for turn in turns:
        text = _content(turn)
        if _role(turn) not in _AGENT:
            at = awaited.pop(turn.get("tool_call_id"), -1)
            seen[at] = f"{seen[at]}\n{text.removeprefix('Observation:').strip()}".strip()
            continue
        for call in turn.get("tool_calls") or ():
            name, given = call["function"]["name"], call["function"]["arguments"]
            moves.append(
                (text, f"{name}({given if isinstance(given, str) else json.dumps(given)})")
            )
            awaited[call.get("id") or object()] = len(seen)
            seen.append("")
        if not turn.get("tool_calls"):
            marked = _REPLY.match(text)
            moves.append((marked[1].strip(), marked[2].strip()) if marked else ("", text))
            seen.append("")
    asked = [_content(turn) for turn in turns if _role(turn) in _USER]
    score = _first(fields, _SCORE_KEYS)
    task_id = _first(fields, _ID_KEYS)
    episode = _episode(task_id, seen, moves, 1.0 if score is None else _checked(score))
    if with_tools and episode.task == seen[0]:
        episode = replace(episode, task="\n".join(asked).replace("###STOP###", "").strip())
    return Written(place, episode, score is not None)


def _from_react(text: str, path: Path) -> Iterator[Written]:
    blocks = [block for block in _REACT_START.split(f"{text}\n") if "Action:" in block]
    for number, block in enumerate(blocks, 1):
        head, *steps = re.split(r"^[ \t]*Action:", _REACT_MEANS.sub("", block), flags=re.M)
        parts = [step.partition("Observation:") for step in steps]
        seen = [head.strip(), *(after.strip() for _, _, after in parts)]
        moves = [("", before.strip()) for before, _, _ in parts]
        task_id = None
        if moves[:1] == [("", "reset")]:
            task_id, seen, moves = seen[0], seen[1:], moves[1:]
        place, score = f"{path}, trajectory {number}", _REACT_SCORE.search(seen[-1])
        try:
            yield Written(place, _episode(task_id, seen, moves, _checked(score[1] if score else 0)))
        except ValueError as error:
            raise UsageError(f"Cannot read {place}: {error}. {_FORMATS}") from None


def _episode(
    task_id: Any, seen: Sequence[str], moves: Sequence[tuple[str, str]], score: float
) -> Episode:
    """`seen` has what came before the first thought and action, and then what came of each."""
    steps, thoughts, before = [], [], seen[0]
    for (thought, action), after in zip(moves, seen[1:], strict=True):
        thoughts.append(thought)
        if thinking := _THOUGHT.fullmatch(action):
            thoughts.append(thinking[1].strip())
        else:
            valid = after not in _NOT_UNDERSTOOD
            steps.append(Step(before, (), action, " ".join(filter(None, thoughts)), valid))
            thoughts, before = [], after
    if not (steps and seen[0]):
        raise ValueError("it has no task with an action after it")
    # Worked examples may come before the task itself.
    task = [seen[0], *_TASK.findall(seen[0])][-1]
    named = "" if task_id is None else str(task_id)
    return Episode("", named, task, tuple(steps), before, score == 1, score)


def _checked(score: Any) -> float:
    if not 0 <= float(score) <= 1:
        raise ValueError(f"its score is {score}, where a score runs from 0 to 1")
    return float(score)


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _role(turn: Mapping[str, Any]) -> str:
    role = str(turn.get("from") or turn["role"]).strip().lower()
    # Taken for the env's, an agent's turn would pass for an observation.
    if role not in _ROLES:
        raise ValueError(f"the role {role!r:.40} is none of {', '.join(_ROLES)}")
    return role


def _content(turn: Mapping[str, Any]) -> str:
    content = turn.get("value") or turn.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text", "") for part in content)
    return str(content).strip()
