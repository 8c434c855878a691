"""Choosing who plays: the model, the actor or a user's agent, and the judge."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jc_envs import Actor, Model, UsageError
from jc_envs.agents.bridge import AgentLoop
from jc_envs.agents.language.actor import ActorSettings
from jc_envs.agents.language.answer_judge import AnswerJudge
from jc_envs.agents.models import LanguageModel, load_model
from jc_envs.evidence import EvidenceEnv
from jc_envs.registry import is_plug_in, load_plug_in, make, name_of, parts
from jc_envs.task_env import hook
from jc_envs.wrappers.memory_observation import rough_tokens

from .envs import Env
from .jobs import Player
from .policies import PlannedPolicy
from .spec import RunSpec

_LIMITS = {"max_calls": "--max-calls", "max_usd": "--max-usd"}


@dataclass(frozen=True)
class TokenCounter:
    """A text's length by a model's count, without the chat template."""

    model: Model

    def __call__(self, text: str) -> int:
        return self.model.count_tokens(text) - self.model.count_tokens("")


@dataclass(frozen=True)
class EpisodeJudge:
    """A model's verdict on the answer that an evidence env was just given."""

    ask: AnswerJudge

    def __call__(self, env: EvidenceEnv, answer: str) -> dict[str, float]:
        return self.ask(env.question, answer)


@dataclass(frozen=True)
class Cast:
    """Those who play for every policy.

    Attributes:
        name: What a report calls the actor.
        actors: The actor, by whether it thinks before it acts.
        training_actors: The same for the env in which memories learn, if that is another.
        agent: A user's agent loop, which plays in the actor's place.
        plug_in: The user's actor or agent, if there is one.
        budget: The most tokens of recalled memory.
    """

    name: str
    actors: dict[bool, Actor]
    training_actors: dict[bool, Actor]
    agent: AgentLoop | None
    plug_in: Any
    judge: EpisodeJudge | None
    budget: int | None
    count_tokens: Callable[[str], int]

    def player_for(self, policy: PlannedPolicy) -> Player:
        if self.agent and policy.pruner is not None:
            self.agent.check_pruner(policy.pruner)
        thinks = policy.abilities.thoughts
        return Player(
            actor=self.actors[thinks],
            pruner=policy.pruner,
            pruning=policy.pruning,
            budget=self.budget,
            count_tokens=self.count_tokens,
            training_actor=self.training_actors.get(thinks),
            judge=self.judge,
            keeper=policy.keeper,
        )


def open_model(spec: RunSpec) -> LanguageModel | None:
    model = spec.model_spec
    if isinstance(model, str):
        return load_model(model, **spec.model.given())
    if model is None:
        if spec.model.base_url:
            raise UsageError("A server's address needs a model. Add --model openai:NAME.")
        return None
    if not isinstance(model, LanguageModel):
        raise UsageError(
            f"model is {model!r:.80}. Give 'hf:NAME', 'openai:NAME' or what load_model returns. "
            "An agent of your own goes in agent= or actor=."
        )
    for key in _LIMITS:
        if getattr(spec.model, key) not in (None, getattr(model.settings, key)):
            raise UsageError(
                f"{key} cannot be put on a model that is already loaded. "
                f"Give it to load_model(..., {key}=...)."
            )
    return model


def choose_cast(spec: RunSpec, env: Env, training_env: Env, model: LanguageModel | None) -> Cast:
    built_in = _built_in_name(spec.actor_spec)
    users_actor = None
    if spec.actor_spec is not None and not built_in:
        users_actor = _load_actor(spec, model)
    agent = None if spec.agent is None else _load_agent(spec, model)
    users_player = users_actor or agent

    def actors_in(place: Env) -> dict[bool, Actor]:
        return {
            thinks: users_player or built_in_actor(place, model, spec.actor, thinks, built_in)
            for thinks in (False, True)
        }

    name = "language model" if model else "model-free"
    plug_in = agent.agent if agent else users_actor
    if plug_in:
        name = f"py:{name_of(plug_in)}"
    elif built_in and built_in != hook(env, "default_actor"):
        name += f" {built_in}"
    budget = spec.memory_budget
    if budget is None and model and not users_actor:
        budget = model.default_memory_budget
    return Cast(
        name=name,
        actors=actors_in(env),
        training_actors=actors_in(training_env) if spec.train_env else {},
        agent=agent,
        plug_in=plug_in,
        judge=_judge(spec, env, model),
        budget=budget,
        count_tokens=TokenCounter(model) if model else rough_tokens,
    )


def built_in_actor(
    env: Env, model: Model | None, settings: ActorSettings, thoughts: bool, name: str | None = None
) -> Actor:
    """The actor of this name, or else the one that the env asks for."""
    supplies = {"env": env, "model": model, "settings": settings, "thoughts": thoughts}
    actor: Actor = make("actor", name or hook(env, "default_actor"), **supplies)
    return actor


def _built_in_name(actor: object) -> str | None:
    return actor if isinstance(actor, str) and actor in parts("actor") else None


def _load_actor(spec: RunSpec, model: LanguageModel | None) -> Any:
    """A class is made once, and is given the run's model if it has an argument `model`."""
    source = load_plug_in(spec.actor_spec)
    if not callable(source):
        raise UsageError(
            f"The actor {spec.actor_spec!r} is no function of (observation, history, seed)."
        )
    supplies = {"model": model} if _wants_our_model(source) else {}
    if supplies.get("model") is None:
        _refuse_limits(spec, "your actor does not use the run's model")
    return make("actor", source, **supplies)


def check_limits_can_hold(
    spec: RunSpec, policies: Sequence[PlannedPolicy], model: LanguageModel | None
) -> None:
    """Without a model of the run's, we see no call that a user's memory or pruner makes."""
    for policy in policies:
        if model is None and policy.has_users_code:
            _refuse_limits(spec, f"without a --model we see no call that {policy.label!r} makes")


def _refuse_limits(spec: RunSpec, reason: str) -> None:
    for key, flag in _LIMITS.items():
        if getattr(spec.model, key) is not None:
            raise UsageError(
                f"{flag} cannot be enforced, because {reason}. Drop it, or put the limit on your "
                f"own model with load_model(..., {key}=...). To have a client of your own counted "
                "and limited, use --agent with --model."
            )


def _wants_our_model(actor: Any) -> bool:
    """A default such as ``model="gpt-5"`` shows that the argument means something else."""
    if not inspect.isclass(actor):
        return False
    parameter = inspect.signature(actor).parameters.get("model")
    return parameter is not None and parameter.default in (parameter.empty, None)


def _load_agent(spec: RunSpec, model: LanguageModel | None) -> AgentLoop:
    if spec.actor_spec is not None:
        raise UsageError(
            "Give --agent, which plays whole episodes, or --actor, which takes one step at a "
            "time, but not both."
        )
    if not is_plug_in(spec.agent):
        raise UsageError(f"Write the agent {spec.agent!r} as py:MODULE.FUNCTION.")
    if model is None:
        _refuse_limits(spec, "without a --model your agent's calls do not pass through us")
    agent = make("agent", spec.agent)
    try:
        inspect.signature(agent).bind("attempt")
    except TypeError:
        raise UsageError(
            f"The agent {spec.agent!r} is no function of one argument, the attempt. A function "
            "of (observation, history, seed) goes in --actor."
        ) from None
    return AgentLoop(agent, model)


def _judge(spec: RunSpec, env: Env, model: LanguageModel | None) -> EpisodeJudge | None:
    if not spec.judge:
        return None
    if model is None or not isinstance(env.unwrapped, EvidenceEnv):
        raise UsageError("--judge is for an env of questions, and needs a --model.")
    return EpisodeJudge(AnswerJudge(model, spec.actor.prompts))
