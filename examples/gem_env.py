"""A game of GEM (pip install gem-llm) as a task env. Each seed is one task.

jc-envs compare examples.gem_env:GuessTheNumber-v0 -p none -p trajectory --model openai:NAME
"""

import gem
import gymnasium as gym

from jc_envs import TextEnvAdapter

options = {
    "env": lambda: gem.make("game:GuessTheNumber-v0-easy"),
    # A near miss also earns a reward, so say what counts as a win.
    "success": lambda step: step.reward == 1,
    "solve": lambda game: [f"\\boxed{{{game.game_number}}}"],
}
gym.register("GuessTheNumber-v0", TextEnvAdapter, kwargs=options)
