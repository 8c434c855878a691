"""The search that `jc-envs train selector` makes."""

from pathlib import Path

from jc_envs.registry import Part

from ..probe import Method


def _load(path: str) -> Method:
    from ..learned_selector import load_selector

    return load_selector(Path(path).expanduser())


PARTS = (Part("learned", "a search from `jc-envs train selector`", _load, "PATH"),)
