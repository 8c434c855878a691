"""Everything that a comparison will do, checked and fixed before any work."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from jc_envs import Actor, Episode, UsageError
from jc_envs.agents.models import LanguageModel
from jc_envs.errors import unknown
from jc_envs.evidence import EvidenceEnv
from jc_envs.jointcore import JointCoreEnv
from jc_envs.registry import envs
from jc_envs.task_env import declares, hook
from jc_envs.wrappers.memory_observation import rough_tokens

from .config import Config
from .identity import fingerprint, named_keys, portable
from .jobs import Player
from .players import (
    TokenCounter,
    actor_name,
    built_in_actor,
    default_budget,
    judge_for,
    open_model,
    own_actor,
)
from .policies import Policies, Policy, read_policies
from .protocols import PROTOCOLS, Learn, Play, Stage
from .samples import Samples, count_demos, hold_out, with_training
from .task_lists import TaskList, read_task_list
from .tasks import Env, EnvMaker
from .trajectories import import_trajectories

PRUNERS = (
    *("full", "random", "top-k", "leave-one-out", "one-by-one", "ddmin"),
    *("jointcore", "gallop", "cheapest", "oracle"),
)
MEMORIES = ("none", "trajectory", "abstraction", "joint", "anti-persistence")
RETRIEVERS = ("empty", "full", "bm25:2", "bm25:5")


@dataclass(frozen=True)
class Plan:
    """A comparison, ready to run.

    Attributes:
        make_training_env: `make_env`, unless memories learn in another env.
        actors: The actor, by whether it thinks before it acts.
        imported: Demonstrations from elsewhere.
        settings: All that decides the results of every policy, without paths.
        about: What a reader needs in order to judge whether two runs are comparable.
        request: What a replay needs, paths included.
    """

    config: Config
    make_env: EnvMaker
    make_training_env: EnvMaker
    model: LanguageModel | None
    policies: list[Policy]
    players: dict[str, Player]
    actors: dict[bool, Actor]
    samples: Samples
    imported: tuple[Episode, ...]
    settings: dict[str, Any]
    about: dict[str, Any]
    request: dict[str, Any]

    @property
    def seeds(self) -> range:
        return range(self.config.first_seed, self.config.first_seed + self.config.seeds)

    @property
    def folder_name(self) -> str:
        """A name that the same command gives again, and any other does not."""
        policies = {policy.label: policy.identity for policy in self.policies}
        text = json.dumps([self.settings, policies, list(self.seeds)], sort_keys=True)
        name = self.make_env.spec.id.replace("/", "-")
        return f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    def schedule(self, policy: Policy, seed: int) -> Iterator[Stage]:
        stages = PROTOCOLS[self.config.protocol](self.samples, self.config, seed, policy.abilities)
        return (stage for stage in stages if policy.new_memory or isinstance(stage, Play))


def make_plan(
    env_id: str,
    policies: Policies | None,
    config: Config,
    model: str | LanguageModel | None = None,
    actor: str | Actor | None = None,
) -> Plan:
    loaded, given = open_model(model, config), own_actor(actor)
    rounds_asked = config.rounds if "rounds" in config.model_fields_set else 0
    make_env, source, listed, config = _envs(env_id, config)
    budget = config.memory_budget
    if budget is None and loaded and given is None:
        budget = default_budget(loaded)

    def actors_in(env: Env) -> dict[bool, Actor]:
        if given is not None:
            return dict.fromkeys((False, True), given)
        return {t: built_in_actor(env, loaded, config.actor, t) for t in (False, True)}

    with closing(make_env(config.eval_split)) as env:
        chosen = _policies(env, policies, config, loaded)
        samples, pool = hold_out(env, config, listed)
        actors, demos = actors_in(env), 0 if config.train_env else count_demos(config, env)
        data, facts = dict(hook(env, "data_identity")()), _facts(env, config, loaded)
        judge = judge_for(env, config, loaded)
    training_actors: dict[bool, Actor] = {}
    if config.train_env:
        with closing(source("train")) as env:
            training_actors, demos = actors_in(env), count_demos(config, env)
    draft = Plan(
        config,
        make_env,
        source,
        loaded,
        chosen,
        {},
        actors,
        replace(samples, demos=demos),
        (),
        {},
        {},
        {},
    )
    if any(_needs_training_tasks(draft, policy) for policy in chosen):
        # Another env's ids may look the same, and name other tasks.
        same_tasks = source.spec.id == make_env.spec.id
        samples = with_training(draft.samples, source, pool if same_tasks else frozenset())
        draft = replace(draft, samples=samples)
    imported = (
        import_trajectories(config.trajectories, make_env, pool) if config.trajectories else None
    )
    counter = TokenCounter(loaded) if loaded else rough_tokens
    players = {}
    for policy in chosen:
        thinks = policy.abilities.thoughts
        players[policy.label] = Player(
            actors[thinks],
            policy.pruner,
            policy.pruning,
            budget,
            counter,
            training_actors.get(thinks),
            judge,
        )
        declared = {
            "thoughts": thinks and bool(loaded),
            "ingests": bool(policy.abilities.ingest and samples.corpora),
            "recalls_every_step": policy.abilities.recalls_every_step,
        }
        policy.identity.update({name: True for name, holds in declared.items() if holds})
    about = {
        "env": make_env.spec.id,
        "env_args": _arguments(make_env),
        "data": data,
        "model": loaded.identity() if loaded else None,
        "actor": actor_name(given, loaded),
        "eval_split": config.eval_split,
        **{key: samples.about[key] for key in ("eval_tasks", "split_tasks")},
        "max_steps": make_env.step_limit,
        "demos": demos,
        **config.model_dump(include={"rounds", "train_tasks", "batch_size", "eval_every"}),
        **_departures(draft, budget),
    }
    if imported:
        about["trajectories"] = imported.digest
    settings = about | _recorded(draft, given)
    request = _request(env_id, config, model, actor, chosen)
    about |= samples.about | facts | _remarks(config, listed)
    remarks = [*about.get("remarks", ()), *_on_saved_memories(draft)]
    if rounds_asked > config.rounds:
        remarks.append(f"The {config.protocol} protocol has no rounds, so none was played.")
    for policy in chosen:
        if known := len(policy.learned_tasks.intersection(samples.held_out)):
            policy.identity["learned_held_out"] = known
    if imported:
        remarks.append(imported.note)
        draft = replace(draft, imported=tuple(imported.episodes))
    about |= {"remarks": remarks} if remarks else {}
    return replace(draft, players=players, settings=settings, about=about, request=request)


def _envs(env_id: str, config: Config) -> tuple[EnvMaker, EnvMaker, TaskList | None, Config]:
    """The env, the env for training, the task list, and the settings that those imply."""
    if config.protocol not in PROTOCOLS:
        raise unknown("protocol", config.protocol, PROTOCOLS)
    if "split" in config.env or "split" in config.train_env_args:
        raise UsageError("A comparison chooses the splits itself. To tune, use --eval-split dev.")
    if config.train_env_args and not config.train_env:
        config = config.model_copy(update={"train_env": env_id})
    if config.train_env and config.protocol != "transfer":
        raise UsageError("Training in another env is a protocol. Add --protocol transfer.")
    if config.protocol != "frozen" and not config.train_env:
        if config.eval_every:
            raise UsageError(f"{config.protocol} has no rounds to evaluate. Drop --eval-every.")
        config = config.model_copy(update={"rounds": 0})
    own = {"max_episode_steps": config.max_steps} if config.max_steps else {}
    make_env, listed = EnvMaker.find(env_id, {**config.env, **own}), None
    if config.task_list:
        listed = read_task_list(config.task_list, make_env.spec.id)
        limit = {"max_episode_steps": listed.step_limit} if listed.step_limit else {}
        make_env = replace(make_env, arguments={**listed.env_args, **limit, **make_env.arguments})
        config = config.model_copy(update={"eval_split": "all"})
    source = make_env
    if config.train_env:
        source = EnvMaker.find(config.train_env, {**config.train_env_args, **own})
    return make_env, source, listed, config


def _policies(
    env: Env, asked: Policies | None, config: Config, model: LanguageModel | None
) -> list[Policy]:
    if not asked and not any(own.spec for own in config.policies.values()):
        asked = MEMORIES
        if config.protocol == "frozen" and isinstance(env.unwrapped, JointCoreEnv | EvidenceEnv):
            asked = PRUNERS if isinstance(env.unwrapped, JointCoreEnv) else RETRIEVERS
    for_memories = model.synthesis if model else None
    chosen = read_policies(asked, config, for_memories)
    if config.protocol == "transfer" and all(p.new_memory or p.pruner for p in chosen):
        baseline = read_policies("none", config.model_copy(update={"policies": {}}), None)
        chosen = [p for p in baseline if all(p.label != q.label for q in chosen)] + chosen
    for policy in chosen:
        stages = policy.pruner if isinstance(policy.pruner, tuple) else (policy.pruner,)
        if "oracle" in stages and not declares(env, "oracle_records"):
            raise UsageError("Only JointCore and evidence envs have an oracle. Choose another.")
        if policy.abilities.ingest and declares(env, "corpus") and config.protocol != "frozen":
            raise UsageError(
                f"{policy.label!r} takes in this env's records once, and is then frozen. "
                "Drop --protocol."
            )
    return chosen


def _needs_training_tasks(plan: Plan, policy: Policy) -> bool:
    first = next(plan.schedule(policy, 0), None)
    learns = plan.samples.demos or (plan.config.rounds and policy.abilities.trains)
    return isinstance(first, Learn) and bool(learns)


def _arguments(make_env: EnvMaker) -> dict[str, Any]:
    given = portable({k: v for k, v in make_env.arguments.items() if k != "max_episode_steps"})
    return {key: value for key, value in given.items() if value is not None}


def _departures(plan: Plan, budget: int | None) -> dict[str, Any]:
    """The settings that are left out where they do not apply, as in runs that predate them."""
    config, model, source = plan.config, plan.model, plan.make_training_env
    found = {
        "memory_budget": budget,
        "train_pool": config.train_pool,
        "protocol": None if config.protocol == "frozen" else config.protocol,
        "group_size": config.group_size if config.protocol in ("replay", "repair") else None,
        "flipped_share": config.flipped_share if config.protocol == "repair" else None,
        "train_env": config.train_env and source.spec.id,
        "train_env_args": config.train_env and _arguments(source),
        "judge": config.judge or None,
        "weights": (model and model.weights) or None,
    }
    if model and model.synthesis is not model:
        found["synthesis_model"] = model.synthesis.identity()
    return {key: value for key, value in found.items() if value is not None}


def _recorded(plan: Plan, actor: Actor | None) -> dict[str, Any]:
    spec, samples = plan.make_env.spec, plan.samples
    found = {
        "env_source": None if spec.id in envs() else fingerprint(spec.entry_point),
        "env_defaults": portable(spec.kwargs),
        "held_out_tasks": fingerprint(samples.held_out),
        "step_limits": fingerprint(samples.step_limits) if samples.step_limits else None,
        "actor_source": actor and fingerprint(actor),
    }
    if plan.model:
        fixed = plan.model.settings.model_dump(exclude=set(plan.config.model.FREE_TO_CHANGE))
        found |= portable(
            {"model_settings": fixed, "actor_settings": plan.config.actor.model_dump()}
        )
    return found


def _facts(env: Env, config: Config, model: LanguageModel | None) -> dict[str, Any]:
    """What a report must know, and a resume may change."""
    facts = {"headline": hook(env, "headline"), "max_missing": config.max_missing}
    if isinstance(env.unwrapped, EvidenceEnv):
        facts["cost_unit"] = "tokens"
    if model:
        text, writing = model.price.text, model.synthesis.price.text
        text += f"; for synthesis, {writing}" * (writing != text)
        facts["price"] = {"source": model.price.source, "text": text}
    return facts


def _remarks(config: Config, listed: TaskList | None) -> dict[str, Any]:
    if not (listed and config.task_list):
        return {}
    remark = (
        f"The tasks, the env's arguments and the step limits follow {listed.source}, unless you "
        "set them. Prompts, scoring and WebShop's price caps are ours."
    )
    name = config.task_list.replace("\\", "/").rpartition("/")[2]
    return {"task_list": name, "remarks": [remark] if listed.source else []}


def _on_saved_memories(plan: Plan) -> Iterator[str]:
    for policy in plan.policies:
        if policy.identity.get("memory", "").startswith("saved:"):
            stages = plan.schedule(policy, plan.seeds[0])
            learns = any(isinstance(stage, Play) and stage.training for stage in stages)
            yield (
                f"{policy.label}: every seed starts from one saved memory, in place of this run's "
                f"demonstrations, and {'goes on learning' if learns else 'learns no more'}. "
                "The interval leaves out the chance in how that memory was built."
            )


def _request(
    env_id: str, config: Config, model: object, actor: object, policies: list[Policy]
) -> dict[str, Any]:
    # An address can hold a password, and a limit belongs to one call of the command.
    private = {"base_url", "synthesis_base_url", "max_calls", "max_usd"}
    values = config.model_dump(exclude_unset=True, exclude={"model": private})
    own = model.settings.model_fields_set if isinstance(model, LanguageModel) else ()
    text = {
        "env_id": env_id,
        "config": values,
        "model": model if isinstance(model, str) else None,
        "actor": actor if isinstance(actor, str) else None,
        "specs": {policy.label: policy.spec for policy in policies},
        "named": sorted({*named_keys(values), *own}),
    }
    return dict(json.loads(json.dumps(text, default=str)))
