"""TRL's real GRPOTrainer, with a tiny random model and SmolLM2's tokenizer."""

import os

import gymnasium as gym
import pytest

from jc_envs import UsageError
from jc_envs.trainers.trl import Rollouts
from jc_envs.wrappers import Chat

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "TRL_EXPERIMENTAL_SILENCE": "1"}
pytestmark = pytest.mark.slow


class PaysForLongReplies(gym.Wrapper):
    """A random model never wins, and equal rewards would teach it nothing."""

    def __init__(self, env, asked):
        super().__init__(env)
        self.asked = asked

    def reset(self, **how):
        messages, info = self.env.reset(**how)
        self.asked.append(messages)
        return messages, info

    def step(self, reply):
        messages, _, *rest = self.env.step(reply)
        self.asked.append(messages)
        return messages, len(reply) / 100, *rest


def make_trainer(rollouts, folder):
    import transformers
    import trl

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **shape)
    settings = trl.GRPOConfig(
        output_dir=folder,
        max_steps=2,
        learning_rate=0.01,
        per_device_train_batch_size=4,
        num_generations=2,
        max_completion_length=3,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    model = transformers.LlamaForCausalLM(config)
    arguments = rollouts.trainer_arguments()
    return trl.GRPOTrainer(model, args=settings, processing_class=tokenizer, **arguments)


@pytest.mark.parametrize(("env_id", "turns"), [("HiddenRule-v0", 1), ("JointCore-OR-v0", 3)])
def test_it_trains_on_the_very_prompts_of_chat(env_id, turns, tmp_path):
    asked = []

    def make_env(split):
        return PaysForLongReplies(Chat(gym.make(env_id, split=split, max_episode_steps=3)), asked)

    rollouts = Rollouts(make_env)
    trainer = make_trainer(rollouts, tmp_path)
    before = trainer.model.lm_head.weight.clone()
    trainer.train()
    assert not trainer.model.lm_head.weight.equal(before)
    assert len(asked) == 2 * 4 * (turns + 1)

    asked.clear()
    played = trainer.rollout_func(list(trainer.train_dataset["prompt"][:4]), trainer)
    template = trainer.processing_class.apply_chat_template
    prompts = [template(m, add_generation_prompt=True, return_dict=False) for m in asked]
    assert all(ids in prompts for ids in played["prompt_ids"])
    assert all(0 < len(ids) <= 3 for ids in played["completion_ids"])

    reward = rollouts.evaluate(trainer, tasks=6)
    assert reward.mean > 0 and reward.low <= reward.mean <= reward.high
    assert rollouts.evaluate(trainer, tasks=6) == reward


def test_an_env_that_ignores_its_split_is_refused():
    rollouts = Rollouts(lambda split: Chat(gym.make("HiddenRule-v0", split="test")))
    with pytest.raises(UsageError, match="another split"):
        rollouts.trainer_arguments()


def test_tools_that_the_template_would_drop_are_refused(tmp_path):
    env_id = "examples.tool_env:OrderDesk-v0"
    rollouts = Rollouts(lambda split: Chat(gym.make(env_id, split=split)))
    with pytest.raises(UsageError, match="native_tools=False"):
        rollouts.evaluate(make_trainer(rollouts, tmp_path), tasks=1)
