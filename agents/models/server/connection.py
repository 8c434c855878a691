"""One request to an OpenAI-compatible server: its retries, and what each way of failing means."""

import itertools
import json
import random
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import urllib3

from jc_envs import JcEnvsError, ModelUnavailableError, UsageError
from jc_envs._util.interruption import Interruptible
from jc_envs._util.keys import without_keys

from ..backend import PromptRefusedError, PromptTooLongError
from ..settings import ModelSettings
from .completion import Completion, Embeddings
from .quirks import ASKED_WAIT, ENDED, ERRORS, OF_THIS_PROMPT, Quirk
from .throttle import Throttle
from .transport import Transport

LIMIT_WINDOW = 65
"""Seconds for which a rate limit is waited out, even with the tries used up."""
LONGEST_WAIT = 600
"""The most seconds that one request waits between its tries, in all."""
Shape = TypeVar("Shape")
_jitter = random.Random()  # Not the global one, which a user may have seeded.


class FieldRefusedError(UsageError):
    """The server takes the request only without `quirk.field`."""

    quirk: Quirk


class KeyRefusedError(UsageError):
    """The server does not take the key."""


@dataclass
class _PassingError(Exception):
    """A failure that another try may not meet. `wait` is the seconds that the server asks for."""

    what: str
    fix: str = "Try later, or with fewer workers."
    wait: float | None = None
    limited: bool = False
    overload: bool = False


class ServerConnection:
    def __init__(self, settings: ModelSettings, key_flag: str) -> None:
        self.transport = Transport(settings, key_flag)
        self._settings = settings
        self._throttle = Throttle()

    def complete(
        self, body: dict[str, Any], call: Interruptible, droppable: Collection[str] = ()
    ) -> Completion:
        """A reply that ended well or at its limit, or that only this prompt is to blame for."""

        def read(answer: Any) -> Completion:
            completion = Completion.model_validate(answer)
            reason = completion.reason
            if not (reason in ENDED or completion.cut or OF_THIS_PROMPT.search(reason)):
                raise _PassingError(f"broke off its reply ({reason[:80]!r})", "See its log.")
            if not (reason or completion.choices[0].message):
                raise ValueError
            return completion

        try:
            return self._post("/chat/completions", body, call, read, droppable)
        except _UsedUpError:
            limit = body.get("max_completion_tokens") or body.get("max_tokens")
            usage = {"completion_tokens": limit}
            return read({"choices": [{"finish_reason": "length"}], "usage": usage})

    def embed(self, body: dict[str, Any], call: Interruptible) -> Embeddings:
        def read(answer: Any) -> Embeddings:
            found = Embeddings.model_validate(answer)
            sizes = {len(row.embedding) for row in found.data}
            if len(found.data) != len(body["input"]) or len(sizes) != 1:
                raise ValueError
            return found

        return self._post("/embeddings", body, call, read, ())

    def _post(
        self,
        path: str,
        body: dict[str, Any],
        call: Interruptible,
        read: Callable[[Any], Shape],
        droppable: Collection[str],
    ) -> Shape:
        retries, waited = self._settings.max_retries, 0.0
        for tries in itertools.count(1):
            with self._throttle.place(call) as allowed:
                try:
                    return self._try(path, body, call, read, droppable)
                except _PassingError as error:
                    failure = error
                if failure.overload:
                    self._throttle.halve(allowed)
            back_off = min(0.25 * 2.0 ** min(tries, 9), 8) * _jitter.uniform(0.75, 1)
            wait = back_off if failure.wait is None else failure.wait
            patient = retries and failure.limited and wait >= 1 and waited < LIMIT_WINDOW
            if (tries > retries and not patient) or waited + wait > LONGEST_WAIT:
                break
            call.sleep(wait)
            waited += wait
        asked = f" It asks for a wait of {wait:,.0f} s." if failure.wait and wait >= 1 else ""
        raise ModelUnavailableError(
            f"{self.transport.name} {failure.what}, in {tries} {'tries' if tries > 1 else 'try'}."
            f"{asked} {failure.fix}"
        )

    def _try(
        self,
        path: str,
        body: dict[str, Any],
        call: Interruptible,
        read: Callable[[Any], Shape],
        droppable: Collection[str],
    ) -> Shape:
        transport, timeout = self.transport, self._settings.timeout
        try:
            # A body that trickles in never trips the time-out of a read.
            response = call.wait_for(
                lambda: transport.send(transport.url + path, body, timeout), timeout
            )
        except (TimeoutError, urllib3.exceptions.ReadTimeoutError):
            raise _PassingError(
                f"did not answer within {timeout:g} s",
                "If it is only slow, raise timeout or use fewer workers.",
            ) from None
        except urllib3.exceptions.HTTPError as error:
            raise _PassingError(
                f"could not be reached or broke off ({type(error).__name__})",
                "Check that it is running, and that --base-url is right.",
            ) from None
        status = response.status
        with suppress(ValueError):
            if status < 300:
                answer = json.loads(response.data)
                if not (status := _status_inside(answer)):
                    return read(answer)
        if status < 300:
            raise _PassingError(
                "sent something that is not a reply",
                "If it does so again, check --base-url, which usually ends in /v1.",
            )
        said = without_keys(response.data[:4000].decode(errors="replace"))
        raise self._explain(status, said, response.headers, body["model"], droppable)

    def _explain(
        self,
        status: int,
        said: str,
        headers: Mapping[str, str],
        model: str,
        droppable: Collection[str],
    ) -> Exception:
        fitting = (quirk for quirk in ERRORS if not quirk.field or quirk.field in droppable)
        quirk = next((quirk for quirk in fitting if quirk.matches(status, said)), None)
        what = f"answered {status}: {' '.join(said.split())[:300]!r}"
        quoted = f"{self.transport.name} {what}."
        if quirk is None:
            return UsageError(f"{quoted} {self._fix(status, said.lower(), model)}")
        if quirk.meaning == "passing":
            limited = status in (402, 429)
            return _PassingError(what, wait=_asked_wait(headers, said), limited=limited)
        if quirk.meaning == "overload":
            fix = "Its slots share one context. Use fewer --workers, or give it a larger one."
            return _PassingError(what, fix, limited=True, overload=True)
        if quirk.meaning == "field":
            refusal = FieldRefusedError(quoted)
            refusal.quirk = quirk
            return refusal
        errors: dict[str, JcEnvsError] = {
            # Its words are left out, since some servers quote a part of the key.
            "key": KeyRefusedError(
                f"{self.transport.name} refused access to {model!r} (status {status}). "
                f"{self.transport.key_advice}"
            ),
            "no credit": ModelUnavailableError(f"{quoted} Add credit to the account."),
            "filtered": PromptRefusedError(f"{quoted} Its filter stops this prompt."),
            "too long": PromptTooLongError(
                f"{quoted} Set --context-size to what the server takes. If it is that already, "
                "name the model's tokenizer in the tokenizer setting, for exact counts."
            ),
            "used up": _UsedUpError(quoted),
        }
        return errors[quirk.meaning]

    def _fix(self, status: int, said: str, model: str) -> str:
        field = self._settings.max_tokens_field
        if field in said:
            other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
            return f'If it refuses that field, set max_tokens_field = "{other}".'
        for name in self._settings.extra_body:
            if name.lower() in said:
                return f"Mend {name} in the extra_body setting, or take it out."
        for name in ("temperature", "seed"):
            if name in said:
                return f'If it refuses that field, set omit_fields = ["{name}"].'
        check = f"Check that it serves a model named {model!r}"
        if status in (404, 405):
            return f"{check}, and that --base-url is right: it usually ends in /v1."
        return f"{check}. The omit_fields setting leaves out a field that it refuses."


class _UsedUpError(UsageError):
    """An error in the place of a reply that reached its limit."""


def _status_inside(answer: Any) -> int:
    """The real status of an error that a gateway sent with 200, or 0 if there is none."""
    answer = answer[0] if answer and isinstance(answer, list) else answer
    places = [answer]
    with suppress(LookupError, TypeError):
        places.append(answer["choices"][0])
    for place in places:
        if isinstance(place, dict) and (error := place.get("error")):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            return int(code) if code.isdecimal() and 400 <= int(code) < 600 else 502
    return 0


def _asked_wait(headers: Mapping[str, str], said: str) -> float | None:
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readers:
        with suppress(KeyError, ValueError):
            return max(0.0, read())
    found = ASKED_WAIT.search(said.lower())
    return float(found[1]) / (1000 if found[2] == "ms" else 1) if found else None
