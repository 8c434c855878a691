"""Games of TextWorld (pip install textworld) as a task env. Each seed is one game.

jc-envs compare examples.textworld_env:TextWorld-v0 -p none -p trajectory --eval-tasks 10

A game takes a few seconds to make, and is then kept in the folder games/.
"""

from pathlib import Path

import gymnasium as gym
import textworld
from filelock import FileLock

from jc_envs import TextEnvAdapter

INFOS = textworld.EnvInfos(
    objective=True, admissible_commands=True, won=True, extras=["walkthrough"]
)


class Games:
    def reset(self, seed):
        path = Path("games", f"{seed}.z8")
        path.parent.mkdir(exist_ok=True)
        with FileLock("games/lock"):  # TextWorld makes and loads only one game at a time.
            if not path.exists():
                options = textworld.GameOptions()
                options.seeds, options.path = seed, str(path)
                options.nb_rooms, options.nb_objects, options.quest_length = 2, 4, 2
                textworld.make(options)
            self.game = textworld.start(str(path), INFOS)
            self.state = self.game.reset()
        return "-= " + self.state.feedback.partition("-= ")[2], self.state  # Without the banner.

    def step(self, command):
        self.state, _, done = self.game.step(command)
        return self.state.feedback, float(self.state.won), done, False, self.state


options = {"env": Games, "task": "objective", "actions": "admissible_commands", "success": "won"}
options["solve"] = lambda games: games.state["extra.walkthrough"]
gym.register("TextWorld-v0", TextEnvAdapter, max_episode_steps=10, kwargs=options)
