"""Everything that a comparison will do, checked and fixed before any work."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from jc_envs import Actor, Memory, TaskEnv, UsageError
from jc_envs._util.plugins import load_object
from jc_envs._util.seeding import stable_seed
from jc_envs.agents.language.actor import LanguageModelActor
from jc_envs.agents.model_free import model_free_actor
from jc_envs.agents.models import LanguageModel, load_model
from jc_envs.jointcore import JointCoreEnv

from ..running.playing import Job, Player
from .config import Config
from .identity import fingerprint, portable
from .policies import Policies, Policy, read_policies
from .tasks import Env, EnvMaker, balanced_sample, tasks_by_type

DEFAULT_DEMOS = 12
PRUNERS = (
    "full",
    "random",
    "top-k",
    "leave-one-out",
    "one-by-one",
    "ddmin",
    "jointcore",
    "gallop",
    "cheapest",
    "oracle",
)
MEMORIES = ("none", "trajectory", "abstraction", "joint", "anti-persistence")


@dataclass(frozen=True)
class Plan:
    """A comparison, ready to run.

    Attributes:
        held_out: The evaluation tasks, the same for every policy and seed.
        training: The training tasks by type. Empty if no policy has a memory.
        settings: All that decides the results of every policy, without paths.
        about: What a reader needs in order to judge whether two runs are comparable.
        request: What a replay needs, paths included.
    """

    config: Config
    make_env: EnvMaker
    model: LanguageModel | None
    policies: list[Policy]
    players: dict[str, Player]
    demos: int
    held_out: list[str]
    training: dict[str, list[str]]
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

    def rounds_for(self, memory: Memory | None) -> int:
        """No round is played for a policy that learns nothing from one."""
        return self.config.rounds if memory is not None and getattr(memory, "trains", True) else 0

    def curve_for(self, memory: Memory | None) -> range:
        """The rounds, before the last, after which the held-out tasks are played too."""
        every = self.config.eval_every
        return range(0, self.rounds_for(memory), every) if every else range(0)

    def task_counts(self, memory: Memory | None) -> tuple[int, int]:
        """How many training and held-out tasks one seed of a policy plays."""
        evaluations = len(self.curve_for(memory)) + 1
        return self.rounds_for(memory) * self.config.train_tasks, evaluations * len(self.held_out)

    def demonstration_jobs(self, seed: int) -> list[Job]:
        tasks = balanced_sample(self.training, self.demos, "demonstrations", seed)
        return [_job(f"demo-{place}", "train", task, seed, 0) for place, task in enumerate(tasks)]

    def training_tasks(self, seed: int) -> list[str]:
        count = self.config.rounds * self.config.train_tasks if self.training else 0
        return balanced_sample(self.training, count, "rounds", seed)

    def round_jobs(self, seed: int, round: int, tasks: list[str]) -> list[Job]:
        size = self.config.train_tasks
        return [
            _job(f"r{round}-{place}", "train", task, seed, round)
            for place, task in enumerate(tasks[(round - 1) * size : round * size])
        ]

    def held_out_jobs(self, seed: int, round: int) -> list[Job]:
        """The same episodes after every round, so that a learning curve is paired too."""
        prefix = "" if round == self.config.rounds else f"r{round}-"
        return [
            Job(
                f"{prefix}test-{place}",
                self.config.eval_split,
                task,
                stable_seed("test", task, seed),
                seed,
                round,
            )
            for place, task in enumerate(self.held_out)
        ]


def make_plan(
    env_id: str,
    policies: Policies | None,
    config: Config,
    model: str | LanguageModel | None = None,
    actor: str | Actor | None = None,
) -> Plan:
    if "split" in config.env:
        raise UsageError("A comparison chooses the splits itself. To tune, use --eval-split dev.")
    limit = {"max_episode_steps": config.max_steps} if config.max_steps else {}
    make_env = EnvMaker.find(env_id, {**config.env, **limit})
    loaded = _load(model, config)
    own_actor: Actor | None = _own_actor(actor)
    with closing(make_env(config.eval_split)) as env:
        task_env: Any = env.unwrapped
        has_oracle = isinstance(task_env, JointCoreEnv)
        if not policies and not any(own.spec for own in config.policies.values()):
            policies = PRUNERS if has_oracle else MEMORIES
        chosen = read_policies(policies, config, loaded)
        if not has_oracle and any(policy.pruner == "oracle" for policy in chosen):
            raise UsageError("Only JointCore envs have an oracle. Choose another pruner.")
        players = {p.label: _player(p, env, config, loaded, own_actor) for p in chosen}
        split_ids = frozenset(task_env.task_ids)
        if not split_ids:
            raise UsageError(
                f"The {config.eval_split} split of {env_id} has no tasks. "
                "Choose another --eval-split, or check the env's data and filters."
            )
        count = min(config.eval_tasks, len(split_ids))
        held_out = balanced_sample(tasks_by_type(env), count, "held out")
        data = dict(getattr(task_env, "data_identity", dict)())
        demos = _count_demos(config, task_env)
        env_code = fingerprint(make_env.spec.entry_point)
    remembers = any(policy.new_memory for policy in chosen)
    training = (
        _training_tasks(make_env, split_ids) if remembers and (demos or config.rounds) else {}
    )
    arguments = portable({k: v for k, v in make_env.arguments.items() if k != "max_episode_steps"})
    about = {
        "env": make_env.spec.id,
        "env_args": {key: value for key, value in arguments.items() if value is not None},
        "data": data,
        "model": loaded.identity() if loaded else None,
        "actor": _actor_name(own_actor, loaded),
        "eval_split": config.eval_split,
        "eval_tasks": count,
        "split_tasks": len(split_ids),
        "max_steps": make_env.step_limit,
        "demos": demos,
        **config.model_dump(include={"rounds", "train_tasks", "batch_size", "eval_every"}),
    }
    settings = {
        **about,
        "env_source": env_code,
        "env_defaults": portable(make_env.spec.kwargs),
        "held_out_tasks": fingerprint(held_out),
        "actor_source": own_actor and fingerprint(own_actor),
    }
    if loaded:
        fixed = loaded.settings.model_dump(exclude=set(config.model.FREE_TO_CHANGE))
        settings |= portable({"model_settings": fixed, "actor_settings": config.actor.model_dump()})
    request = _request(env_id, config, model, actor, chosen)
    return Plan(
        config,
        make_env,
        loaded,
        chosen,
        players,
        demos,
        held_out,
        training,
        settings,
        about,
        request,
    )


def _job(episode_id: str, split: str, task: str, seed: int, round: int) -> Job:
    return Job(episode_id, split, task, stable_seed(episode_id, task, seed), seed, round)


def _load(model: str | LanguageModel | None, config: Config) -> LanguageModel | None:
    if isinstance(model, str):
        return load_model(model, **config.model.model_dump(exclude_unset=True))
    if model is None and config.model.base_url:
        raise UsageError("A server's address needs a model. Add --model openai:NAME.")
    if model is not None and not isinstance(model, LanguageModel):
        raise UsageError(
            f"model is {model!r:.80}. Give 'hf:NAME', 'openai:NAME' or what load_model returns. "
            "An agent of your own goes in actor=."
        )
    return model


def _own_actor(actor: str | Actor | None) -> Any:
    found = load_object(actor.removeprefix("py:")) if isinstance(actor, str) else actor
    if found is not None and not callable(found):
        raise UsageError(f"The actor {actor!r} is no function of (observation, history, seed).")
    return found() if isinstance(found, type) else found


def _actor_name(actor: Actor | None, model: LanguageModel | None) -> str:
    if actor is not None:
        return f"py:{getattr(actor, '__name__', type(actor).__name__)}"
    return "language model" if model else "model-free"


def _player(
    policy: Policy, env: Env, config: Config, model: LanguageModel | None, actor: Actor | None
) -> Player:
    if actor is not None:
        return Player(actor, False, policy.pruner, policy.pruning)
    if model is None:
        actor = model_free_actor(env)
    else:
        memory = policy.new_memory(model, config.first_seed) if policy.new_memory else None
        syntax = getattr(env.unwrapped, "action_syntax", TaskEnv.action_syntax)
        thoughts = getattr(memory, "thoughts", None) or None
        actor = LanguageModelActor(model, syntax, config.actor, thoughts)
    return Player(actor, model is not None, policy.pruner, policy.pruning)


def _count_demos(config: Config, task_env: Any) -> int:
    if getattr(type(task_env), "demonstrate", TaskEnv.demonstrate) is not TaskEnv.demonstrate:
        return DEFAULT_DEMOS if config.demos is None else config.demos
    if config.demos:
        raise UsageError(
            f"{type(task_env).__name__} gives no demonstrations. "
            "Use --demos 0, or write its demonstrate(task_id)."
        )
    return 0


def _training_tasks(make_env: EnvMaker, held_out: frozenset[str]) -> dict[str, list[str]]:
    with closing(make_env("train")) as env:
        groups = tasks_by_type(env, without=held_out)
    if not groups:
        raise UsageError(
            f"{make_env.spec.id} has no training task that is not also held out, so a memory has "
            "nothing to learn from. Check its data, and give each split ids of its own."
        )
    return groups


def _request(
    env_id: str, config: Config, model: object, actor: object, policies: list[Policy]
) -> dict[str, Any]:
    # An address can hold a password, and a limit belongs to one call of the command.
    values = config.model_dump(exclude_unset=True, exclude={"model": {"base_url", "max_calls"}})
    text: Mapping[str, Any] = {
        "env_id": env_id,
        "config": values,
        "model": model if isinstance(model, str) else None,
        "actor": actor if isinstance(actor, str) else None,
        "specs": {policy.label: policy.spec for policy in policies},
    }
    return dict(json.loads(json.dumps(text, default=str)))
