"""Playing an env by hand."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from .planning.envs import EnvMaker


def play_by_hand(
    env_id: str, env_args: Mapping[str, Any], split: str, task_id: str | None, seed: int | None
) -> None:
    """Show each state, and read each action from standard input, until the task ends."""
    make_env = EnvMaker.find(env_id, {**env_args, "render_mode": "ansi"})
    with closing(make_env(env_args.get("split", split))) as env:
        observation, info = env.reset(seed=seed, options={"task_id": task_id} if task_id else None)
        print(f"{env_id}, task {info['task_id']}. {getattr(env.unwrapped, 'action_syntax', '')}")
        print("#N takes the Nth listed action, and quit ends the game.")
        over = False
        while not over:
            print(f"\n{env.render()}")
            try:
                action = input("> ").strip()
            except EOFError:
                action = "quit"
            listed = {f"#{n}": text for n, text in enumerate(observation["actions"], 1)}
            if action == "quit" and action not in listed.values():
                print("Left unfinished.")
                return
            observation, _, terminated, truncated, info = env.step(listed.get(action, action))
            over = terminated or truncated
        ending = "Success" if info["success"] else "Failure" if terminated else "Out of steps"
        print(f"\n{observation['observation']}\n\n{ending}. Score: {info['score']:g}")
