"""How close `--dry-run` comes to the run: python -m benchmarks.forecast_accuracy [ENV ...]

The run's model is a scripted player behind a loopback server, which follows each task's solution
and writes advice of a fixed length. This checks the counting of prompts, and says nothing about
how well a real model plays. Each ratio is the forecast over the run.
"""

import sys
import tempfile
from pathlib import Path

from .bench_reading import support
from .measure import reference

MEMORIES = ("none", "trajectory", "abstraction", "joint", "anti-persistence", "expel", "ace")
POLICIES = {
    "HiddenRule-v0": MEMORIES,
    "ALFWorld-v0": MEMORIES,
    "WebShop-v0": MEMORIES,
    "JointCore-v0": ("full", "top-k", "one-by-one", "jointcore", "gallop"),
    "HotpotQA-v0": ("full", "empty", "bm25:2", "jointcore", "gallop"),
    "LoCoMo-v0": ("empty", "bm25:10", "bm25:10+gallop"),
}
SIZES = {"rounds": 3, "train_tasks": 10, "eval_tasks": 30, "seeds": 1}


def main(env_ids: list[str]) -> None:
    forecast_and_run = support("forecast_check").forecast_and_run
    print("env, policy: likely calls, likely tokens, upper limit of tokens")
    for env_id in env_ids or POLICIES:
        with tempfile.TemporaryDirectory() as folder:
            found = forecast_and_run(env_id, POLICIES[env_id], reference(), Path(folder), **SIZES)
            for item, calls, tokens in found:
                ratios = item.likely.calls / calls, item.likely.tokens / tokens
                shown = ", ".join(f"{ratio:.2f}" for ratio in (*ratios, item.most.tokens / tokens))
                print(f"{env_id}, {item.name}: {shown}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
