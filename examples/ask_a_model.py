"""Ask a language model, and let it play a task: python ask_a_model.py [MODEL]."""

import sys

import gymnasium as gym

from jc_envs import Step, metered
from jc_envs.agents import LanguageModelActor, load_model

model = load_model(sys.argv[1] if sys.argv[1:] else "hf:HuggingFaceTB/SmolLM2-135M-Instruct")
print("Label:", model.choose("Is Paris in France? Reply YES or NO.", ["YES", "NO"]))

env = gym.make("JointCore-OR-v0")
actor = LanguageModelActor(model, env.unwrapped.action_syntax)
observation, info = env.reset(seed=0)
history, over = [], False
with metered("acting") as meter:
    while not over:
        action = actor(observation, history, seed=0).action
        history.append(Step(observation["observation"], observation["actions"], action))
        observation, _, terminated, truncated, info = env.step(action)
        over = terminated or truncated

print("Actions:", [step.action for step in history], "Success:", info["success"])
print("Counts:", dict(meter.counts), "Not from the cache:", meter.paid_calls)
