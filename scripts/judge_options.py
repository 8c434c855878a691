"""The options that `audit`, `lint`, `prune` and the model-stage studies share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str | None, summary: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=summary, **more)


def _agent(metavar: str | None, summary: str, *flags: str) -> Any:
    return option(metavar, summary, *flags, rich_help_panel="Your agent")


def result(summary: str, *flags: str) -> Any:
    return option("FILE", summary, *flags, rich_help_panel="Results")


StoreName = Annotated[
    str,
    typer.Argument(
        metavar="STORE",
        help="A file or a folder of memories, or a live store as py:MODULE.ATTR.",
        show_default=False,
    ),
]
TextField = Annotated[
    str | None, option("NAME", "The field or column with the text, such as value.note.")
]
User = Annotated[str | None, option("ID", "Read only this user's records.")]
Pin = Annotated[list[str] | None, option("ID", "A record that stays in any case. Repeatable.")]
Prompts = Annotated[
    Path | None,
    option("DIR", "A folder of prompt files that replace ours.", rich_help_panel="Model"),
]
MaxQueries = Annotated[int, typer.Option(min=0, help="The most subsets that one search may try.")]

Decide = Annotated[
    str | None, option("MODULE:FUNCTION", "Your agent, as answer(records, question).")
]
Retrieve = Annotated[
    str | None, _agent("MODULE:FUNCTION", "Your retriever, as search(question, records).")
]
TopK = Annotated[
    int | None, _agent("K", "Show the first K of --retrieve, or else the K most similar.")
]
Relevance = Annotated[
    str | None, _agent("SOURCE", "For --top-k alone: lexical, or sentence-transformers:NAME.")
]
Match = Annotated[
    str | None,
    _agent("FORM", "How an answer meets expect: exact, contains, not_contains, pattern or json."),
]
Grader = Annotated[
    str | None,
    _agent("SPEC", "Who compares an answer with expect: hf:NAME, openai:NAME or MODULE:FUNCTION."),
]
Votes = Annotated[
    int | None,
    _agent("N", "How many new answers must confirm a noisy agent's blame. 1 repeats nothing."),
]
Scope = Annotated[
    str | None,
    _agent("FIELD", "A field that keeps owners' records and cases apart, as user_id does."),
]
Shared = Annotated[
    bool, _agent(None, "Show the records of all users to a case that names none.", "--shared")
]
Workers = Annotated[
    int | None,
    _agent("N", "Cases at once. Your functions are called one at a time unless you give this."),
]
Resume = Annotated[
    bool,
    _agent(
        None,
        "Reuse the last run's answers. You vouch that your code, data and services are unchanged.",
        "--resume",
    ),
]
AgentVersion = Annotated[
    str | None,
    _agent("TEXT", "Reuse your functions' answers for as long as you keep this label."),
]

PlanFile = Annotated[Path | None, result("Write the edits as a plan, for jc-envs apply.")]
HtmlFile = Annotated[Path | None, result("Write the result as one offline page.")]
JsonFile = Annotated[Path | None, result("Write the result as JSON. With -, print it.", "--json")]
Accept = Annotated[
    list[str] | None,
    option(
        "CODE",
        "Accept a finding for good, by its code or its record's id. Repeatable.",
        rich_help_panel="Results",
    ),
]
AcceptedFile = Annotated[
    Path | None, result("The list of accepted findings. Default: jc-envs-accepted.json.")
]


def given(**options: Any) -> dict[str, Any]:
    """Those of the options that were given, so that the others keep their defaults in Python."""
    return {
        name: value for name, value in options.items() if value is not None and value is not False
    }
