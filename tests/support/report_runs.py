"""Small real runs for the tests of reports."""

import functools
import json

import gymnasium as gym
import lab

from jc_envs import Decision, Origin, Record, Scene
from jc_envs.experiments import compare
from jc_envs.experiments.running.store import open_run

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"

doors = functools.partial(
    compare,
    "Doors-v0",
    actor=lab.reader,
    progress=False,
    demos=3,
    rounds=2,
    train_tasks=4,
    seeds=2,
)


class Lessons(lab.Notes):
    """Notes, and a lesson made from the last episodes, whose text looks like a page's code."""

    def __init__(self):
        super().__init__()
        self.origins = []

    def learn(self, episodes):
        super().learn(episodes)
        for episode in episodes:
            shown = tuple(record.id for record in episode.recalled)
            text = f"Played {episode.task}"
            self.origins.append(Origin(episode.id, "trajectory", text, (), shown, episode.round))
        round, sources = episodes[0].round, tuple(episode.id for episode in episodes)
        self.origins.append(Origin(f"lesson-{round}", "abstraction", MARKUP, sources, (), round))

    def recall(self, task):
        return [Record(self.origins[-1].id, MARKUP), *super().recall(task)]

    def provenance(self):
        return self.origins


def thinker(observation, history, seed):
    return Decision(lab.reader(observation, history, seed), thought=f"I think {MARKUP}")


def guests(folder, policies, **options):
    """A run of up to three steps a task, in which a policy with no memory takes longer."""
    return compare("Corridor-v0", policies, out=folder, **{**doors.keywords, **options})


class Corridor(lab.Doors):
    """A wrong door can be left again, and the guest has more to say each time."""

    def act(self, action):
        scene = super().act(action)
        return scene if scene.success else Scene(f"Not {action}. " * 30, lab.DOORS)


gym.register("Corridor-v0", entry_point=Corridor, max_episode_steps=3)


def knowing(tasks, cost=5):
    """A memory that knows the doors of the first so many tasks. `obedient` wins just those."""

    class Knowing:
        def learn(self, episodes):
            pass

        def recall(self, task):
            number = int(task.text[-3:-1])
            return [Record("door", lab.DOORS[number % 3] if number < tasks else "?", cost)]

    return Knowing


def obedient(observation, history, seed):
    return next((r.text for r in observation["memory"] if r.text in lab.DOORS), "wall")


def stored(folder):
    return json.loads((folder / "summary.json").read_text())


def redescribe(folder, change):
    """Make a run look as if it had been played otherwise. `change` alters its description."""
    with open_run(folder, write=True) as store:
        description = store.description.model_copy(deep=True)
        change(description)
        store.describe(description)
