"""The pruner that `jc-envs train scorer` makes."""

from pathlib import Path

from jc_envs.registry import Part

from . import ReadyPruner


def _load(path: str) -> ReadyPruner:
    from ..distilled import load_scorer

    return ReadyPruner(load_scorer(Path(path).expanduser()).select)


PARTS = (Part("distilled", "a scorer from `jc-envs train scorer`; calls no reader", _load, "PATH"),)
