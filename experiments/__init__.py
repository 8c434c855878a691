"""The runner, its store, statistics, reports and studies."""

from typing import TYPE_CHECKING

from jc_envs._util.lazy import lazy_names

if TYPE_CHECKING:
    from .comparison import compare
    from .explaining import Explanation, explain
    from .mode_training import train_mode
    from .report import tabulate_runs
    from .results.statistics import estimate_rate, paired_test
    from .studies.jointcore.model_stage import ModelStage
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Explanation": ".explaining",
            "ModelStage": ".studies.jointcore.model_stage",
            "compare": ".comparison",
            "estimate_rate": ".results.statistics",
            "paired_test": ".results.statistics",
            "explain": ".explaining",
            "tabulate_runs": ".report",
            "train_mode": ".mode_training",
        },
    )

__all__ = [
    "Explanation",
    "ModelStage",
    "compare",
    "estimate_rate",
    "explain",
    "paired_test",
    "tabulate_runs",
    "train_mode",
]
