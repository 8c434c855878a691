"""A new memory against five baselines, all tuned alike on dev, on two envs under two protocols.

jc-envs data download alfworld
python examples/paper_table.py

The actors are model-free. For a language model, add model="openai:NAME" to `compare`.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

from jc_envs import Episode, Record, Task
from jc_envs.agents import similarities, trajectory_text
from jc_envs.experiments import compare, tabulate_runs


class RecentWins:
    """Shows the most similar of the successes, and of equally similar ones the latest."""

    def __init__(self, shown: int = 4) -> None:
        self.shown = shown
        self.wins: list[Episode] = []

    def learn(self, episodes: Sequence[Episode]) -> None:
        self.wins += [episode for episode in episodes if episode.success]

    def recall(self, task: Task) -> list[Record]:
        scores = similarities(task.text, [win.task for win in self.wins])
        best = sorted(zip(scores, range(len(scores)), strict=True), reverse=True)[: self.shown]
        return [Record(self.wins[n].id, trajectory_text(self.wins[n])) for _, n in best]


BASELINES = ("none", "placebo", "trajectory", "anti-persistence", "memrl")
POLICIES = {**{name: name for name in BASELINES}, "ours": RecentWins}
# Every memory tries the same numbers of shown episodes. Tuning only ours would flatter it.
SHOWN = ("memory.successes", "policies.memrl.settings.shown", "policies.ours.settings.shown")
SWEEP = {key: [2, 4, 8] for key in SHOWN}


def main(resume: bool = False, **sizes: Any) -> None:
    """To go on after a stop, pass resume=True. It says that RecentWins has not changed."""
    runs = []
    for env, protocol in product(("HiddenRule-v0", "ALFWorld-v0"), ("frozen", "online")):
        runs.append(f"runs/paper/{env}-{protocol}")
        compare(env, POLICIES, protocol=protocol, sweep=SWEEP, out=runs[-1], resume=resume, **sizes)
    print(tabulate_runs(runs, out="table.tex"))


if __name__ == "__main__":
    main(rounds=2, eval_tasks=60)
