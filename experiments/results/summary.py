"""From stored episodes to a run's results."""

from collections.abc import Mapping
from dataclasses import replace

from ..planning.description import About
from ..running.store import RunStore
from .comparisons import QUALITIES, compare_pairs
from .model import FORMAT, Summary, Sweep, SweepPoint
from .notes import write_notes, write_warnings
from .policy_figures import PolicyEpisodes
from .protocols import protocol_figures
from .ranking import shared_means, why_unranked
from .sources import Results, Sources, sources_of, stores_of
from .verdict import judge


def read_results(store: RunStore) -> Results:
    """The results of one run."""
    return summarize(sources_of(store))


def summarize(sources: Sources) -> Results:
    """The results of one run, or of runs that differ only in their policies and seeds."""
    about = _about(sources)
    seeds = sorted({seed for parts in sources.values() for part in parts for seed in part.seeds})
    played = {label: PolicyEpisodes(parts, about, seeds) for label, parts in sources.items()}
    policies = {label: episodes.result() for label, episodes in played.items()}
    for policy in policies.values():
        policy.unranked = why_unranked(policy, about)
    summary = Summary(format=FORMAT, about=about, seeds=seeds, policies=policies, comparisons=[])
    summary.crashes = [
        replace(crash, policy=label) for label in played for crash in played[label].crashes
    ]
    if sweep := _sweep(sources):
        summary.sweep = sweep
    _add_protocol_figures(summary, played)
    _compare(summary, played)
    summary.warnings = write_warnings(summary)
    summary.notes = summary.warnings + write_notes(summary, sources, played)
    summary.verdict = judge(summary)
    return Results(summary, sources)


def _about(sources: Sources) -> About:
    """Merged runs share their conditions, but each may remark on its own policies."""
    abouts = [store.description.about for store in stores_of(sources)]
    remarks = list(dict.fromkeys(remark for about in abouts for remark in about.remarks))
    return abouts[0].model_copy(update={"remarks": remarks}) if remarks else abouts[0]


def _sweep(sources: Sources) -> Sweep | None:
    """A policy that several runs tuned keeps the points of the first."""
    keys: dict[str, None] = {}
    points: list[SweepPoint] = []
    for label, parts in sources.items():
        if tuned := next((part for part in parts if part.store.description.sweep), None):
            sweep = Sweep.model_validate(tuned.store.description.sweep)
            keys |= dict.fromkeys(sweep.keys)
            points += [
                point.model_copy(update={"policy": label})
                for point in sweep.points
                if point.policy == tuned.label
            ]
    return Sweep(keys=list(keys), points=points) if keys else None


def _add_protocol_figures(summary: Summary, played: Mapping[str, PolicyEpisodes]) -> None:
    """Gains are measured against the first sound policy that has no memory, keeper or pruner."""
    if summary.about.protocol == "frozen":
        return
    sound = summary.sound
    plain = (label for label, row in sound.items() if not (row.builds_by_seed or row.pruner))
    baseline = next(plain, None)
    for label, policy in sound.items():
        without_memory = played[baseline].held_out if baseline and baseline != label else []
        figures = protocol_figures(played[label], without_memory)
        summary.policies[label] = policy.model_copy(update=figures)


def _compare(summary: Summary, played: Mapping[str, PolicyEpisodes]) -> None:
    tables = {label: played[label].tables for label in summary.sound}
    summary.comparisons = compare_pairs(summary.sound, tables)
    missing = {label: played[label].missing_table() for label in summary.ranked}
    summary.shared_means = {
        name: shared_means({label: tables[label][name] for label in missing}, missing)
        for name in QUALITIES
    }
    keepers = [label for label, row in summary.ranked.items() if row.evidence_kept is not None]
    kept = {label: tables[label]["evidence_kept"] for label in keepers}
    summary.shared_means["evidence_kept"] = shared_means(kept, missing)
