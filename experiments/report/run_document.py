"""One run as a document: the list of sections from which its text and its page are both made."""

import functools
import json
from collections import defaultdict
from typing import Any

from jc_envs.sections import Block, Document, Html, Section, Table

from ..planning.description import RunDescription
from ..results.conditions import describe
from ..results.model import Summary
from ..results.sources import Results, stores_of
from ..results.wording import code
from .episodes import episode_section
from .figure_sections import figure_sections
from .page import render
from .searches import search_section

MOST_ERRORS = 100
MOST_ERRORS_IN_NOTES = 3
MOST_PLACES = 50
MOST_TASKS = 2000


def run_document(results: Results) -> Document:
    summary, [store] = results.summary, stores_of(results.sources)
    order = list(summary.policies)
    sections = [
        *figure_sections(results, order),
        search_section(store, summary),
        episode_section({"": results}, order, store.folder),
        error_section(summary),
        _settings_section(store.description),
    ]
    first_errors = [
        f"Error in {code(crash.policy)}, seed {crash.seed}, {crash.id}: {crash.message:.300}"
        for crash in summary.crashes[:MOST_ERRORS_IN_NOTES]
    ]
    return Document(
        summary.about.env,
        sections,
        introduction=summary.about.task or "",
        verdicts=[summary.verdict.text],
        warnings=summary.warnings,
        conditions=describe(summary),
        notes=[*summary.remarks, *first_errors],
        names=order,
    )


def error_section(summary: Summary) -> Section:
    groups = defaultdict(list)
    for crash in summary.crashes:
        groups[crash.message].append(crash)
    blocks: list[Block] = []
    if groups:
        commonest = dict(sorted(groups.items(), key=lambda group: -len(group[1]))[:MOST_ERRORS])
        listing = functools.partial(render, "errors.jinja", groups=commonest, most=MOST_PLACES)
        blocks += [
            "An episode in which the policy raises an error is a failure. One in which the env or "
            "the actor does, or whose prompt the model cannot take, is missing, and is tried again "
            "when the run goes on. Each message has its first traceback.",
            Html(listing),
        ]
    if len(groups) > MOST_ERRORS:
        blocks.append(f"run.sqlite holds {len(groups) - MOST_ERRORS:,} more messages.")
    return Section("Errors", blocks, page_only=True)


def _settings_section(run: RunDescription) -> Section:
    """What the user typed is left out: it holds paths, and a report is made to be passed on."""
    tasks, used = run.held_out, run.versions
    settings = [[key, _shown(value)] for key, value in run.settings().items()]
    policies = [
        [label, ", ".join(map(str, policy.seeds)), _shown(policy.identity())]
        for label, policy in run.policies.items()
    ]
    versions = [
        [name, ", then ".join(dict.fromkeys(each.get(name, "none") for each in used))]
        for name in dict.fromkeys(name for each in used for name in each)
    ]
    listed = [[f"test-{place}", task] for place, task in enumerate(tasks[:MOST_TASKS])]
    some = f": the first {MOST_TASKS:,} of {len(tasks):,}" if len(tasks) > MOST_TASKS else ""
    blocks = [
        Table(["Setting", "Value"], settings, "The run", 2, folded=True),
        Table(["Policy", "Seeds", "Definition"], policies, "Policies", 3, folded=True),
        Table(["Library", "Version"], versions, "Versions", 2, folded=True),
        Table(["Episode", "Task"], listed, f"Held-out tasks{some}", 2, folded=True),
    ]
    return Section("Settings", blocks, page_only=True)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
