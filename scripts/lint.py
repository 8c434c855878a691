"""`jc-envs lint`."""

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
    text_field: options.TextField = None,
    user: options.User = None,
    pin: options.Pin = None,
    plan: options.PlanFile = None,
    html: options.HtmlFile = None,
    json_file: options.JsonFile = None,
    baseline: Annotated[
        Path | None, result("An earlier lint's plan or JSON. Exit with 3 only for new findings.")
    ] = None,
    accept: options.Accept = None,
    accepted: options.AcceptedFile = None,
    cases: Annotated[
        Path | None, option("FILE", "Test the plan on these cases, with --decide or --model.")
    ] = None,
    decide: options.Decide = None,
    retrieve: options.Retrieve = None,
    top_k: options.TopK = None,
    relevance: options.Relevance = None,
    match: options.Match = None,
    grader: options.Grader = None,
    scope: options.Scope = None,
    shared: options.Shared = False,
    votes: options.Votes = None,
    workers: options.Workers = None,
    resume: options.Resume = False,
    agent_version: options.AgentVersion = None,
    prompts: options.Prompts = None,
) -> None:
    """What is stale, repeated or unsafe in my memory? It needs no cases, and changes nothing."""
    from jc_envs.agents import lint_memory
    from jc_envs.agents.audit.protecting import Inputs
    from jc_envs.agents.store import open_store

    from .store_results import EXIT_FOUND, check_results, show_result

    model = flags.read_model(ctx)
    opened = open_store(store, text_field, user)
    inputs = Inputs(opened, cases, prompts, baseline, accepted, flags.given(ctx).get("config"))
    # A plan can serve as a baseline, so --plan may name that too.
    inputs.check({"--html": html})
    check_results(inputs.without_baseline(), json_file, {"--plan": plan, "--html": html})
    arguments = options.given(
        model=model.spec,
        model_settings=model.settings,
        pin=pin,
        plan=plan,
        baseline=baseline,
        accept=accept,
        accepted=accepted,
        cases=cases,
        decide=decide,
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
        prompts=prompts,
    )
    lint = lint_memory(opened, show_progress=True, **arguments)
    show_result(lint, inputs, json_file, html, is_worse=lint.fails)
    if lint.fails:
        raise typer.Exit(EXIT_FOUND)
