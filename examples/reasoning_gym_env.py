"""Puzzles of reasoning-gym (pip install reasoning-gym) as a task env. Each seed is one puzzle.

jc-envs compare examples.reasoning_gym_env:Puzzles-v0 -p none -p trajectory --model openai:NAME
"""

import gymnasium as gym
import reasoning_gym

from jc_envs import TextEnvAdapter


class Puzzles:
    def __init__(self, dataset="n_queens"):
        self.dataset = dataset

    def reset(self, seed):
        self.puzzles = reasoning_gym.create_dataset(self.dataset, size=1, seed=seed)
        self.puzzle = self.puzzles[0]
        return "Give the answer alone.", {"task": self.puzzle["question"]}

    def step(self, answer):
        won = self.puzzles.score_answer(answer, self.puzzle) == 1
        info = {"success": won, "right_answer": self.puzzle["answer"]}
        return "Right." if won else "Wrong.", float(won), True, False, info


options = {"env": Puzzles, "solve": lambda puzzles: [puzzles.puzzle["answer"]]}
gym.register("Puzzles-v0", TextEnvAdapter, kwargs=options)
