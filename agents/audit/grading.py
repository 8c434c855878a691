"""Who compares an answer with a reference: a model, a built-in matcher, or a user's function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs.chat.verdicts import ask_yes_no
from jc_envs.prompts import Template
from jc_envs.registry import parts
from jc_envs.usage import current_meter, metered

from ..models import LanguageModel
from .expectation import Expectation, Grader
from .functions import call, load_function, question_parameter

_TRIES = 2


class NoVerdictError(UsageError):
    """The grading model said neither yes nor no, so nothing is known about the answer."""


def make_grader(given: Any, prompts: str | Path | None) -> Grader | None:
    """The grader for a loaded model, a matcher's name, or a function or its name."""
    if given is None:
        return None
    if isinstance(given, LanguageModel):
        return _model_grader(given, prompts)
    if isinstance(given, str) and given in parts("grader"):
        return lambda answer, reference, _: Expectation.parse(reference, given).met_by(answer)
    return _function_grader(load_function(given, "--grader"))


def _model_grader(model: LanguageModel, prompts: str | Path | None) -> Grader:
    template = Template("answer_judge", ("question", "answers", "answer"), prompts)

    def grade(answer: str, reference: str, question: str) -> bool:
        prompt = template.fill(question=question, answers=reference, answer=answer)
        repetition = current_meter().repetition
        for _ in range(_TRIES):
            with metered("selection", repetition=repetition):
                verdict = ask_yes_no(model, prompt)
            if verdict is not None:
                return verdict
            repetition += " again"
        raise NoVerdictError(
            f"The grader was asked {_TRIES} times about one answer, and said neither yes nor no. "
            "Without its verdict the result would be a guess. Choose another --grader, give a "
            "model that reasons more thinking_tokens, or reword answer_judge.txt with --prompts."
        )

    return grade


def _function_grader(function: Callable[..., Any]) -> Grader:
    asks = question_parameter(function, 2)

    def grade(answer: str, reference: str, question: str) -> bool:
        usage = "grade(answer, reference) or grade(answer, reference, question), all of them text"
        verdict = call(function, usage, answer, reference, **{asks.name: question} if asks else {})
        # Any text would count as true, also "no".
        if verdict not in (True, False):
            raise UsageError(f"Your grader returned {verdict!r:.80}. Return True or False.")
        return bool(verdict)

    return grade
