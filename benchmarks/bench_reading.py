"""A check at full size, with no timing: a perfect player is read rightly, and memory is counted."""

import importlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .measure import SUPPORT, Figure, reference

STEP_LIMITS = {"WebShop-v0": 15, "ScienceWorld-v0": 100}


def support(name: str) -> Any:
    sys.path.append(str(SUPPORT))
    return importlib.import_module(name)


def run() -> Iterator[Figure]:
    scripted, unpack = support("scripted_player"), support("alfworld_games").unpack_reference
    with tempfile.TemporaryDirectory() as folder, scripted.playing() as playing:
        games = {
            grammar: {"data_dir": str(unpack(reference(), Path(folder, grammar), grammar))}
            for grammar in ("move", "put")
        }
        shop = support("webshop_catalog").unpack_reference(reference(), Path(folder, "shop"))
        envs = {"WebShop-v0": {"data_dir": str(shop)}, "ScienceWorld-v0": {}}
        for env_id, arguments in {"ALFWorld-v0": games["move"], **envs}.items():
            sizes = {"demos": 12, "rounds": 1, "train_tasks": 4, "eval_tasks": 6}
            found = scripted.account_for_memory(*playing, env_id, arguments, **sizes)
            yield from (Figure(f"{env_id}, {name}", value, "") for name, value in found.items())
        for (env_id, arguments), tasks in zip(envs.items(), (20, 10), strict=True):
            for shape in scripted.ANY_ENV:
                rows = scripted.play_in_shapes(*playing, env_id, arguments, [shape], tasks)
                solved = sum(
                    playing[0].solver_success(r.task_id, STEP_LIMITS[env_id]) for r in rows
                )
                won = sum(row.success for row in rows)
                yield Figure(f"{env_id}, {shape}", won, f"won of {len(rows)}; the solver {solved}")
        for grammar, arguments in games.items():
            for shape in scripted.SHAPES:
                rows = scripted.play_in_shapes(*playing, "ALFWorld-v0", arguments, [shape], 134)
                won = sum(row.success for row in rows)
                yield Figure(f"ALFWorld-v0, {grammar}, {shape}", won, f"won of {len(rows)}")
