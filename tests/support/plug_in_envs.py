"""Small envs as users would write them. They are importable, so other processes can make them."""

import gymnasium as gym

from jc_envs import Record, Scene, TaskEnv


class ScoreEnv(TaskEnv):
    """The action is the new score, and any other text is echoed."""

    def list_tasks(self, split):
        return [f"{split}-{number}" for number in (2, 1, 3)]

    def start(self, task_id):
        self.score = 0.25
        return f"과제 {task_id}", self.show(f"방 {self.np_random.integers(10**6)}")

    def act(self, action):
        try:
            self.score = float(action)
        except ValueError:
            return self.show(action, valid=False)
        return self.show("점수")

    def show(self, text, valid=True):
        won = self.score == 1
        memory = [Record("기억", "열쇠는 서랍에 있다 🔑")]
        return Scene(text, ["0.1", "0.5"], memory, won, won, self.score, valid)

    def demonstrate(self, task_id):
        return ["0.5", "1"]


class DoorsEnv(gym.Env):
    """A plain text env: open the door that the sign names."""

    observation_space = action_space = gym.spaces.Text(80)

    def __init__(self, doors=("red", "green", "blue"), win=1, step_cost=0, patience=99, extra=None):
        self.actions = [f"open {door}" for door in doors]
        self.win, self.step_cost, self.patience = win, step_cost, patience
        self.extra = extra or {}
        self.closed = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.right = self.actions[self.np_random.integers(len(self.actions))]
        self.steps = 0
        return f"A sign says: {self.right}.", self.info()

    def step(self, action):
        self.steps += 1
        if action not in self.actions:
            return "Nothing.", -self.step_cost, False, self.steps >= self.patience, self.info()
        return "It opens.", self.win * (action == self.right), True, False, self.info()

    def info(self):
        return {"actions": self.actions, "steps": self.steps, **self.extra}

    def close(self):
        self.closed = True
