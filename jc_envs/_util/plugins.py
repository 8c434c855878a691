"""Loading a user's own code by name."""

import importlib
import pkgutil
import sys
from pathlib import Path
from typing import Any

from ..errors import UsageError


def load_object(name: str) -> Any:
    """Resolve ``module``, ``module.attr`` or ``module:attr``, also from the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
        importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"Cannot load {name!r} ({type(error).__name__}: {error}). "
            "The module must be installed, on PYTHONPATH, or in the current folder."
        ) from error
