"""An env of your own. Things are always kept in the same place, so experience pays.

jc-envs compare examples.my_env:MyEnv-v0 -p none -p trajectory
"""

import gymnasium as gym

from jc_envs import Scene, TaskEnv

PLACES = {"kettle": "pantry", "ladder": "shed", "atlas": "study", "candle": "cellar"}
OWNERS = {"train": ["baker", "nurse", "pilot"], "dev": ["judge"], "test": ["tailor", "farmer"]}
ACTIONS = [f"search the {place}" for place in sorted(PLACES.values())]


class MyEnv(TaskEnv):
    """Fetch a thing, with time to search one place only."""

    def list_tasks(self, split: str) -> list[str]:
        return [f"{thing}/{owner}" for thing in PLACES for owner in OWNERS[split]]

    def start(self, task_id: str) -> tuple[str, Scene]:
        self.thing, owner = task_id.split("/")
        return f"Fetch the {self.thing} for the {owner}.", Scene("You are in the hall.", ACTIONS)

    def act(self, action: str) -> Scene:
        if action not in ACTIONS:
            return Scene("Nothing happens.", ACTIONS, valid=False)
        found = action == f"search the {PLACES[self.thing]}"
        return Scene("You find it." if found else "It is not there.", success=found, done=True)

    def demonstrate(self, task_id: str) -> list[str]:
        return [f"search the {PLACES[task_id.split('/')[0]]}"]


gym.register("MyEnv-v0", entry_point=MyEnv, max_episode_steps=5)
