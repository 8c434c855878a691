"""Train a small model with GRPO: python examples/train_with_trl.py ENV STEPS [ARGUMENTS_AS_JSON]"""

import json
import sys

import gymnasium as gym
from trl import GRPOConfig, GRPOTrainer

from jc_envs.trainers.trl import Rollouts
from jc_envs.wrappers import Chat

env_id, steps, env_args = sys.argv[1], int(sys.argv[2]), json.loads("".join(sys.argv[3:]) or "{}")
rollouts = Rollouts(lambda split: Chat(gym.make(env_id, split=split, **env_args)))
settings = GRPOConfig(
    output_dir="runs/grpo", max_steps=steps, learning_rate=2e-5, max_completion_length=8,
    per_device_train_batch_size=8, num_generations=4, gradient_checkpointing=False,
    use_cpu=True, bf16=False, report_to="none", save_strategy="no",
)  # fmt: skip
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
trainer = GRPOTrainer(model, args=settings, **rollouts.trainer_arguments())

print("Held-out reward before:", rollouts.evaluate(trainer, tasks=64))
trainer.train()
print("Held-out reward after:", rollouts.evaluate(trainer, tasks=64))
trainer.save_model()
