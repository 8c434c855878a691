"""The search that `jc-envs train selector` makes."""

from pathlib import Path

from ..probe import Method
from . import Pruner


def _load(path: str) -> Method:
    from ..learned_selector import load_selector

    return load_selector(Path(path).expanduser())


PRUNERS = (Pruner("learned", "a search from `jc-envs train selector`", _load, "PATH"),)
