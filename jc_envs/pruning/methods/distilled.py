"""The pruner that `jc-envs train scorer` makes."""

from pathlib import Path

from jc_envs.registry import Part

from . import Search


def _load(path: str) -> Search:
    from ..distilled import load_scorer

    return Search(load_scorer(Path(path).expanduser()).select)


PARTS = (Part("distilled", "a scorer from `jc-envs train scorer`; calls no reader", _load, "PATH"),)
