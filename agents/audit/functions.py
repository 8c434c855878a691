"""Calling a user's own functions: their agent, their retriever and their grader."""

import asyncio
import functools
import inspect
import json
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from jc_envs import JcEnvsError, UsageError
from jc_envs._util.keys import without_keys
from jc_envs.registry import load_plug_in

from ..store import mask

Function = str | Callable[..., Any]
"""A function, or its name as ``module:function``."""

PAUSES = (0.0, 1.0, 4.0)
"""The seconds before each further try of a function that has raised an error."""
_MISTAKES = (TypeError, AttributeError, NameError, LookupError, AssertionError, SystemExit)
"""Errors that are seldom a passing fault of a server, and so get no try after a pause."""
_starting_loop = threading.Lock()


def load_function(given: Any, flag: str) -> Callable[..., Any]:
    function = load_plug_in(given)
    if not callable(function):
        raise UsageError(f"{flag} is {function!r:.80}. Name a function, as module:function.")
    return function  # type: ignore[no-any-return]


def call(function: Callable[..., Any], usage: str, /, *arguments: Any, **named: Any) -> Any:
    """Call a plain or async function, and again if it fails. `usage` says how it is called."""
    pauses = iter(PAUSES)
    while True:
        try:
            result = function(*arguments, **named)
            if inspect.iscoroutine(result):
                return _awaited(result)
            # A generator does its work, and may fail, only while it is read.
            return list(result) if isinstance(result, Iterator) else result
        except JcEnvsError:
            raise
        # An exit with the function's own code could pass for the audit's verdict.
        except (Exception, SystemExit) as error:
            pause = next(pauses, None)
            if pause is None or (pause and isinstance(error, _MISTAKES)):
                raise _failure(error, usage) from error
            time.sleep(pause)


def question_parameter(function: Callable[..., Any], place: int) -> inspect.Parameter | None:
    """The one called ``question``, or else one at this place that must be given."""
    parameters = inspect.signature(function).parameters
    for each in list(parameters.values())[place : place + 1]:
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD:
            return parameters.get("question", each)
    return parameters.get("question")


def as_text(decision: Any) -> str:
    """One spelling for a decision, so that equal tool calls are equal whatever their key order."""
    try:
        data = to_jsonable_python(decision)
    except (PydanticSerializationError, ValueError):
        raise UsageError(
            f"Your function returned {mask(repr(decision)):.80}, which cannot be compared with "
            "another decision. Return a string or JSON data, such as a tool's name and arguments."
        ) from None
    if isinstance(decision, (set, frozenset)):
        data = sorted(data, key=repr)
    if isinstance(data, str):
        try:
            parsed = json.loads(data)
        except (ValueError, RecursionError):
            return data
        if not isinstance(parsed, (dict, list)):
            return data
        data = parsed
    return json.dumps(data, sort_keys=True, ensure_ascii=False)


def _failure(error: BaseException, usage: str) -> UsageError:
    _, *frames = traceback.extract_tb(error.__traceback__)
    message = f"Your function raised {type(error).__name__}: {mask(without_keys(str(error)))}"
    if frames:
        message += f" ({frames[0].filename}, line {frames[0].lineno})"
    message += f", also when it was tried again. It is called as {usage}."
    if "thread" in str(error):
        message += " If it cannot run in threads, leave out --workers."
    return UsageError(message)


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
