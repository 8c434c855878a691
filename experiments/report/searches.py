"""One task's pruning search, drawn query by query for each method that searched."""

import itertools

from jc_envs.sections import Html, Section

from ..results.model import Summary
from ..running.store import EpisodeRow, RunStore
from .page import render

CANDIDATES = 30
MOST_METHODS = 12
MOST_QUERIES = 64


def search_section(store: RunStore, summary: Summary) -> Section:
    policies = summary.policies
    labels = [label for label, row in policies.items() if row.queries]
    labels.sort(key=lambda label: policies[label].pruner != "jointcore")
    example = next(filter(None, (_example(store, label) for label in labels)), None)
    if example is None:
        return Section("One search", [])

    def make() -> str:
        found = {label: store.transcript(label, example.seed, example.id) for label in labels}
        drawn = [(label, played) for label, played in found.items() if played and played.search]
        return render(
            "searches.jinja", drawn=drawn[:MOST_METHODS], example=example, most_queries=MOST_QUERIES
        )

    explanation = (
        "Each row asks whether the coloured records alone give the full memory's decision. "
        "This is the episode's first search, on a task chosen to be easy to follow."
    )
    return Section("One search", [explanation, Html(make)], page_only=True)


def _example(store: RunStore, label: str) -> EpisodeRow | None:
    """An early episode whose search is short and keeps more than one record, if there is one."""
    rows = (row for row in store.rows(label, "test") if row.figures.get("queries"))
    ranked = []
    for row in list(itertools.islice(rows, CANDIDATES)):
        transcript = store.transcript(label, row.seed, row.id)
        if search := transcript and transcript.search:
            ranked.append(((len(search.queries) > 24, -min(len(search.kept), 2)), row))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
