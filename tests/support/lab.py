"""A user's own code: a small env, memories, a pruner and an actor. Files stand for faults."""

import os
import time
from pathlib import Path

import gymnasium as gym

from jc_envs import Record, Scene, TaskEnv

DOORS = ("red", "green", "blue")
SIZES = {"train": 30, "dev": 6, "test": 12}


def fault(name):
    """Whether the test has switched a fault on, which is no change of settings."""
    return Path(os.environ.get("LAB_FAULTS", "no-faults"), name).exists()


class Doors(TaskEnv):
    """Each kind of guest wants one door. There are two tries, and a sign that says nothing."""

    def __init__(self, split="train", render_mode=None, seconds=0.0, greeting="Hello."):
        super().__init__(split, render_mode)
        self.seconds, self.greeting = seconds, greeting

    def list_tasks(self, split):
        return [f"{split}/{number:02}" for number in range(SIZES[split])]

    def task_type(self, task_id):
        return ("cat", "dog", "owl")[int(task_id[-2:]) % 3]

    def start(self, task_id):
        self.door = DOORS[int(task_id[-2:]) % 3]
        scene = Scene(self.greeting, DOORS, [Record("sign", "Mind the step.", cost=7)])
        return f"Let in the {self.task_type(task_id)} ({task_id})", scene

    def act(self, action):
        time.sleep(self.seconds)
        if fault(self.task_id.replace("/", "-")):
            raise RuntimeError("the door came off")
        return Scene("Done.", success=action == self.door, done=True, valid=action in DOORS)

    def demonstrate(self, task_id):
        return [DOORS[int(task_id[-2:]) % 3]]


gym.register("Doors-v0", entry_point=Doors, max_episode_steps=3)


class Notes:
    """Shows the last door that worked for this kind of guest, and one useless note."""

    def __init__(self):
        self.doors = {}

    def learn(self, episodes):
        if fault("learn"):
            raise KeyError("lost the notes")
        self.doors |= {e.task.split()[3]: e.steps[-1].action for e in episodes if e.success}

    def recall(self, task):
        door = self.doors.get(task.text.split()[3])
        return [Record("filler", "nothing", cost=10)] + [Record("note", door or "", 5)] * bool(door)


def reader(observation, history, seed):
    """Takes the door that a record names, and otherwise one at random."""
    named = [record.text for record in observation["memory"] if record.text in DOORS]
    return named[0] if named else DOORS[seed % 3]


def keep_last(records, sufficient):
    if fault("pruner"):
        raise ZeroDivisionError("bad pruner")
    return records[-1:] if sufficient(records[-1:]) else records
