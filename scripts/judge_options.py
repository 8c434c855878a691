"""What `audit`, `prune` and the model-stage studies share: a judge of subsets of a memory."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs._util.files import write_text
from jc_envs._util.terminal import echo

ModelConfig = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="A TOML file of settings. Only its model table is used.",
        rich_help_panel="Model",
    ),
]
Prompts = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder of prompt files that replace ours.", rich_help_panel="Model"
    ),
]
MaxQueries = Annotated[int, typer.Option(min=0, help="The most subsets that one search may try.")]


def option(metavar: str, summary: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=summary, **more)


MemoryPath = Annotated[
    Path,
    typer.Argument(help="A store's export, a chat log, a table, Markdown, or one record a line."),
]
Decide = Annotated[
    str | None, option("MODULE:FUNCTION", "Your agent, as answer(records, question).")
]
TextField = Annotated[
    str | None, option("NAME", "The field or column with the text, such as value.note.")
]
Match = Annotated[
    str | None, option("FORM", "How an answer meets expect: exact, contains, pattern or json.")
]
Grader = Annotated[
    str | None,
    option("SPEC", "Who compares an answer with expect: hf:NAME, openai:NAME or MODULE:FUNCTION."),
]
Votes = Annotated[
    int, option("N", "How many new answers must confirm a noisy agent's blame. 1 repeats nothing.")
]
JsonFile = Annotated[
    Path | None, option("FILE", "Write the result as JSON too. With -, print it.", "--json")
]


def json_path(json_file: Path | None) -> Path | None:
    return None if json_file in (None, Path("-")) else json_file


def show(result: Any, json_file: Path | None) -> None:
    if json_file == Path("-"):
        print(result.to_json(), end="")
        return
    echo(result)
    if json_file:
        write_text(json_file.expanduser(), result.to_json())
