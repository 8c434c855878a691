"""Explaining a failed episode of a run, and acting on its causes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from jc_envs import Actor, Origin, Record, UsageError
from jc_envs._util.progress import progress as show_progress
from jc_envs.agents.audit.asking import Asker
from jc_envs.agents.audit.removal import Ids, OutOfBudget
from jc_envs.agents.memories import StoredMemory, is_memory, load_memory
from jc_envs.agents.models import LanguageModel
from jc_envs.errors import CallLimitError
from jc_envs.pruning.selection import Method
from jc_envs.usage import metered

from ..running.kept_memory import memory_file
from ..running.store import EpisodeRow, open_run
from .causes import Causes, find_causes
from .explanation import Explanation, Verdict
from .replay import Replayer, address, find_episode, rebuild

MAX_REPLAYS = 512
_ADVICE = "An actor's chance must come from its seed, and a model's replies from the run's cache."


def explain(
    run: str | Path,
    episode: str | None = None,
    *,
    max_replays: int = MAX_REPLAYS,
    quarantine: str | Path | None = None,
    env_args: Mapping[str, Any] | None = None,
    model: str | LanguageModel | None = None,
    actor: str | Actor | None = None,
    pruner: str | Method | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    cache_dir: str | Path | None = None,
    max_calls: int | None = None,
    max_usd: float | None = None,
    progress: bool = True,
) -> Explanation:
    """Replay a failed episode with records removed, and find those that made it fail.

    The run is never changed.

    Args:
        run: A run's folder.
        episode: ``LABEL/SEED/ID``, or an episode's or task's id that is unique. Otherwise the
            error lists failed episodes.
        max_replays: The most removals to try.
        quarantine: A new file, which gets the run's saved memory with the causes and their
            descendants in quarantine.
        env_args: Arguments of the env that have changed without effect, such as a moved folder.
        model: The run's model, like `actor` and `pruner` needed only where the run was given an
            object in Python. Each must match the run's settings.
        base_url: The model server's address, which no run keeps.
        api_key_env: The environment variable that holds that server's key.
        cache_dir: Where the model's replies are kept. By default, as in the run.
        max_calls: The most calls that may reach the model. They end the search as `max_replays` do.
        max_usd: The same in dollars.
        progress: Whether to show progress on standard error.
    """
    if isinstance(max_replays, bool) or not isinstance(max_replays, int) or max_replays < 0:
        raise UsageError(f"max_replays is {max_replays!r}. Give a whole number, 0 or more.")
    folder = Path(run).expanduser()
    for_model = {
        "base_url": base_url,
        "api_key_env": api_key_env,
        "max_calls": max_calls,
        "max_usd": max_usd,
    }
    overrides = {
        "env": env_args or None,
        "model": for_model | {"cache_dir": cache_dir and str(cache_dir)},
    }
    with open_run(folder) as store:
        row = find_episode(store, episode)
        stored = store.transcript(row.policy, row.seed, row.id)
        assert stored is not None
        found = Explanation(address(row), row.task_id, stored.episode.task, "succeeded")
        if row.success:
            return found
        if row.figures.get("policy_errors"):
            raise UsageError(
                f"{address(row)} failed because its memory or pruner raised an error, so no record "
                "is its cause. The run's report shows the error."
            )
        policy = store.description.policies[row.policy]
        copy = Path(quarantine).expanduser() if quarantine else None
        memory = copy and _saved_memory(folder, row, policy.memory or "none", copy)
        plan = rebuild(store, row.policy, overrides, model, actor, pruner)
        run_id = store.run_id
        origins = store.origins(row.policy, row.seed)
    with (
        metered("acting", run=run_id),
        closing(Replayer(plan, row, stored, policy)) as replayer,
        show_progress("Replays, at most", max_replays, show=progress) as advance,
    ):
        found = _investigate(found, replayer, stored.offered, max_replays, advance)
    notes = list(found.notes)
    if found.removals and plan.model and plan.model.samples:
        notes.append("The model samples, so a removal may have brought success by chance.")
    if plan.about.model_free:
        notes.append("Model-free: an algorithm acts, and each of its decisions counts as one call.")
    found = replace(
        found,
        origins=_ancestry(found.suspects, origins),
        calls=replayer.spent["calls"],
        paid_calls=replayer.spent["paid_calls"],
        tokens=replayer.spent["tokens"],
        notes=tuple(notes),
    )
    return _quarantine(found, memory, copy) if memory and copy else found


def _investigate(
    found: Explanation,
    replayer: Replayer,
    recalled: tuple[Record, ...],
    max_replays: int,
    advance: Callable[..., None],
) -> Explanation:
    asker, limit = Asker(), "--max-replays"

    def succeeds(removed: Ids) -> bool:
        nonlocal limit
        try:
            success = asker.ask("replay", sorted(removed), lambda: replayer.play(removed).success)
        except CallLimitError:
            limit = "--max-calls"
            raise OutOfBudget from None
        advance(note=f"{replayer.spent['calls']:,} calls")
        return success

    def counted(**changes: Any) -> Explanation:
        return replace(found, replays=asker.calls["replay"], checks=asker.calls["check"], **changes)

    if departure := asker.ask("check", "before the search", replayer.departure):
        return counted(verdict="not-repeated", notes=(f"In a replay, {departure}.", _ADVICE))
    own = replayer.own_records
    findings = find_causes([recalled, own], succeeds, max_replays)
    if findings.removals and (departure := _check_again(asker, replayer, findings.removals[0])):
        return counted(verdict="not-repeated", notes=(f"In a replay, {departure}.", _ADVICE))
    records = (*recalled, *own)
    unexplained: Verdict = "no-removal-helps" if findings.smallest else "none-found"

    def in_order(sets: Iterable[Ids]) -> tuple[tuple[str, ...], ...]:
        return tuple(tuple(record.id for record in records if record.id in ids) for ids in sets)

    found = counted(
        verdict="explained" if findings.removals else unexplained,
        records=records,
        env_records=tuple(record.id for record in own),
        removals=in_order(findings.removals),
        smallest=findings.smallest and bool(findings.removals),
        suspects=in_order([findings.suspects])[0],
        causes=in_order(findings.causes),
    )
    return replace(found, notes=tuple(_limits(found, findings, limit)))


def _check_again(asker: Asker, replayer: Replayer, removal: Ids) -> str | None:
    """What did not repeat, in words. A short episode of an erratic actor passes once by luck."""
    with suppress(CallLimitError):
        if departure := asker.ask("check", "after the search", replayer.departure):
            return departure
        if not asker.ask("check", sorted(removal), lambda: replayer.play(removal).success):
            return "a removal that had brought success did not again"
    return None


def _limits(found: Explanation, findings: Causes, limit: str) -> Iterator[str]:
    unknown = ""
    if not findings.smallest:
        unknown = "whether a smaller removal works" if found.removals else "whether a removal works"
    if found.removals and not findings.finished:
        unknown = "every cause"
    if unknown:
        yield f"The budget ended before the search knew {unknown}. Raise {limit} to go on."
    if found.removals and len(findings.candidates) < len(found.records):
        yield "The env's own records were all kept, since removing recalled ones works."
    if set(found.suspects) & set(found.env_records):
        yield (
            "The env's own records state the task's facts. Hiding one may mend a misreading, or "
            "may only turn a wrong decision right by luck."
        )


def _ancestry(ids: Iterable[str], origins: Mapping[str, Origin]) -> dict[str, Origin]:
    found: dict[str, Origin] = {}
    line = list(ids)
    for id in line:
        if id in origins and id not in found:
            found[id] = origins[id]
            line += (*origins[id].sources, *origins[id].shown)
    return found


def _saved_memory(folder: Path, row: EpisodeRow, name: str, copy: Path) -> StoredMemory:
    """Checked before any replay is paid for."""
    if copy.exists():
        raise UsageError(f"{copy} exists. Give --quarantine the name of a new file.")
    if name == "none" or not is_memory(name):
        raise UsageError(
            f"{row.policy!r} has no built-in memory, so there is none to copy. Drop --quarantine."
        )
    path = memory_file(folder, row.policy, row.seed)
    if not path.is_file():
        raise UsageError(f"The run has not saved {path}. Finish the run, or drop --quarantine.")
    return load_memory(path)


def _quarantine(found: Explanation, memory: StoredMemory, copy: Path) -> Explanation:
    known = {origin.id for origin in memory.provenance()} - set(found.env_records)
    blamed = [id for id in found.suspects if any(id in cause for cause in found.causes)]
    held = [id for id in blamed if id in known]
    notes = [
        f"{id} was made for this task or by the env, and is not in the saved memory."
        for id in blamed
        if id not in known
    ]
    if not held:
        notes.append(f"There is nothing to quarantine, so {copy} was not written.")
        return replace(found, notes=(*found.notes, *notes))
    for id in held:
        memory.quarantine(id)
    memory.save(copy)
    notes.append(
        f"Wrote {copy}, with {', '.join(held)} and all descendants in quarantine: "
        f"{len(memory.quarantined):,} of {len(known):,} items."
    )
    return replace(found, quarantined=memory.quarantined, notes=(*found.notes, *notes))
