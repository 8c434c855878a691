"""Stores whose records are not one object each: the MCP server's graph, and Chroma's lists."""

from collections.abc import Iterator, Sequence
from typing import Any

from jc_envs.errors import UsageError

from .rows import Row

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
    """A record is an observation or a relation. Entities stay, so no relation loses an end."""
    for item in items:
        value = item.value
        if "observations" not in value:
            text = " ".join(str(value[name]) for name in _RELATION)
            yield Row(item.place, {"id": text, "text": text}, value, item.spots)
            continue
        kind = f" ({value['entityType']})" if value.get("entityType") else ""
        for number, observation in enumerate(value["observations"]):
            yield Row(
                item.place,
                {
                    "id": f"{value['name']}/{number + 1}",
                    "text": f"{value['name']}{kind}: {observation}",
                },
                # With its other observations, a removed one would still reach the agent.
                value | {"observations": [observation]},
                ((*item.spots[0], "observations", number),),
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
