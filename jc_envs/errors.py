"""Errors that name a cause and a fix. The command line prints them without a traceback."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class JcEnvsError(Exception):
    """Base of every error that this package raises on purpose."""


class UsageError(JcEnvsError, ValueError):
    """An argument, setting or file is wrong, or data is missing. It stops a run."""


class MissingExtraError(UsageError, ImportError):
    """An optional dependency is not installed."""


class ModelUnavailableError(JcEnvsError):
    """The model gave no usable reply. That is no outcome: a run stops, and can be resumed."""


class CallLimitError(ModelUnavailableError):
    """The allowed number of model calls is spent."""


class UnpaidCallError(ModelUnavailableError):
    """A replay, which must cost nothing, made a request that has no stored reply."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error}). "
            f'In the jc-envs checkout, run: pip install ".[{extra}]"'
        ) from error


def unknown(what: str, value: object, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among the known ones, with the nearest match."""
    names = list(known)
    nearest = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return UsageError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")
