"""`report.html`: the place where a run is read."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from ..results.conditions import describe
from ..running.store import RunStore
from .episodes import episode_section
from .page import Section, Table, render, write_page
from .results import Blocks, result_sections
from .searches import search_section

FILE_NAME = "report.html"
MOST_ERRORS = 100
MOST_PLACES = 50
MOST_TASKS = 2000


def write_report(store: RunStore, summary: dict[str, Any]) -> Path:
    """Write the run's report into its folder, and return the file."""
    sections = [
        *result_sections(summary),
        search_section(store, summary),
        episode_section(store),
        Section("Errors", _errors(store)),
        Section("Settings", _settings(store)),
    ]
    return write_page(
        store.folder / FILE_NAME,
        summary["about"]["env"],
        sections,
        conditions=describe(summary),
        notes=summary["notes"],
    )


def _errors(store: RunStore) -> Blocks:
    groups = defaultdict(list)
    for label in store.meta("policies"):
        for crash in store.crashes(label):
            groups[crash.message].append(crash)
    if not groups:
        return []
    commonest = dict(sorted(groups.items(), key=lambda group: -len(group[1]))[:MOST_ERRORS])
    blocks: Blocks = [
        "An error is an exception in an env or a plug-in. It counts neither as a failure nor as a "
        "success, and the same command tries it again. Each message has its first traceback.",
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
