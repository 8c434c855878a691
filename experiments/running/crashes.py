"""Telling a crash in one episode, which is recorded, from a fault that stops the run."""

import errno
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from jc_envs import JcEnvsError, ModelUnavailableError, UsageError

Result = TypeVar("Result")


class PlugInError(JcEnvsError):
    """Carries a plug-in's exception through `prune`, which would report it as a usage error."""


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    details: str


def contained(work: Callable[..., Result], *arguments: Any) -> Result | Failure:
    """The result, or what went wrong. Outages, full disks and usage errors are raised."""
    try:
        return work(*arguments)
    except (UsageError, ModelUnavailableError):
        raise
    except Exception as caught:
        error = caught.__cause__ or caught if isinstance(caught, PlugInError) else caught
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise error from None
        details = "".join(traceback.format_exception(error))
        return Failure(f"{type(error).__name__}: {error}", details)


def plugged_in(function: Callable[..., Result]) -> Callable[..., Result]:
    """Mark the function's own exceptions as crashes."""

    def call(*arguments: Any) -> Result:
        try:
            return function(*arguments)
        except JcEnvsError:
            raise
        except Exception as error:
            raise PlugInError from error

    call.__name__ = getattr(function, "__name__", type(function).__name__)
    return call
