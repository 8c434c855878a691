"""`jc-envs audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import flags
from . import judge_options as shared
from .judge_options import option

FLAGS = flags.CONFIG + flags.MODEL

EXIT_WORSE = 3


def _result(summary: str) -> Any:
    return option("FILE", summary, rich_help_panel="Results")


def command(
    ctx: typer.Context,
    file: shared.MemoryPath,
    cases: Annotated[
        Path, option("FILE", "JSON Lines, JSON, CSV or YAML, with question and expect.")
    ],
    decide: shared.Decide = None,
    retrieve: Annotated[
        str | None, option("MODULE:FUNCTION", "Your retriever, as search(question, records).")
    ] = None,
    top_k: Annotated[
        int | None, option("K", "Show the first K of --retrieve, or else the K most similar.")
    ] = None,
    relevance: Annotated[
        str | None, option("SOURCE", "For --top-k alone: lexical, or sentence-transformers:NAME.")
    ] = None,
    match: shared.Match = None,
    grader: shared.Grader = None,
    votes: shared.Votes = 5,
    hold_out: Annotated[
        float, option("SHARE", "Keep this share of the cases out of the search, such as 0.3.")
    ] = 0.0,
    text_field: shared.TextField = None,
    max_queries: shared.MaxQueries = 256,
    workers: Annotated[int | None, option("N", "Cases at once. Default: 8.")] = None,
    agent_version: Annotated[
        str | None,
        option("TEXT", "Keep your functions' answers between audits. Change it when they change."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the calls, tokens and dollars to expect.")
    ] = False,
    out: Annotated[Path | None, _result("Write the memory less its harmful records.")] = None,
    html: Annotated[Path | None, _result("Write the result as one offline page.")] = None,
    baseline: Annotated[
        Path | None, _result(f"An earlier audit's JSON. If worse, exit with {EXIT_WORSE}.")
    ] = None,
    json_file: shared.JsonFile = None,
    prompts: shared.Prompts = None,
) -> None:
    """Which of my memories harm my agent, over all its test cases? The file is never changed."""
    from jc_envs.agents.audit.memory_audit import audit_memory, check_outputs

    model = flags.read_model(ctx)
    inputs = {"memory": file, "cases": cases, "settings": flags.given(ctx).get("config")}
    # --json may name the baseline, which is read first.
    check_outputs({"--out": out, "--html": html}, inputs | {"baseline": baseline})
    check_outputs({"--out": out, "--html": html, "--json": shared.json_path(json_file)}, inputs)
    options: dict[str, Any] = {
        "decide": decide,
        "model": model.spec,
        "model_settings": model.settings,
        "retrieve": retrieve,
        "top_k": top_k,
        "relevance": relevance,
        "match": match,
        "grader": grader,
        "votes": votes,
        "hold_out": hold_out,
        "out": out,
        "baseline": baseline,
        "text_field": text_field,
        "max_queries": max_queries,
        "workers": workers,
        "agent_version": agent_version,
        "prompts": prompts,
    }
    if dry_run:
        # An estimate must not replace an audit that serves as a baseline.
        only_printed = None if shared.json_path(json_file) else json_file
        shared.show(audit_memory(file, cases, dry_run=True, **options), only_printed)
        return
    audit = audit_memory(file, cases, show_progress=True, **options)
    shared.show(audit, json_file)
    if html:
        from jc_envs.experiments.report.audit_page import write_audit_page

        write_audit_page(html.expanduser(), audit, file.name)
    if audit.regressions:
        raise typer.Exit(EXIT_WORSE)
