"""Writing down what a plan is: its conditions, its checksums, and what could change unseen."""

import functools
import json
import platform
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import PurePath
from typing import Any

from jc_envs import __version__
from jc_envs._util.keys import MASK, is_a_key
from jc_envs.agents.models import LanguageModel
from jc_envs.registry import parts
from jc_envs.task_digest import digest_of, task_digest
from jc_envs.task_env import declares, hook

from .description import About, RunSetup
from .envs import Env, EnvMaker, Envs
from .identity import fingerprint, portable
from .players import Cast
from .policies import PlannedPolicy
from .protocols import Play, find_protocol, schedule
from .samples import Samples
from .spec import RunSpec
from .trajectories import Imported

_LIBRARIES = ("gymnasium", "numpy", "scipy", "torch", "transformers", "openai")
# An address can hold a password. The others belong to one call of the command, not to the run.
_NOT_STORED = ("policy", "resume", "workers", "executor", "ray_address", "tensorboard")
_NOT_STORED_OF_THE_MODEL = ("base_url", "synthesis_base_url", "max_calls", "max_usd", "trust_cache")


def describe_conditions(
    asked: RunSpec,
    envs: Envs,
    env: Env,
    model: LanguageModel | None,
    cast: Cast,
    samples: Samples,
    policies: list[PlannedPolicy],
    imported: Imported | None,
) -> About:
    spec = samples.spec
    remarks = list(_remarks(asked, envs, samples, policies))
    if imported:
        remarks.append(imported.note)
    where_they_apply = {
        "agent": bool(cast.agent),
        "train_pool": spec.train_pool,
        "judge": spec.judge,
        "capacity": spec.capacity,
        "trajectories": imported and imported.digest,
        "task": hook(env, "summary"),
        "task_list": spec.task_list and spec.task_list.replace("\\", "/").rpartition("/")[2],
        "left_out": samples.left_out,
        "remarks": remarks,
    }
    values: dict[str, Any] = {key: value for key, value in where_they_apply.items() if value}
    if envs.scored.built_in or declares(env, "cost_unit"):
        values["cost_unit"] = hook(env, "cost_unit")
    if cast.budget is not None:
        values["memory_budget"] = cast.budget
    if cast.name == "model-free" and hook(env, "model_free_note"):
        values["actor_note"] = hook(env, "model_free_note")
        values["actor_ranks"] = hook(env, "model_free_ranks")
    return About(
        env=envs.scored.spec.id,
        env_args=_arguments(envs.scored),
        data=dict(hook(env, "data_identity")()),
        actor=cast.name,
        eval_split=spec.eval_split,
        eval_tasks=len(samples.held_out),
        split_tasks=len(samples.pool),
        max_steps=envs.scored.step_limit,
        demos=samples.demos,
        rounds=spec.rounds,
        train_tasks=spec.train_tasks,
        batch_size=spec.batch_size,
        eval_every=spec.eval_every,
        headline=hook(env, "headline"),
        max_missing=spec.max_missing,
        task_mix=samples.task_mix,
        type_shares=samples.type_shares,
        **_about_the_protocol(spec, envs),
        **_about_the_model(model),
        **values,
    )


def describe_setup(
    spec: RunSpec, envs: Envs, model: LanguageModel | None, cast: Cast, samples: Samples
) -> RunSetup:
    registered = envs.scored.spec
    setup = RunSetup(
        held_out_tasks=fingerprint(samples.held_out), env_defaults=portable(registered.kwargs)
    )
    if samples.training:
        setup.training_tasks = fingerprint(samples.training)
    if samples.step_limits:
        setup.step_limits = fingerprint(samples.step_limits)
    if not envs.scored.built_in:
        setup.env_source = fingerprint(registered.entry_point)
    if cast.plug_in:
        setup.actor_source = fingerprint(cast.plug_in)
    if model:
        fixed = model.settings.model_dump(exclude=set(spec.model.FREE_TO_CHANGE))
        setup.model_settings = portable(fixed)
        setup.actor_settings = portable(spec.actor.model_dump())
    return setup


def run_doubt(spec: RunSpec, envs: Envs, model: LanguageModel | None, cast: Cast) -> str | None:
    """What every episode depends on that no checksum covers. Data files have checksums."""
    doubts = []
    for maker in (envs.scored, envs.training):
        if not maker.built_in:
            doubts.append(f"your env {maker.spec.id}")
        doubts += [
            f"your env argument {key}" for key, value in maker.arguments.items() if _is_code(value)
        ]
    if cast.plug_in:
        doubts.append(f"your {'agent' if cast.agent else 'actor'} {cast.name}")
    if model and not model.weights_known:
        doubts.append("a model server whose weights are unknown")
    return " and ".join(dict.fromkeys(doubts)) or None


def with_run_facts(
    policies: list[PlannedPolicy], samples: Samples, env: Env, model: LanguageModel | None
) -> list[PlannedPolicy]:
    """Add to each policy's description what depends on the run's tasks and model."""
    held_out = []
    if any(policy.met_tasks for policy in policies):
        held_out = _held_out_digests(samples, env)
    described = []
    for policy in policies:
        description = policy.description.changed(
            thoughts=policy.abilities.thoughts and model is not None,
            ingests=bool(policy.abilities.ingest and samples.corpora),
            learned_held_out=sum(not policy.met_tasks.isdisjoint(task) for task in held_out),
        )
        described.append(replace(policy, description=description))
    return described


def storable_values(spec: RunSpec) -> dict[str, Any]:
    """What the user gave, as JSON values and with nothing private."""
    values = {key: value for key, value in spec.given().items() if key not in _NOT_STORED}
    for key in ("model_spec", "actor_spec", "agent"):
        if not isinstance(values.get(key), str):
            values.pop(key, None)
    for key in _NOT_STORED_OF_THE_MODEL:
        values.get("model", {}).pop(key, None)
    return dict(_masked(json.loads(json.dumps(values, default=str))))


def _masked(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _masked(entry, key) for key, entry in value.items()}
    return MASK if is_a_key(name, value) else value


def named_keys(values: Mapping[str, Any]) -> set[str]:
    """Every key at any depth."""
    inner = (named_keys(value) for value in values.values() if isinstance(value, Mapping))
    return set(values).union(*inner)


@functools.cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "jc-envs": __version__}
    for name in _LIBRARIES:
        for installed in metadata.distributions(name=name):
            versions[name] = installed.version
    return versions


def _held_out_digests(samples: Samples, env: Env) -> list[set[str]]:
    """For each held-out task, the digests by which a file may know it."""
    spec = samples.spec
    digests: dict[str, set[str]] = {task_id: set() for task_id in samples.held_out}
    # An env may word a task differently for each seed.
    for seed in range(spec.first_seed, spec.first_seed + spec.seeds):
        for job in samples.held_out_jobs(seed, round=0):
            text = env.reset(seed=job.reset_seed, options={"task_id": job.task_id})[0]["task"]
            # An older memory file has each task's text and id, but not its answer.
            known_as = digest_of(env, job.task_id, text), task_digest(text, job.task_id)
            digests[job.task_id].update(known_as)
    return list(digests.values())


def _about_the_protocol(spec: RunSpec, envs: Envs) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if spec.protocol != RunSpec.model_fields["protocol"].default:
        values["protocol"] = spec.protocol
    for key in find_protocol(spec.protocol).reads:
        if key != "train_env":
            values[key] = getattr(spec, key)
    if spec.train_env:
        values["train_env"] = envs.training.spec.id
        values["train_env_args"] = _arguments(envs.training)
    return values


def _about_the_model(model: LanguageModel | None) -> dict[str, Any]:
    if model is None:
        return {"model": None}
    values: dict[str, Any] = {"model": model.identity()}
    if model.weights:
        values["weights"] = model.weights
    if model.synthesis is not model:
        values["synthesis_model"] = model.synthesis.identity()
    price = model.price.text
    if model.synthesis.price.text != price:
        price += f"; for synthesis, {model.synthesis.price.text}"
    values["price"] = {"source": model.price.source, "text": price}
    return values


def _remarks(
    asked: RunSpec, envs: Envs, samples: Samples, policies: list[PlannedPolicy]
) -> Iterator[str]:
    spec = samples.spec
    if envs.task_list and envs.task_list.source:
        yield (
            f"The tasks, the env's arguments and the step limits follow {envs.task_list.source}, "
            "unless you set them. The prompts and the env's implementation are ours."
        )
    if envs.scored.built_in and not spec.judge:
        yield from filter(None, [parts("env")[envs.scored.spec.id].caveat])
    for policy in policies:
        if (policy.description.memory or "").startswith("saved:"):
            stages = schedule(samples, spec, spec.first_seed, policy.abilities)
            learns = any(isinstance(stage, Play) and stage.training for stage in stages)
            yield (
                f"{policy.label}: every seed starts from one saved memory, in place of this run's "
                f"demonstrations, and {'goes on learning' if learns else 'learns no more'}. "
                "The interval leaves out the chance in how that memory was built."
            )
    if "rounds" in asked.model_fields_set and asked.rounds > spec.rounds:
        yield f"The {spec.protocol} protocol has no rounds, so none was played."


def _arguments(maker: EnvMaker) -> dict[str, Any]:
    return {
        key: value
        for key, value in portable(maker.arguments).items()
        if key != "max_episode_steps" and value is not None
    }


def _is_code(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_is_code, value.values()))
    if isinstance(value, (list, tuple)):
        return any(map(_is_code, value))
    return not isinstance(value, (str, int, float, PurePath, type(None)))
