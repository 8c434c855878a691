"""Who decides when a person's memory is pruned: a model with our prompt, or their own agent."""

import asyncio
import inspect
import json
import string
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from pydantic_core import PydanticSerializationError, to_jsonable_python

from jc_envs import JcEnvsError, Record, UsageError
from jc_envs.errors import unknown

from ..language.judging import Template, choose_uncut
from ..models import LanguageModel

PLAIN = "as given"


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

    def check_fit(self, texts: Sequence[str]) -> None:
        """Refuse a memory that could be shown only in part."""

    def measure(self, text: str) -> int:
        """The cost of showing a text."""

    def as_decision(self, typed: Any) -> str:
        """A decision that the user wrote, in the form that `decide` gives."""


class ModelJudge:
    """A model that picks one of `choices`."""

    labelings: tuple[str, ...] = (PLAIN, "reversed", "letters", "letters reversed")

    def __init__(
        self,
        model: LanguageModel,
        question: str,
        choices: Sequence[str],
        prompts: str | Path | None,
    ) -> None:
        self._choices = [] if isinstance(choices, str) else [choice.strip() for choice in choices]
        count = len({choice.casefold() for choice in self._choices if choice})
        if not 2 <= count == len(self._choices) <= len(string.ascii_uppercase):
            raise UsageError(
                f"The choices are {choices!r}. Give 2 to 26 different ones, as in --choices yes,no."
            )
        if not question:
            raise UsageError('A model needs the question, as in --question "May I refund it?".')
        self._model, self._question = model, question
        self._template = Template("memory_question", ("records", "question", "choices"), prompts)
        self.exact_tokens = model.exact_tokens

    def decide(self, records: Sequence[Record], labeling: str, *, fresh: bool) -> str | None:
        prompt, meaning = self._prompt([record.text for record in records], labeling)
        model = self._model.uncached() if fresh else self._model
        return meaning.get(choose_uncut(model, prompt, list(meaning)) or "")

    def check_fit(self, texts: Sequence[str]) -> None:
        context = self._model.context_size
        # The start is enough to refuse a huge memory, which would take long to tokenize.
        if self._model.count_tokens(self._prompt(texts, PLAIN)[0][: 20 * context]) >= context:
            raise UsageError(
                f"The {len(texts):,} records do not fit the model's context of {context:,} tokens, "
                "and a cut prompt would mislead the search. Start from fewer with --top-k, or "
                "raise --context-size if the model takes more."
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

    def _prompt(self, texts: Sequence[str], labeling: str) -> tuple[str, dict[str, str]]:
        """The prompt, and the choice that each of its labels stands for."""
        choices = self._choices[::-1] if labeling.endswith("reversed") else self._choices
        lettered = labeling.startswith("letters")
        meaning = dict(zip(string.ascii_uppercase if lettered else choices, choices, strict=False))
        *others, last = meaning
        key = "".join(f"{label}: {choice}\n" for label, choice in meaning.items() if lettered)
        prompt = self._template.fill(
            # Indenting keeps a record of several lines from passing for several records.
            records="\n".join("- " + text.replace("\n", "\n  ") for text in texts) or "(nothing)",
            question=self._question,
            choices=f"{key}Answer {', '.join(others)} or {last}.",
        )
        return prompt, meaning


class AgentJudge:
    """A user's ``decide(records)``, which also gets `question` if it has such a parameter."""

    labelings: tuple[str, ...] = (PLAIN,)
    exact_tokens = False

    def __init__(self, function: Callable[..., Any], question: str) -> None:
        if not callable(function):
            raise UsageError(f"--decide is {function!r:.80}. Name a function, as module:function.")
        asks = inspect.signature(function).parameters.get("question")
        if asks and asks.default is asks.empty and not question:
            raise UsageError("Your function takes a question. Give it with --question.")
        self._function = function
        self._arguments = {"question": question} if asks and question else {}

    def decide(self, records: Sequence[Record], labeling: str, *, fresh: bool) -> str:
        try:
            decision = self._function(tuple(records), **self._arguments)
            if inspect.iscoroutine(decision):
                decision = asyncio.run(decision)
        except JcEnvsError:
            raise
        except Exception as error:
            _, *frames = traceback.extract_tb(error.__traceback__)
            where = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
            raise UsageError(
                f"Your function raised {type(error).__name__}: {error}{where}. It is called as "
                f"decide(records), here with {len(records)} records, each with .id and .text. "
                "It must decide on any subset, also an empty one."
            ) from error
        return _as_text(decision)

    def check_fit(self, texts: Sequence[str]) -> None:
        """The agent builds its own prompt."""

    def measure(self, text: str) -> int:
        return len(text)

    def as_decision(self, typed: Any) -> str:
        return _as_text(typed)


def _as_text(decision: Any) -> str:
    """One spelling for a decision, so that equal tool calls are equal whatever their key order."""
    try:
        data = to_jsonable_python(decision)
    except (PydanticSerializationError, ValueError):
        raise UsageError(
            f"Your function returned {decision!r:.80}, which cannot be compared with another "
            "decision. Return a string or JSON data, such as a tool's name and arguments."
        ) from None
    if isinstance(decision, (set, frozenset)):
        data = sorted(data, key=repr)
    if isinstance(data, str):
        try:
            parsed = json.loads(data)
        except ValueError:
            return data
        if not isinstance(parsed, (dict, list)):
            return data
        data = parsed
    return json.dumps(data, sort_keys=True, ensure_ascii=False)
