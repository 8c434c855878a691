"""Whose fault an exception is, and what follows from that.

- An outage, a full disk or a usage error stops the run. It is no outcome.
- A crash of the env or the actor, or a prompt that the model refuses, makes one episode missing.
- An exception in a policy's memory, keeper or pruner makes the episode a failure of that policy.
  Were it missing, a policy could raise its success by crashing on the hard tasks.
"""

import errno
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from jc_envs import JcEnvsError, ModelUnavailableError, Recall, UsageError
from jc_envs._util.keys import without_keys
from jc_envs.model import PromptError

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Failure:
    """What went wrong. `refusal` is the error, if a model could not take one of the prompts."""

    message: str
    details: str
    refusal: PromptError | None = None


OTHER_TASK = Failure("The env gave another task than the one that the memory was asked about.", "")


@dataclass(frozen=True, slots=True, kw_only=True)
class BroughtRecall(Recall):
    """What a job brings to its worker from the memory.

    Attributes:
        task: The text of the task that the memory was asked about.
        failure: What the memory raised, if it did.
    """

    task: str
    failure: Failure | None = None


class _CarriedError(JcEnvsError):
    """Carries a failure out through the wrappers, and through `prune`."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class CrashError(_CarriedError):
    """The env or the actor raised, perhaps while a keeper or a pruner was calling it."""


class PolicyError(_CarriedError):
    """The policy's memory, keeper or pruner raised."""


def contained(work: Callable[..., Result], *arguments: Any) -> Result | Failure:
    """The result, or what went wrong. Outages, full disks and usage errors are raised."""
    try:
        return work(*arguments)
    except PromptError as error:
        return Failure(without_keys(str(error)), "", error)
    except _CarriedError as error:
        return error.failure
    except (UsageError, ModelUnavailableError):
        raise
    except (Exception, SystemExit) as error:
        return failure_of(error)


def failure_of(error: BaseException) -> Failure:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise error
    details = "".join(traceback.format_exception(error))
    return Failure(without_keys(f"{type(error).__name__}: {error}"), without_keys(details))


class Blamed:
    """A function whose exceptions are raised as `blame`. `check` runs before each call."""

    def __init__(
        self, function: Any, blame: type[_CarriedError], check: Callable[[], None] | None = None
    ) -> None:
        self._function, self._blame, self._check = function, blame, check

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__name__":
            raise AttributeError(name)
        return getattr(self._function, name)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if self._check:
            self._check()
        try:
            return self._function(*arguments, **named)
        except JcEnvsError:
            raise
        except (Exception, SystemExit) as error:
            raise self._blame(failure_of(error)) from error
