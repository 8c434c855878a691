"""Holding a plan against the settings of the run that it goes on with."""

import platform
from dataclasses import replace
from importlib import metadata
from typing import Any

from jc_envs import __version__
from jc_envs._util.resuming import refuse_changes

from ..planning.identity import binding, comparable, fingerprint
from ..planning.plan import Plan
from .store import RunStore

_LIBRARIES = ("gymnasium", "numpy", "scipy", "torch", "transformers", "openai")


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
