"""How an agent is put to its test cases, for an audit or for the test of a lint's plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jc_envs import UsageError

from ..models import LanguageModel
from ..retrieval import make_index
from .asking import check_votes
from .functions import Function


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    """The keyword arguments that describe your agent, and how it is asked.

    A function is given as itself or as ``"module:function"``, and may be async.

    Attributes:
        decide: Your agent: ``answer(records, question)`` returns text or JSON data.
        model: A model in its place: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns.
        model_settings: Arguments of `load_model`, such as ``max_usd``, for models given by name.
        retrieve: Your retriever: ``search(question, records)`` returns records or ids, in order.
        top_k: Show only this many: the first of `retrieve`, or else the most similar.
        relevance: For `top_k` alone: ``lexical`` (the default) or ``sentence-transformers:NAME``.
        match: The form of a plain ``expect``, such as ``contains``. By default it is ``exact``, or
            ``reference`` with a grader.
        grader: A model, or ``grade(answer, reference)``, which returns True or False and also gets
            ``question`` if it has such a parameter.
        scope: A field that limits a case to the records with the same value, as ``user_id`` does.
        shared: Whether a case that names no user is meant to see the records of all users.
        pin: The ids of records that are never changed, and that the search never hides.
        votes: How many new answers must confirm a blame, if the agent proves noisy. With 1,
            nothing is repeated.
        hold_out: The share of cases that are judged before and after, and never searched.
        max_calls: Stop with `CallLimitError` after this many calls. Stored answers are free.
        max_queries: The most views that one case's search may try.
        workers: How many cases are asked at once. By default it is 1, or 8 if only a model's
            server is called.
        resume: Reuse the answers of the last run. You vouch that your code, data and remote
            services are as they were then.
        agent_version: A label for your functions, which you change when they or their data do.
            Their answers are reused for as long as it stays the same.
        prompts: A folder whose ``memory_question.txt`` or ``answer_judge.txt`` replaces ours.
        show_progress: Show progress on standard error.
    """

    decide: Function | None = None
    model: str | LanguageModel | None = None
    model_settings: Mapping[str, Any] | None = None
    retrieve: Function | None = None
    top_k: int | None = None
    relevance: str | None = None
    match: str | None = None
    grader: Function | LanguageModel | None = None
    scope: str | None = None
    shared: bool = False
    pin: str | Sequence[str] = ()
    votes: int = 5
    hold_out: float = 0.0
    max_calls: int | None = None
    max_queries: int = 256
    workers: int | None = None
    resume: bool = False
    agent_version: str | None = None
    prompts: str | Path | None = None
    show_progress: bool = False

    def __post_init__(self) -> None:
        check_votes(self.votes)
        counts = {"--top-k": self.top_k, "--workers": self.workers}
        for flag, count in (counts | {"--max-queries": self.max_queries}).items():
            if count is not None and not (isinstance(count, int) and count >= 1):
                raise UsageError(f"{flag} is {count!r}. Give 1 or more.")
        if (self.decide is None) == (self.model is None):
            raise UsageError(
                "Say who answers, with exactly one of --decide module:function and --model."
            )
        if self.relevance and (self.retrieve or not self.top_k):
            raise UsageError("--relevance ranks for --top-k, without --retrieve. Leave it out.")
        make_index(self.relevance or "lexical")
