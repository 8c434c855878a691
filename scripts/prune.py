"""`jc-envs prune`."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs import UsageError
from jc_envs._util.files import write_text

from .judge_options import Dtype, MaxQueries, ModelConfig, Prompts, model_settings
from .model_options import BaseUrl, CacheDir, ContextSize, MaxCalls, ModelName, ModelRevision


def _option(metavar: str, summary: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=summary)


def command(
    file: Annotated[Path, typer.Argument(help="JSON Lines, JSON, CSV, or one record a line.")],
    question: Annotated[str, _option("TEXT", "What is to be decided.")] = "",
    choices: Annotated[str, _option("A,B", "The answers that the model picks from.")] = "",
    decide: Annotated[
        str | None, _option("MODULE:FUNCTION", "Your own agent, in the model's place.")
    ] = None,
    expect: Annotated[
        str | None, _option("X", "Find the smallest removal that gives the decision X.")
    ] = None,
    pin: Annotated[
        list[str] | None, _option("ID", "A record that stays in any case. Repeatable.")
    ] = None,
    top_k: Annotated[int | None, _option("K", "Start from the K most relevant records.")] = None,
    verify: Annotated[
        bool,
        typer.Option(
            "--verify", help="Judge the result under other maskings and labels, or keep everything."
        ),
    ] = False,
    text_field: Annotated[
        str | None, _option("NAME", "The field or column with the text, such as value.note.")
    ] = None,
    relevance: Annotated[
        str | None,
        _option(
            "SOURCE",
            "score, order, lexical or sentence-transformers:NAME. "
            "Default: the file's scores, or else lexical.",
        ),
    ] = None,
    method: Annotated[str, _option("NAME", "A pruning method.", "--method", "-p")] = "jointcore",
    max_queries: MaxQueries = 256,
    json_file: Annotated[
        Path | None, _option("FILE", "Write the result as JSON too. With -, print it.", "--json")
    ] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_revision: ModelRevision = None,
    cache_dir: CacheDir = None,
    max_calls: MaxCalls = None,
    context_size: ContextSize = None,
    dtype: Dtype = None,
    config: ModelConfig = None,
    prompts: Prompts = None,
) -> None:
    """Which of my memories does this decision rest on? The file is never changed."""
    from jc_envs.agents.audit.memory_pruning import prune_memory

    file = file.expanduser()
    if json_file and json_file.exists() and file.exists() and json_file.samefile(file):
        raise UsageError(f"--json would overwrite the memory in {file}. Name another file.")
    if json_file and json_file.is_dir():
        raise UsageError(f"{json_file} is a folder. Give --json a file's name.")
    settings = model_settings(
        config,
        base_url=base_url,
        revision=model_revision,
        cache_dir=cache_dir,
        max_calls=max_calls,
        context_size=context_size,
        dtype=dtype,
    )
    report = prune_memory(
        file,
        question,
        next(csv.reader([" ".join(choices.splitlines())], skipinitialspace=True)),
        model=model,
        model_settings=settings,
        decide=decide,
        expect=expect,
        pin=pin or (),
        top_k=top_k,
        verify=verify,
        text_field=text_field,
        relevance=relevance,
        method=method,
        max_queries=max_queries,
        prompts=prompts,
    )
    if json_file == Path("-"):
        print(report.to_json(), end="")
        return
    print(report)
    if json_file:
        write_text(json_file, report.to_json())
