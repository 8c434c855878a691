"""`jc-envs prune`."""

from typing import Annotated

import typer

from . import flags
from . import judge_options as shared
from .judge_options import option

FLAGS = flags.CONFIG + flags.MODEL


def command(
    ctx: typer.Context,
    store: shared.StoreName,
    question: Annotated[str, option("TEXT", "What is to be decided.")] = "",
    choices: Annotated[str, option("A,B", "The answers that the model picks from.")] = "",
    decide: shared.Decide = None,
    expect: Annotated[
        str | None, option("X", "Find the smallest removal that gives the decision X.")
    ] = None,
    match: shared.Match = None,
    grader: shared.Grader = None,
    votes: shared.Votes = 1,
    pin: shared.Pin = None,
    top_k: Annotated[int | None, option("K", "Start from the K most relevant records.")] = None,
    verify: Annotated[
        bool,
        typer.Option(
            "--verify", help="Judge the result under other maskings and labels, or keep everything."
        ),
    ] = False,
    text_field: shared.TextField = None,
    user: shared.User = None,
    relevance: Annotated[
        str | None,
        option(
            "SOURCE",
            "score, order, lexical or sentence-transformers:NAME. "
            "Default: the file's scores, or else lexical.",
        ),
    ] = None,
    method: Annotated[str, option("NAME", "A pruning method.", "--method", "-p")] = "jointcore",
    max_queries: shared.MaxQueries = 256,
    json_file: shared.JsonFile = None,
    prompts: shared.Prompts = None,
) -> None:
    """Which of my memories does this decision rest on? The store is never changed."""
    from jc_envs.agents import prune_memory
    from jc_envs.agents.audit.cases import split_choices
    from jc_envs.agents.audit.protecting import Inputs
    from jc_envs.agents.store import open_store

    from .store_results import check_results, show_result

    model = flags.read_model(ctx)
    opened = open_store(store, text_field, user)
    inputs = Inputs(opened, prompts=prompts, config=flags.given(ctx).get("config"))
    check_results(inputs, json_file)
    report = prune_memory(
        opened,
        question,
        split_choices(choices),
        model=model.spec,
        model_settings=model.settings,
        decide=decide,
        expect=expect,
        pin=pin or (),
        top_k=top_k,
        verify=verify,
        relevance=relevance,
        method=method,
        max_queries=max_queries,
        prompts=prompts,
        match=match,
        grader=grader,
        votes=1 if votes is None else votes,
    )
    show_result(report, inputs, json_file)
