"""`jc-envs audit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from . import flags
from . import judge_options as options
from .judge_options import option, result

FLAGS = flags.CONFIG + flags.MODEL


def command(
    ctx: typer.Context,
    store: options.StoreName,
    cases: Annotated[
        Path, option("FILE", "JSON Lines, JSON, CSV or YAML, with question and expect.")
    ],
    decide: options.Decide = None,
    retrieve: options.Retrieve = None,
    top_k: options.TopK = None,
    relevance: options.Relevance = None,
    match: options.Match = None,
    grader: options.Grader = None,
    scope: options.Scope = None,
    shared: options.Shared = False,
    votes: options.Votes = 5,
    workers: options.Workers = None,
    resume: options.Resume = False,
    agent_version: options.AgentVersion = None,
    pin: options.Pin = None,
    hold_out: Annotated[
        float, option("SHARE", "Keep this share of the cases out of the search, such as 0.3.")
    ] = 0.0,
    text_field: options.TextField = None,
    user: options.User = None,
    max_queries: options.MaxQueries = 256,
    dry_run: Annotated[
        bool, option(None, "Print the calls, tokens and dollars to expect.", "--dry-run")
    ] = False,
    plan: options.PlanFile = None,
    out: Annotated[Path | None, result("Write a copy without the harmful records.")] = None,
    html: options.HtmlFile = None,
    json_file: options.JsonFile = None,
    baseline: Annotated[
        Path | None, result("An earlier audit's JSON. If the memory is worse, exit with 3.")
    ] = None,
    accept: options.Accept = None,
    accepted: options.AcceptedFile = None,
    prompts: options.Prompts = None,
) -> None:
    """Which of my memories harm my agent, over all its test cases? The store is never changed."""
    from jc_envs._util.terminal import echo
    from jc_envs.agents import audit_memory
    from jc_envs.agents.audit.protecting import Inputs
    from jc_envs.agents.store import open_store

    from .store_results import EXIT_FOUND, PRINTED, check_results, show_result

    model = flags.read_model(ctx)
    opened = open_store(store, text_field, user)
    inputs = Inputs(opened, cases, prompts, baseline, accepted, flags.given(ctx).get("config"))
    check_results(inputs, json_file, {"--out": out, "--plan": plan, "--html": html})
    arguments = options.given(
        decide=decide,
        model=model.spec,
        model_settings=model.settings,
        retrieve=retrieve,
        top_k=top_k,
        relevance=relevance,
        match=match,
        grader=grader,
        scope=scope,
        shared=shared,
        votes=votes,
        workers=workers,
        resume=resume,
        agent_version=agent_version,
        pin=pin,
        hold_out=hold_out,
        max_queries=max_queries,
        plan=plan,
        out=out,
        baseline=baseline,
        accept=accept,
        accepted=accepted,
        prompts=prompts,
    )
    if dry_run:
        # It is only printed, since the file of --json may be a baseline.
        forecast = audit_memory(opened, cases, dry_run=True, **arguments)
        if json_file == PRINTED:
            print(json.dumps({"format": 2, "dry_run": True, **forecast.to_dict()}, indent=1))
        else:
            echo(forecast, end="")
        return
    audit = audit_memory(opened, cases, show_progress=True, **arguments)
    show_result(audit, inputs, json_file, html, is_worse=bool(audit.regressions))
    if audit.regressions:
        raise typer.Exit(EXIT_FOUND)
