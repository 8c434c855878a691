"""Do the mode policies find the best mode? A small env in which it is known.

Each of four kinds of task has another best mode, which wins 90% of the time where the others win
30%. Run it to print the figures: python benchmarks/known_modes.py
"""

import random
import statistics
import tempfile
from pathlib import Path

from jc_envs import Scene, Task, TaskEnv
from jc_envs.agents.memories import MODES, make_memory
from jc_envs.agents.training.mode import train_mode_policy
from jc_envs.usage import count_call
from jc_envs.wrappers import ModeSelection

KINDS = ("fetch and deliver", "wash and dry", "plan and build", "check and repair")
THINGS = ("lamp", "chair", "table", "clock", "shelf", "kettle", "mirror", "basket")
ROOMS = ("kitchen", "garage", "attic", "cellar", "office")
BEST, OTHER = 0.9, 0.3
COSTS = {mode: 0.05 * (mode != "none") for mode in MODES}
BEST_REWARD = BEST - statistics.mean(COSTS.values())


class KnownModes(TaskEnv):
    """The action names the mode of the guidance. Raising `shift` changes every kind's best mode."""

    shift = 0

    def list_tasks(self, split):
        return [
            f"{kind} the {thing} in the {room}"
            for kind in KINDS
            for i, thing in enumerate(THINGS)
            for j, room in enumerate(ROOMS)
            if split == {0: "test", 1: "dev"}.get((i + j) % 5, "train")
        ]

    def chance(self, task, mode):
        kind = KINDS.index(task.partition(" the ")[0])
        return BEST if mode == MODES[(kind + self.shift) % 4] else OTHER

    def start(self, task_id):
        return task_id, Scene("How will you go about it?", MODES)

    def act(self, action):
        won = self.np_random.random() < self.chance(self.task, action)
        return Scene("Done.", success=won, done=True)


class NameTheMode:
    def guide(self, mode, task, successes, failures):
        count_call()
        return mode


def actor(observation, history, seed):
    return next((record.text for record in observation["memory"] if record.text in MODES), "none")


def new_memory(policy="bandit", seed=0, **settings):
    memory = make_memory(f"anti-persistence:{policy}", seed=seed, settings=settings)
    memory.synthesizer = NameTheMode()
    return memory


def play(memory, episodes, seed):
    """Train on tasks, with the memory's own choice of mode, and yield the env after each."""
    env = ModeSelection(KnownModes(), memory, actor, round_size=10)
    chance = random.Random(seed)
    for _ in range(episodes):
        env.reset(seed=chance.getrandbits(32))
        mode = memory.choose_mode(Task(env.unwrapped.task, training=True))
        env.step(MODES.index(mode))
        yield env.unwrapped


def share_of_best(memory, shift=0, split="test"):
    """The expected reward of the frozen policy on held-out tasks, over the best possible."""
    env = KnownModes(split)
    env.shift = shift
    chosen = [(task, memory.choose_mode(Task(task))) for task in env.task_ids]
    return statistics.mean(env.chance(t, mode) - COSTS[mode] for t, mode in chosen) / BEST_REWARD


def after_training(policy, seed, episodes=300, split="test"):
    """`policy` is a mode policy, or ``ppo`` or ``dqn`` to train one first."""
    with tempfile.TemporaryDirectory() as folder:
        if policy in ("ppo", "dqn"):
            options = {"algorithm": policy, "seed": seed, "show_progress": False}
            policy = Path(folder, "mode.zip")
            train_mode_policy(KnownModes(), new_memory(), actor, policy, **options)
        memory = new_memory(policy, seed)
    list(play(memory, episodes, seed))
    return share_of_best(memory, split=split)


def episodes_to_recover(gamma, seed, before=600, limit=1500):
    """The episodes from a change of every best mode until the policy is back at 90%."""
    memory = new_memory(seed=seed, gamma=gamma)
    for done, env in enumerate(play(memory, before + limit, seed), 1 - before):
        env.shift = int(done >= 0)
        if done > 0 and done % 10 == 0 and share_of_best(memory, shift=1) >= 0.9:
            return done
    return limit


if __name__ == "__main__":
    seeds = range(5)
    for name in ("ppo", "dqn", "bandit", "random", *MODES):
        shares = [after_training(name, seed) for seed in seeds]
        print(f"{name}: {statistics.mean(shares):.1%} of the best, worst seed {min(shares):.1%}")
    for gamma in (0.98, 0.99, 0.998, 1.0):
        counts = [episodes_to_recover(gamma, seed) for seed in seeds]
        print(f"γ = {gamma}: {statistics.mean(counts):.0f} episodes, {min(counts)}-{max(counts)}")
