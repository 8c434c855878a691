"""Whether a stored run may go on: its settings must be the same, and so must its behaviour."""

import itertools
import platform
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from jc_envs import Memory, UsageError, __version__
from jc_envs._util.resuming import refuse_changes
from jc_envs._util.terminal import echo
from jc_envs.errors import UnpaidCallError
from jc_envs.pruning import METHODS
from jc_envs.usage import metered
from jc_envs.wrappers.memory_observation import first_task, recall, within_budget

from ..planning.config import PruningSettings
from ..planning.identity import binding, comparable, fingerprint
from ..planning.jobs import Job, Player
from ..planning.plan import Plan
from .crashes import Failure, contained
from .playing import Table
from .replaying import course, departure, recall_course, stored_job, stored_player
from .store import Row, RunStore
from .transcript import Transcript
from .worker import Worker

LEAST_CHECKS = 3
"""Replays of each memory's training episodes, and as many of its others, however slow they are."""
SECONDS_OF_CHECKS = {"built-in": 0.03, "plug-in": 1.0}
"""While they are quick, further ones are made for so long."""
REPEATS_OF_A_DIFFERENCE = 8
_LIBRARIES = ("gymnasium", "numpy", "scipy", "torch", "transformers", "openai")


def shown_as_stored(plan: Plan, store: RunStore) -> bool:
    """Whether an earlier release finished all that the plan asks for."""
    releases = {own.get("jc-envs") for own in store.meta("versions") or ()}
    asked = itertools.product(plan.players, plan.seeds)
    return __version__ not in releases and all(store.is_finished(*own) for own in asked)


def with_stored_budget(plan: Plan, store: RunStore) -> Plan:
    """A default budget stays what it was, whatever context size a server states today."""
    stored, request = store.meta("settings"), store.meta("request")
    if not stored or "memory_budget" in (*plan.request["named"], *request["named"]):
        return plan
    kept = {"memory_budget": stored.get("memory_budget")}
    players = {label: replace(p, budget=kept["memory_budget"]) for label, p in plan.players.items()}
    if kept["memory_budget"] == plan.settings.get("memory_budget"):
        return plan
    return replace(plan, players=players, settings=plan.settings | kept, about=plan.about | kept)


def refuse_other_settings(plan: Plan, store: RunStore) -> None:
    if not (stored := store.meta("settings")):
        return
    current = _settings(plan)
    named = {*store.meta("request")["named"], *plan.request["named"]}
    old, new = (binding(own, named) for own in comparable(stored, current))
    policies = store.meta("policies")
    for policy in plan.policies:
        if policy.label in policies:
            old[f"policy {policy.label}"] = binding(policies[policy.label], named)
            new[f"policy {policy.label}"] = binding(policy.identity, named)
    refuse_changes(old, new, store.folder)


def register(plan: Plan, store: RunStore) -> None:
    """Add the plan's policies and seeds to the run."""
    asked = {policy.label: policy.identity for policy in plan.policies}
    others = {k: v for k, v in (store.meta("policies") or {}).items() if k not in asked}
    seeds, samples = store.meta("seeds") or {}, plan.samples
    tasks = store.meta("tasks") or {"held_out": samples.held_out, "training": {}}
    for seed in plan.seeds if samples.training else ():
        demos = [job.task_id for job in samples.demonstration_jobs(seed)]
        tasks["training"][str(seed)] = {"demos": demos, "rounds": samples.training_tasks(seed)}
    versions = store.meta("versions") or []
    request = store.meta("request") or {"specs": {}, "named": []}
    store.upgrade()
    store.set_meta(
        {
            "settings": (store.meta("settings") or {}) | _settings(plan),
            "about": (store.meta("about") or {}) | plan.about,
            "policies": others | asked,
            "seeds": seeds | {k: sorted({*seeds.get(k, ()), *plan.seeds}) for k in asked},
            "tasks": tasks,
            "request": plan.request
            | {
                "specs": request["specs"] | plan.request["specs"],
                "named": sorted({*request["named"], *plan.request["named"]}),
            },
            "versions": versions if (now := _versions()) in versions else [*versions, now],
        }
    )


def _settings(plan: Plan) -> dict[str, Any]:
    training = plan.samples.training
    return plan.settings | ({"training_tasks": fingerprint(training)} if training else {})


def _versions() -> dict[str, str]:
    found = {d.name.lower(): d.version for n in _LIBRARIES for d in metadata.distributions(name=n)}
    return {"python": platform.python_version(), "jc-envs": __version__, **found}


class Checker:
    """Holds stored episodes against what happens now. It pays for no call and writes nothing."""

    def __init__(self, plan: Plan, store: RunStore, worker: Worker) -> None:
        self._plan, self._store, self._worker = plan, store, worker
        self._done: Counter[object] = Counter()
        self._seconds: dict[object, float] = {}
        self._erratic = False
        code = [plan.settings["env_source"], plan.settings["actor_source"]]
        code += ["py:" in str(policy.identity) for policy in plan.policies]
        self._allowance = SECONDS_OF_CHECKS["plug-in" if any(code) else "built-in"]

    def check(self, row: Row, job: Job, memory: Memory | None, every_step: bool) -> None:
        """Check an episode that the schedule has come to, unless enough like it have been."""
        player = self._plan.players[row.policy].in_split(job.split)
        kind = row.policy, row.seed, job.training
        if memory is not None and not every_step:
            # The first of each batch always is, since a memory can differ from any round on.
            batch = row.policy, row.seed, row.batch
            self._within_allowance(
                (*kind, "recall"), batch, lambda: self._recall(row, job, player, memory)
            )
        live = memory if every_step else None
        self._within_allowance(
            (*kind, "replay"), None, lambda: self._replay(row, job, player, live)
        )

    def check_other_policies(self) -> None:
        """The env and the actor must also be those of stored policies that are not asked for."""
        for label, identity in (self._store.meta("policies") or {}).items():
            if label not in self._plan.players and identity.get("pruner", "full") in METHODS:
                for row in itertools.islice(self._store.rows(label), LEAST_CHECKS):
                    self._replay_unasked(row, identity)

    def refuse(self, where: str, difference: str) -> NoReturn:
        raise _changed(self._store.folder, where, difference)

    def offline(self, where: str, work: Callable[..., Any], *arguments: Any) -> Any:
        """Repeat what once worked. A crash or a new prompt is a difference."""
        try:
            result = contained(work, *arguments)
        except UnpaidCallError:
            self.refuse(where, "the model gets a prompt that it did not get then")
        if isinstance(result, Failure):
            self.refuse(where, f"it now fails with {result.message}")
        return result

    def _within_allowance(self, kind: object, batch: object, check: Callable[[], None]) -> None:
        owed = self._done[kind] < LEAST_CHECKS or (batch and not self._done[batch])
        if owed or self._seconds[kind] < self._allowance:
            started = time.process_time(), time.monotonic()
            check()
            self._done.update([kind, batch])
            waited = (time.monotonic() - started[1]) / 4  # A busy machine is not to check less.
            spent = max(time.process_time() - started[0], waited)
            self._seconds[kind] = self._seconds.get(kind, 0.0) + spent

    def _stored(self, row: Row) -> Transcript:
        stored = self._store.transcript(row.policy, row.seed, row.id)
        assert stored is not None
        return stored

    def _recall(self, row: Row, job: Job, player: Player, memory: Memory) -> None:
        stored = self._stored(row)
        seen: Any = {
            "task": stored.episode.task,
            "observation": stored.episode.steps[0].observation,
        }
        info = {"task_id": row.task_id, "task_type": row.task_type}
        task = first_task(seen, info, job.reset_seed, job.training, job.failures, player.budget)
        replies = dict(stored.replies or {})
        with metered("synthesis", repetition=job.repetition, replies=replies, offline=True):
            found = self.offline(_place(row), recall, memory, task)
        env = self._worker.env(job.split)
        offered = tuple(within_budget(env, found.records, player.budget, player.count_tokens))
        then = [("the mode", row.mode), *recall_course(stored.offered)]
        if difference := departure(then, [("the mode", found.mode), *recall_course(offered)]):
            self.refuse(_place(row), difference)

    def _replay_unasked(self, row: Row, identity: dict[str, Any]) -> None:
        stored, pruning = self._stored(row), PruningSettings.parse(identity.get("pruning", {}))
        player = next(iter(self._plan.players.values()))
        player = replace(player, pruner=identity.get("pruner"), pruning=pruning)
        job = stored_job(self._plan, row, stored, identity)
        if not identity.get("recalls_every_step"):
            player = stored_player(self._plan, player, identity, stored).in_split(job.split)
            self._replay(row, job, player, None)

    def _replay(self, row: Row, job: Job, player: Player, memory: Memory | None) -> None:
        if self._erratic:
            return
        stored = self._stored(row)
        recalled = stored_job(self._plan, row, stored, {}).recalled
        job = replace(job, recalled=recalled, replies=dict(stored.replies or {}))
        table = Table(self._worker.env(job.split), player, memory=memory)

        def again() -> list[tuple[str, object]]:
            played = self.offline(_place(row), lambda: table.play(job, offline=True))
            return course(Transcript.of(played, job), played.figures)

        now = again()
        if not (difference := departure(course(stored, row.figures), now)):
            return
        if memory is not None or all(again() == now for _ in range(REPEATS_OF_A_DIFFERENCE)):
            self.refuse(_place(row), difference)
        self._erratic = True
        echo(
            "The actor, pruner or env does not repeat itself, so replays cannot show whether it "
            "has changed. If it has, stop and choose another --out.",
            err=True,
        )


def _place(row: Row) -> str:
    return f"episode {row.policy}/{row.seed}/{row.id}"


def _changed(folder: Path, where: str, difference: str) -> UsageError:
    return UsageError(
        f"{folder} cannot go on, since what played it now behaves differently: in {where}, "
        f"{difference}. Nothing was added to it. Go back to the earlier release, code and data, "
        "or start anew with another --out. A memory's chance must come from its seed and the "
        "task's."
    )
