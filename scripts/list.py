"""`jc-envs list`."""

from jc_envs._util.terminal import echo, print_table
from jc_envs.registry import Kind, parts

_PLUG_IN = "py:MODULE.ATTR"
# Each kind's title, and how a user names one of their own.
_KINDS: dict[Kind, tuple[str, dict[str, str]]] = {
    "env": ("Envs", {"MODULE:ID": "your own, which MODULE registers"}),
    "memory": (
        "Memories and baselines",
        {"saved:PATH": "a memory that a run saved", _PLUG_IN: "your own class or factory"},
    ),
    "keeper": (
        "Keepers, written keep:NAME",
        {
            "PATH": "a keeper from `jc-envs train keeper`",
            _PLUG_IN: "your own function(record, store)",
        },
    ),
    "pruner": ("Pruners", {_PLUG_IN: "your own function, method(records, sufficient)"}),
    "actor": ("Actors", {_PLUG_IN: "your own function, actor(observation, history, seed)"}),
    "agent": ("Agents", {_PLUG_IN: "your own loop, run(attempt)"}),
    "model": ("Models", {}),
    "protocol": ("Protocols", {}),
    "grader": ("Graders, for audit", {}),
}


def command() -> None:
    """List the envs, memories, pruners and other parts."""
    for kind, (title, plug_ins) in _KINDS.items():
        built_in = {part.usage: part.summary for part in parts(kind).values()}
        print_table(title, [], (built_in | plug_ins).items(), left=2)
    echo("A policy joins a memory, a keeper and pruners, or some of them: -p trajectory+bm25:20")
