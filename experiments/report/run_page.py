"""`report.html`: the place where a run is read."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jc_envs._util.files import write_text

from ..results.conditions import describe
from ..results.model import Summary
from ..results.summary import summarize
from ..running.store import RunStore
from .episodes import episode_section
from .page import Section, Table, page_text, render
from .results import Blocks, result_sections
from .searches import search_section

FILE_NAME = "report.html"
MOST_ERRORS = 100
MOST_PLACES = 50
MOST_TASKS = 2000


def write_report(store: RunStore, summary: Summary | Mapping[str, Any]) -> Path:
    """Write the run's report into its folder, and return the file.

    The content of a ``summary.json`` lacks some of what the page shows, and is worked out anew.
    """
    summary = summary if isinstance(summary, Summary) else summarize([store])
    order = list(summary.policies)
    sections = [
        *result_sections(summary, order),
        search_section(store, summary),
        episode_section({"": (summary, [store])}, order),
        Section("Errors", error_blocks(summary)),
        Section("Settings", _settings(store)),
    ]
    opening = describe(summary), summary.remarks, [summary.verdict.text], summary.warnings
    write_text(store.folder / FILE_NAME, page_text(summary.about.env, sections, *opening, order))
    return store.folder / FILE_NAME


def error_blocks(summary: Summary) -> Blocks:
    groups = defaultdict(list)
    for crash in summary.crashes:
        groups[crash.message].append(crash)
    if not groups:
        return []
    commonest = dict(sorted(groups.items(), key=lambda group: -len(group[1]))[:MOST_ERRORS])
    blocks: Blocks = [
        "An error is an exception in an env or a plug-in, or a task that the model cannot take. It "
        "counts neither as a failure nor as a success, and the same command tries it again. Each "
        "message has its first traceback.",
        render("errors.jinja", groups=commonest, most_places=MOST_PLACES),
    ]
    if len(groups) > MOST_ERRORS:
        blocks.append(f"run.sqlite holds {len(groups) - MOST_ERRORS:,} more messages.")
    return blocks


def _settings(store: RunStore) -> Blocks:
    """The request is left out: it holds paths, and a report is made to be passed on."""
    seeds, tasks = store.meta("seeds"), store.meta("tasks")["held_out"]
    settings = [[key, _shown(value)] for key, value in store.meta("settings").items()]
    policies = [
        [label, ", ".join(map(str, seeds[label])), _shown(identity)]
        for label, identity in store.meta("policies").items()
    ]
    used = store.meta("versions")
    versions = [
        [name, ", then ".join(dict.fromkeys(own.get(name, "none") for own in used))]
        for name in dict.fromkeys(name for own in used for name in own)
    ]
    listed = [[f"test-{place}", task] for place, task in enumerate(tasks[:MOST_TASKS])]
    some = f": the first {MOST_TASKS:,} of {len(tasks):,}" * (len(tasks) > MOST_TASKS)
    return [
        Table(["Setting", "Value"], settings, "The run", 2, folded=True),
        Table(["Policy", "Seeds", "Definition"], policies, "Policies", 3, folded=True),
        Table(["Library", "Version"], versions, "Versions", 2, folded=True),
        Table(["Episode", "Task"], listed, f"Held-out tasks{some}", 2, folded=True),
    ]


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
