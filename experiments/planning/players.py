"""Choosing the model and the actor of a run."""

from dataclasses import dataclass
from typing import Any

from jc_envs import Actor, Model, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.agents.language.actor import ActorSettings
from jc_envs.agents.language.answer_judge import AnswerJudge
from jc_envs.agents.models import LanguageModel, load_model
from jc_envs.evidence import EvidenceEnv
from jc_envs.registry import make
from jc_envs.task_env import hook

from .config import Config
from .tasks import Env

BUDGET_SHARE = 0.4
"""Of the context, for recalled memory. The rest is for the task, its steps and the reply."""
LARGEST_DEFAULT_BUDGET = 16_000


@dataclass(frozen=True)
class TokenCounter:
    """A text's length by a model's count, without the chat template."""

    model: Model

    def __call__(self, text: str) -> int:
        return self.model.count_tokens(text) - self.model.count_tokens("")


@dataclass(frozen=True)
class Judge:
    """A model's verdict on the answer that an evidence env was just given."""

    ask: AnswerJudge

    def __call__(self, env: EvidenceEnv, answer: str) -> dict[str, float]:
        return self.ask(env.question, answer)


def judge_for(env: Env, config: Config, model: LanguageModel | None) -> Judge | None:
    if not config.judge:
        return None
    if model is None or not isinstance(env.unwrapped, EvidenceEnv):
        raise UsageError("--judge is for questions, such as LoCoMo-v0, and needs a --model.")
    return Judge(AnswerJudge(model, config.actor.prompts))


def default_budget(model: LanguageModel) -> int:
    return min(int(model.context_size * BUDGET_SHARE), LARGEST_DEFAULT_BUDGET)


def open_model(model: str | LanguageModel | None, config: Config) -> LanguageModel | None:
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


def own_actor(actor: str | Actor | None) -> Any:
    found = load_object(actor.removeprefix("py:")) if isinstance(actor, str) else actor
    if found is not None and not callable(found):
        raise UsageError(f"The actor {actor!r} is no function of (observation, history, seed).")
    return found() if isinstance(found, type) else found


def actor_name(actor: Actor | None, model: LanguageModel | None) -> str:
    if actor is not None:
        return f"py:{getattr(actor, '__name__', type(actor).__name__)}"
    return "language model" if model else "model-free"


def built_in_actor(env: Env, model: Model | None, settings: ActorSettings, thoughts: bool) -> Actor:
    supplies = {"env": env, "model": model, "settings": settings, "thoughts": thoughts}
    actor: Actor = make("actor", hook(env, "default_actor"), {}, **supplies)
    return actor
