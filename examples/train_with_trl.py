"""GRPO on a CPU: python examples/train_with_trl.py ENV STEPS REPLY_TOKENS [ARGUMENTS_AS_JSON]"""

import json
import sys

import gymnasium as gym
from trl import GRPOConfig

from jc_envs.trainers.trl import Rollouts
from jc_envs.trainers.trl_cpu import CpuGRPOTrainer
from jc_envs.wrappers import Chat

env_id, env_args = sys.argv[1], json.loads("".join(sys.argv[4:]) or "{}")
rollouts = Rollouts(lambda split: Chat(gym.make(env_id, split=split, **env_args)))
settings = GRPOConfig(
    output_dir="runs/grpo", max_steps=int(sys.argv[2]), max_completion_length=int(sys.argv[3]),
    per_device_train_batch_size=32, num_generations=8, learning_rate=4e-5, entropy_coef=0.05,
    use_cpu=True, bf16=False, report_to="none", save_strategy="no", logging_steps=2,
)  # fmt: skip
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
trainer = CpuGRPOTrainer(model, args=settings, **rollouts.trainer_arguments())
trainer.model.requires_grad_(False).model.layers[-8:].requires_grad_(True)  # Only the top 8 learn.

print("Held-out reward before:", rollouts.evaluate(trainer, tasks=64))
trainer.train()
print("Held-out reward after:", rollouts.evaluate(trainer, tasks=64))
trainer.save_model()
