"""Who decides on a person's memory, and who grades: a model, or their own function."""

import asyncio
import functools
import inspect
import json
import string
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from pydantic_core import PydanticSerializationError, to_jsonable_python

from jc_envs import JcEnvsError, Record, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.errors import unknown
from jc_envs.prompts import Template

from ..language.judging import choose_uncut, uncut
from ..models import LanguageModel, load_model
from .expectation import Grader
from .memory_file import Entry

PLAIN = "as given"
ANSWER_TOKENS = 128
MODEL_PREFIXES = ("hf:", "openai:")
_starting_loop = threading.Lock()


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

    def check_fit(self, records: Sequence[Record | Entry]) -> None:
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
        if not meaning:
            return uncut(lambda: model.generate(prompt, max_tokens=ANSWER_TOKENS)).strip()
        return meaning.get(choose_uncut(model, prompt, list(meaning)) or "")

    def prompt_tokens(self, records: Sequence[Record | Entry]) -> int:
        # The start is enough to refuse a huge memory, which would take long to tokenize.
        start = self._prompt(records, PLAIN)[0][: 20 * self._model.context_size]
        return self._model.count_tokens(start)

    def fits(self, records: Sequence[Record | Entry]) -> bool:
        reply = 0 if self._choices else ANSWER_TOKENS
        return self.prompt_tokens(records) + reply < self._model.context_size

    def check_fit(self, records: Sequence[Record | Entry]) -> None:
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

    def _prompt(
        self, records: Sequence[Record | Entry], labeling: str
    ) -> tuple[str, dict[str, str]]:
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
        asks = _question_parameter(function, 1)
        if asks and asks.default is asks.empty and not question:
            raise UsageError("Your function takes a question. Give it with --question.")
        self._function = function
        self._arguments = {asks.name: question} if asks and question else {}

    def decide(self, records: Sequence[Record], labeling: str, *, fresh: bool) -> str:
        usage = (
            f"decide(records) or decide(records, question), here with {len(records)} records, "
            "each with .id, .text and .original. It must decide on any subset, also an empty one"
        )
        return _as_text(call(self._function, usage, tuple(records), **self._arguments))

    def fits(self, records: Sequence[Record]) -> bool:
        return True

    def check_fit(self, records: Sequence[Record | Entry]) -> None:
        """The agent builds its own prompt."""

    def measure(self, text: str) -> int:
        return len(text)

    def as_decision(self, typed: Any) -> str:
        return _as_text(typed)


def named_function(given: str | Callable[..., Any], flag: str) -> Callable[..., Any]:
    function = load_object(given.removeprefix("py:")) if isinstance(given, str) else given
    if not callable(function):
        raise UsageError(f"{flag} is {function!r:.80}. Name a function, as module:function.")
    return function


def call(function: Callable[..., Any], usage: str, /, *arguments: Any, **named: Any) -> Any:
    """Call a user's function, plain or async. `usage` says how, for when it fails."""
    try:
        result = function(*arguments, **named)
        return _awaited(result) if inspect.iscoroutine(result) else result
    except JcEnvsError:
        raise
    # An exit with the function's own code could pass for the audit's verdict.
    except (Exception, SystemExit) as error:
        _, *frames = traceback.extract_tb(error.__traceback__)
        where = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
        threads = " If it cannot run in threads, add --workers 1." * ("thread" in str(error))
        raise UsageError(
            f"Your function raised {type(error).__name__}: {error}{where}. "
            f"It is called as {usage}.{threads}"
        ) from error


def _awaited(coroutine: Awaitable[Any]) -> Any:
    """All calls share one loop, since an async client or lock serves only the first that it met."""

    async def guarded() -> Any:
        try:
            return await coroutine
        except SystemExit as error:  # It would end the loop.
            raise RuntimeError(repr(error)) from error

    with _starting_loop:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(guarded(), loop).result()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def is_model(grader: object) -> bool:
    named = isinstance(grader, str) and grader.startswith(MODEL_PREFIXES)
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


def make_grader(
    given: Any,
    model: LanguageModel | None,
    prompts: str | Path | None,
    load: Callable[[Any, str], Callable[..., Any]] = named_function,
) -> Grader | None:
    """The grader that was `given`: `model` if `load_models` found one, or else a function."""
    if model:
        return _model_grader(model, prompts)
    return None if given is None else _function_grader(load(given, "--grader"))


def _model_grader(model: LanguageModel, prompts: str | Path | None) -> Grader:
    template = Template("answer_judge", ("question", "answers", "answer"), prompts)

    def grade(answer: str, reference: str, question: str) -> bool:
        prompt = template.fill(question=question, answers=reference, answer=answer)
        return choose_uncut(model, prompt, ("no", "yes")) == "yes"

    return grade


def _function_grader(function: Callable[..., Any]) -> Grader:
    asks = _question_parameter(function, 2)

    def grade(answer: str, reference: str, question: str) -> bool:
        usage = "grade(answer, reference) or grade(answer, reference, question), all of them text"
        verdict = call(function, usage, answer, reference, **{asks.name: question} if asks else {})
        # Any text would count as true, also "no".
        if verdict not in (True, False):
            raise UsageError(f"Your grader returned {verdict!r:.80}. Return True or False.")
        return bool(verdict)

    return grade


def _question_parameter(function: Callable[..., Any], place: int) -> inspect.Parameter | None:
    """The one called ``question``, or else one at this place that must be given."""
    parameters = inspect.signature(function).parameters
    for each in list(parameters.values())[place : place + 1]:
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD:
            return parameters.get("question", each)
    return parameters.get("question")


def _bullet(record: Record | Entry) -> str:
    label = getattr(record, "label", "")
    # Indenting keeps a record of several lines from passing for several records.
    return "- " + (f"{label}: {record.text}" if label else record.text).replace("\n", "\n  ")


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
