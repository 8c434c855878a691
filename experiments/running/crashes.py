"""Telling a crash in one episode, which is recorded, from a fault that stops the run."""

import errno
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from jc_envs import JcEnvsError, ModelUnavailableError, UsageError
from jc_envs.model import PromptError

Result = TypeVar("Result")


class PlugInError(JcEnvsError):
    """Carries a plug-in's exception through `prune`, which would report it as a usage error."""


@dataclass(frozen=True, slots=True)
class Failure:
    """What went wrong. `refusal` is the error, if a model could not take one of the prompts."""

    message: str
    details: str
    refusal: PromptError | None = None


def contained(work: Callable[..., Result], *arguments: Any) -> Result | Failure:
    """The result, or what went wrong. Outages, full disks and usage errors are raised."""
    try:
        return work(*arguments)
    except PromptError as error:
        return Failure(str(error), "", error)
    except (UsageError, ModelUnavailableError):
        raise
    except (Exception, SystemExit) as caught:
        cause = caught.__cause__ or caught if isinstance(caught, PlugInError) else caught
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise cause from None
        details = "".join(traceback.format_exception(cause))
        return Failure(f"{type(cause).__name__}: {cause}", details)


class PluggedIn:
    """A function whose own exceptions are crashes. `check` runs before each call."""

    def __init__(self, function: Any, check: Callable[[], None] = lambda: None) -> None:
        self._function, self._check = function, check

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__name__":
            raise AttributeError(name)
        return getattr(self._function, name)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        self._check()
        try:
            return self._function(*arguments, **named)
        except JcEnvsError:
            raise
        except Exception as error:
            raise PlugInError from error
