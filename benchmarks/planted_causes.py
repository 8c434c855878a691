"""Does `explain` name records that were planted among innocent ones? And does leave-one-out?

One run plays each held-out task four times with the model-free actor: with 20 or more innocent
records alone, and with a wrong record A, a wrong record B, or both among them. Those outcomes
alone say which tasks are cases, and of which kind.

    python benchmarks/planted_causes.py rules|cases
    python benchmarks/planted_causes.py alfworld [DATA_DIR]
"""

import csv
import functools
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import gymnasium as gym

from jc_envs import Record
from jc_envs.agents.memories import make_memory
from jc_envs.agents.model_free import ModelFreeSynthesizer, misleading_abstraction
from jc_envs.experiments import compare, explain

INNOCENT = 20
# Success with nothing, A, B and both planted: the kind, the arm to explain, and its true causes.
KINDS = {
    (1, 0, 1, 0): ("single", "A", [{"A"}]),
    (1, 1, 0, 0): ("single", "B", [{"B"}]),
    (1, 1, 1, 0): ("both needed", "AB", [{"A", "B"}]),
    (1, 0, 0, 0): ("either suffices", "AB", [{"A"}, {"B"}]),
}


class Planted:
    """Shows innocent records, and a wrong one for each name.

    A planted record has a random place and an innocent one's relevance, so nothing gives it away.
    """

    def __init__(self, names):
        self.names = names

    def recall(self, task):
        innocent = self.innocent(task)
        assert len(innocent) >= INNOCENT
        places = {record.id: float(place) for place, record in enumerate(innocent)}
        records = list(innocent)
        for name in self.names:
            chance = random.Random(f"{task.seed} {name}")
            source = innocent["AB".index(name)]
            records.append(Record(name, self.corrupt(source, chance), relevance=source.relevance))
            places[name] = chance.uniform(-1, len(innocent))
        return sorted(records, key=lambda record: places[record.id])


class AmongTrajectories(Planted):
    """The nearest successes, and corrupted copies of the two nearest."""

    def learn(self, episodes):
        self.memory = make_memory("trajectory", settings={"successes": INNOCENT, "failures": 0})
        self.memory.learn(episodes)
        self.episodes = {episode.id: episode for episode in episodes}

    def innocent(self, task):
        return self.memory.recall(task).records

    def corrupt(self, source, chance):
        """A one-step case gets the other outcome, and a longer one a wrong plan."""
        episode = self.episodes[source.id]
        if len(episode.steps) > 1:
            return misleading_abstraction([episode], chance.getrandbits(32))
        story = source.text.rpartition("\nObservation:")[0]
        return story + "\nObservation: That was wrong.\nOutcome: failure (score 0.00)"


class AmongRules(Planted):
    """HiddenRule's induced rules that the oracle finds right, and rules with one fact mistaken."""

    def learn(self, episodes):
        self.env = gym.make("HiddenRule-v0").unwrapped
        groups = (episodes[start : start + 180] for start in range(0, len(episodes), 180))
        texts = [text for group in groups for text in ModelFreeSynthesizer().abstract(group, [])]
        right = filter(self.env.judge, texts)
        self.rules = [Record(f"rule-{number}", text) for number, text in enumerate(right)]

    def innocent(self, task):
        return random.Random(task.seed).sample(self.rules, len(self.rules))

    def corrupt(self, source, chance):
        return self.env.wrong_abstraction(chance.getrandbits(32))


# name: env, memory, demonstrations, held-out tasks
SETS = {
    "rules": ("HiddenRule-v0", AmongRules, 900, 3000),
    "cases": ("HiddenRule-v0", AmongTrajectories, 36, 600),
    "alfworld": ("ALFWorld-v0", AmongTrajectories, 36, 134),
}


def find_cases(run):
    """For each kind, its episodes with their true causes, in the order of the run."""
    outcomes = defaultdict(dict)
    with Path(run, "episodes.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            outcomes[f"{row['seed']}/{row['id']}"][row["policy"]] = int(row["success"])
    cases = {kind: [] for kind, _, _ in KINDS.values()}
    for place, by_arm in outcomes.items():
        if found := KINDS.get(tuple(by_arm[arm] for arm in ("clean", "A", "B", "AB"))):
            kind, arm, causes = found
            cases[kind].append((f"{arm}/{place}", causes))
    return cases


def judge(run, episode, causes):
    found = explain(run, episode, progress=False)
    planted = set().union(*causes)
    # The search begins by removing each record alone, which is all that leave-one-out does.
    left_out = {removal[0] for removal in found.removals if len(removal) == 1}
    return {
        "explain names the planted": planted <= {id for cause in found.causes for id in cause},
        "and exactly the true causes": sorted(map(sorted, found.causes))
        == sorted(map(sorted, causes)),
        "leave-one-out names the planted": planted <= left_out,
        "and nothing else": planted == left_out,
        "replays": found.replays,
    }


def measure(name="rules", data_dir=None, most=30, tasks=None):
    """For each kind, what was found in its first `most` cases."""
    env_id, memory, demos, all_tasks = SETS[name]
    arms = {names or "clean": functools.partial(memory, names) for names in ("", "A", "B", "AB")}
    settings = {"demos": demos, "rounds": 0, "eval_tasks": tasks or all_tasks, "seeds": 1}
    env_args = {"data_dir": data_dir} if data_dir else None
    with tempfile.TemporaryDirectory() as run:
        compare(env_id, arms, out=run, env_args=env_args, progress=False, **settings)
        return {
            kind: [judge(run, *case) for case in cases[:most]]
            for kind, cases in find_cases(run).items()
        }


if __name__ == "__main__":
    results = measure(*sys.argv[1:])
    results["all"] = [case for cases in results.values() for case in cases]
    for kind, cases in results.items():
        print(f"{kind}: {len(cases)} cases")
        for name in cases[0] if cases else ():
            total = sum(case[name] for case in cases)
            print(f"  {name}: {total}" + (" in all" if name == "replays" else f" of {len(cases)}"))
