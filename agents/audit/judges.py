"""Who decides on a person's memory: a model, or their own function."""

import string
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from jc_envs import Record, UsageError
from jc_envs.chat.structured import generate
from jc_envs.errors import unknown
from jc_envs.prompts import Template
from jc_envs.registry import parts

from ..models import LanguageModel, load_model
from .functions import as_text, call, question_parameter

PLAIN = "as given"
ANSWER_TOKENS = 128
_LONG_ANSWER_TOKENS = 1024


class Judge(Protocol):
    """Gives a decision as text, or None for a reply that holds none.

    Attributes:
        labelings: The ways in which it can offer the choices, the first of them `PLAIN`.
        exact_tokens: Whether `measure` counts tokens, and not characters.
    """

    labelings: tuple[str, ...]
    exact_tokens: bool

    def decide(self, records: Sequence[Record], labeling: str, *, fresh: bool) -> str | None:
        """The decision on these records. With `fresh`, no cache of ours answers."""

    def fits(self, records: Sequence[Record]) -> bool:
        """Whether all of these can be shown at once."""

    def check_fit(self, records: Sequence[Record]) -> None:
        """Refuse a memory that could be shown only in part."""

    def measure(self, text: str) -> int:
        """The cost of showing a text."""

    def as_decision(self, typed: Any) -> str:
        """A decision that the user wrote, in the form that `decide` gives."""


class ModelJudge:
    """A model that picks one of `choices`, or with None answers in its own words."""

    labelings: tuple[str, ...] = (PLAIN, "reversed", "letters", "letters reversed")

    def __init__(
        self,
        model: LanguageModel,
        question: str,
        choices: Sequence[str] | None,
        prompts: str | Path | None,
    ) -> None:
        self._choices = [] if isinstance(choices, str) else [each.strip() for each in choices or ()]
        count = len({choice.casefold() for choice in self._choices if choice})
        if choices is None:
            self.labelings = (PLAIN,)
        elif not 2 <= count == len(self._choices) <= len(string.ascii_uppercase):
            raise UsageError(
                f"The choices are {choices!r}. Give 2 to 26 different ones, as in --choices yes,no."
            )
        if not question:
            raise UsageError('A model needs the question, as in --question "May I refund it?".')
        self._model, self._question = model, question
        self._template = Template("memory_question", ("records", "question", "choices"), prompts)
        self.exact_tokens = model.exact_tokens

    def decide(self, records: Sequence[Record], labeling: str, *, fresh: bool) -> str | None:
        prompt, meaning = self._prompt(records, labeling)
        model = self._model.uncached() if fresh else self._model
        if meaning:
            return meaning.get(model.choose(prompt, list(meaning)) or "")
        answer, is_cut = generate(model, prompt, max_tokens=ANSWER_TOKENS)
        room = (
            min(model.context_size - self.prompt_tokens(records), _LONG_ANSWER_TOKENS)
            if is_cut
            else 0
        )
        # Otherwise a record would be blamed for nothing but making the model wordy.
        if room > ANSWER_TOKENS:
            answer = model.generate(prompt, max_tokens=room)
        return answer.strip()

    def prompt_tokens(self, records: Sequence[Record]) -> int:
        # The start is enough to refuse a huge memory, which would take long to tokenize.
        start = self._prompt(records, PLAIN)[0][: 20 * self._model.context_size]
        return self._model.count_tokens(start)

    def fits(self, records: Sequence[Record]) -> bool:
        reply = 0 if self._choices else ANSWER_TOKENS
        return self.prompt_tokens(records) + reply < self._model.context_size

    def check_fit(self, records: Sequence[Record]) -> None:
        if not self.fits(records):
            context = self._model.context_size
            raise UsageError(
                f"The {len(records):,} records do not fit the model's context of {context:,} "
                "tokens, and a cut prompt would mislead the search. Start from fewer with --top-k, "
                "or raise --context-size if the model takes more."
            )

    def measure(self, text: str) -> int:
        if not self.exact_tokens:
            return len(text)
        return max(self._model.count_tokens(text) - self._model.count_tokens(""), 1)

    def as_decision(self, typed: Any) -> str:
        for choice in self._choices:
            if choice.casefold() == str(typed).strip().casefold():
                return choice
        raise unknown("choice for --expect:", typed, self._choices)

    def _prompt(self, records: Sequence[Record], labeling: str) -> tuple[str, dict[str, str]]:
        """The prompt, and the choice that each of its labels stands for."""
        choices = self._choices[::-1] if labeling.endswith("reversed") else self._choices
        lettered = labeling.startswith("letters")
        meaning = dict(zip(string.ascii_uppercase if lettered else choices, choices, strict=False))
        *others, last = meaning or [""]
        key = "".join(f"{label}: {choice}\n" for label, choice in meaning.items() if lettered)
        prompt = self._template.fill(
            records="\n".join(map(_bullet, records)) or "(nothing)",
            question=self._question,
            choices=f"{key}Answer {', '.join(others)} or {last}." if last else "Answer briefly.",
        )
        return prompt, meaning


class AgentJudge:
    """A user's ``decide(records)``, which also gets the question if it has a parameter for it."""

    labelings: tuple[str, ...] = (PLAIN,)
    exact_tokens = False

    def __init__(self, function: Callable[..., Any], question: str) -> None:
        asks = question_parameter(function, 1)
        if asks and asks.default is asks.empty and not question:
            raise UsageError("Your function takes a question. Give it with --question.")
        self._function = function
        self._arguments = {asks.name: question} if asks and question else {}

    def decide(self, records: Sequence[Record], labeling: str, *, fresh: bool) -> str:
        usage = (
            f"decide(records) or decide(records, question), here with {len(records)} records, "
            "each with .id, .text and .original. It must decide on any subset, also an empty one"
        )
        return as_text(call(self._function, usage, tuple(records), **self._arguments))

    def fits(self, records: Sequence[Record]) -> bool:
        return True

    def check_fit(self, records: Sequence[Record]) -> None:
        """The agent builds its own prompt."""

    def measure(self, text: str) -> int:
        return len(text)

    def as_decision(self, typed: Any) -> str:
        return as_text(typed)


def is_model(grader: object) -> bool:
    named = isinstance(grader, str) and grader.partition(":")[0] in parts("model")
    return named or isinstance(grader, LanguageModel)


def load_models(
    model: str | LanguageModel | None, grader: object, settings: Mapping[str, Any]
) -> tuple[LanguageModel | None, LanguageModel | None]:
    """The deciding model and the grading one. The settings are for those given by name."""
    given: list[Any] = [model, grader if is_model(grader) else None]
    loaded = {name: load_model(name, **settings) for name in set(given) if isinstance(name, str)}
    if settings and not loaded:
        raise UsageError(
            f"The model's settings ({', '.join(settings)}) need a model's name. "
            "Add --model, or leave them out."
        )
    return loaded.get(given[0], given[0]), loaded.get(given[1], given[1])


def _bullet(record: Record) -> str:
    label = getattr(record, "label", "")
    # Indenting keeps a record of several lines from passing for several records.
    return "- " + (f"{label}: {record.text}" if label else record.text).replace("\n", "\n  ")
