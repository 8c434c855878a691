"""Stores whose records are not one object each: an MCP graph, Letta's blocks, Chroma's lists."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from jc_envs.errors import UsageError

from ..secrets import mask
from .fields import own_words, scope_of, time_of, written
from .rows import Row, lines_of

_RELATION = ("from", "relationType", "to")
_COLUMNS = ("ids", "documents", "metadatas", "embeddings", "uris", "data", "distances")


def is_graph_item(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    is_entity = "name" in value and isinstance(value.get("observations"), list)
    return is_entity or all(name in value for name in _RELATION)


def is_graph(rows: Sequence[Row]) -> bool:
    """One damaged item must not turn a graph into a list of plain objects."""
    others = [row for row in rows if not is_graph_item(row.value)]
    for row in others if len(others) < len(rows) else ():
        if isinstance(row.value, dict) and row.value.keys() & {"entityType", "relationType"}:
            raise UsageError(
                f"{row.place} is no whole entity or relation. Give it name and observations, or "
                "from, to and relationType."
            )
    return bool(rows) and not others


def graph_rows(items: Sequence[Row]) -> Iterator[Row]:
    """A record is an observation or a relation. Entities stay, so no relation loses an end.

    The server may write an entity or a relation twice. The numbering then goes on.
    """
    seen = Counter[str]()
    for item in items:
        value = item.value
        item = replace(item, scope={**item.scope, **scope_of(value)})
        if "observations" not in value:
            text = " ".join(str(value[name]) for name in _RELATION)
            # An id is shown everywhere, so it must hold no secret.
            seen[id := mask(text)] += 1
            id = id if seen[id] == 1 else f"{id}/{seen[id]}"
            yield replace(item, value={"id": id, "text": text, "time": time_of(value)})
            continue
        name = str(value["name"])
        title = f"{name} ({value['entityType']})" if value.get("entityType") else name
        for number, observation in enumerate(value["observations"]):
            seen[name] += 1
            fields = {"id": f"{name}/{seen[name]}", "text": f"{title}: {written(observation)}"}
            yield replace(
                item,
                value=fields | {"time": isinstance(observation, dict) and time_of(observation)},
                # With its other observations, a removed one would still reach the agent.
                original=value | {"observations": [observation]},
                spots=((*item.spots[0], "observations", number),),
                body=own_words(observation),
            )


def is_block(value: Any) -> bool:
    """Whether this is one of a Letta agent's memory blocks."""
    if not isinstance(value, dict) or not isinstance(value.get("value"), str):
        return False
    return str(value.get("id")).startswith("block-") or value.keys() >= {"label", "limit"}


def block_rows(rows: Sequence[Row], whole_file: Any) -> Iterator[Row]:
    """A record is a line of a block. A block stays when it is emptied, since agents name it."""
    agents = whole_file.get("agents") if isinstance(whole_file, dict) else None
    agents = agents if isinstance(agents, list) and all(isinstance(a, dict) for a in agents) else []
    # An agent's first message is its system prompt, into which Letta compiles the blocks.
    copies = tuple(
        (0, "agents", number, "messages", 0)
        for number, agent in enumerate(agents)
        if agent.get("messages") and isinstance(agent["messages"], list)
    )
    for row in rows:
        block = row.value
        if not is_block(block):
            yield row
            continue
        label = block.get("label") or "block"
        id = block.get("id") or label
        readers = [str(agent.get("id")) for agent in agents if id in (agent.get("block_ids") or ())]
        lines = {n: line.strip() for n, line in enumerate(lines_of(block["value"])) if line.strip()}
        for count, (number, line) in enumerate(lines.items(), 1):
            yield replace(
                row,
                place=f"{row.place}, line {number + 1}",
                value={"id": f"{id}/{count}" if len(lines) > 1 else id, "text": f"{label}: {line}"},
                original=block | {"value": line},
                spots=((*row.spots[0], "value"),),
                body=line,
                scope={**row.scope, "agent_id": tuple(readers)} if readers else row.scope,
                line=number,
                copies=copies,
            )


def is_chroma(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("ids"), list) and "documents" in value


def chroma_rows(result: dict[str, Any], path: tuple[Any, ...]) -> Iterator[Row]:
    """`get` gives parallel lists, and `query` gives such lists for each query."""
    columns = {name: result[name] for name in _COLUMNS if isinstance(result.get(name), list)}
    nested = any(isinstance(ids, list) for ids in result["ids"])
    found: dict[str, tuple[dict[str, Any], list[Any]]] = {}
    for query in range(_length(columns)) if nested else [None]:
        inner = () if query is None else (query,)
        lists = {name: each if query is None else each[query] for name, each in columns.items()}
        lists = {name: each for name, each in lists.items() if isinstance(each, list)}
        for number in range(_length(lists)):
            item = {name.removesuffix("s"): each[number] for name, each in lists.items()}
            _, spots = found.setdefault(str(item.get("id")), (item, []))
            spots += [(*path, name, *inner, number) for name in lists]
    for id, (item, spots) in found.items():
        distance = item.get("distance")
        score = -distance if isinstance(distance, (int, float)) else None
        fields = {"id": id, "metadata": item.get("metadata")}
        if item.get("document"):  # An item may be only a vector and its metadata.
            fields["text"] = item["document"]
        yield Row(f"the item {id!r}", fields | {"score": score}, item, tuple(spots))


def _length(columns: dict[str, list[Any]]) -> int:
    lengths = {name: len(each) for name, each in columns.items()}
    if len(set(lengths.values())) > 1:
        raise UsageError(f"its parallel lists differ in length: {lengths}. Export it again.")
    return max(lengths.values(), default=0)
