"""TRL's real GRPOTrainer, with a tiny random model and SmolLM2's tokenizer."""

import os
from functools import cache
from pathlib import Path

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


@cache
def tokenizer():
    import transformers

    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def make_trainer(rollouts, folder, on_cpu=False, architecture="llama", words=None, **changes):
    import transformers
    import trl

    from jc_envs.trainers.trl_cpu import CpuGRPOTrainer

    transformers.set_seed(0)
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=words or len(tokenizer()),
        pad_token_id=tokenizer().pad_token_id,
        num_hidden_layers=2,
        hidden_size=16,
        intermediate_size=16,
        num_attention_heads=2,
        num_key_value_heads=1,
        initializer_range=0.5,  # So that a reply depends on its prompt.
    )
    settings = trl.GRPOConfig(
        output_dir=folder,
        max_steps=1,
        learning_rate=0.01,
        per_device_train_batch_size=2,
        num_generations=2,
        max_completion_length=3,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
        **changes,
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    kind = CpuGRPOTrainer if on_cpu else trl.GRPOTrainer
    return kind(model, args=settings, processing_class=tokenizer(), **rollouts.trainer_arguments())


def two_turns(split):
    short = {"horizon": 0, "n_records": 1, "max_episode_steps": 2}
    return Chat(gym.make("JointCore-Singleton-v0", split=split, **short), closing_question=False)


def one_turn(split):
    return Chat(gym.make("HiddenRule-v0", split=split))


@pytest.mark.parametrize("on_cpu", [False, True])
@pytest.mark.parametrize(("make_env", "turns"), [(one_turn, 1), (two_turns, 2)])
def test_it_trains_on_the_very_prompts_of_chat(make_env, turns, on_cpu, tmp_path):
    asked = []
    rollouts = Rollouts(lambda split: PaysForLongReplies(make_env(split), asked))
    trainer = make_trainer(rollouts, tmp_path, on_cpu)
    before = trainer.model.lm_head.weight.clone()
    trainer.train()
    assert not trainer.model.lm_head.weight.equal(before)
    assert trainer.model.is_activation_checkpointing != on_cpu
    assert len(asked) == 2 * (turns + 1)

    asked.clear()
    played = trainer.rollout_func(list(trainer.train_dataset["prompt"][:4]), trainer)
    template = trainer.processing_class.apply_chat_template
    prompts = [template(m, add_generation_prompt=True, return_dict=False) for m in asked]
    assert all(ids in prompts for ids in played["prompt_ids"])
    assert all(0 < len(ids) <= 3 for ids in played["completion_ids"])

    reward = rollouts.evaluate(trainer, tasks=6)
    assert reward.mean > 0 and reward.low <= reward.mean <= reward.high
    assert rollouts.evaluate(trainer, tasks=6) == reward


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "smollm3"])
def test_sharing_prompts_leaves_the_loss_and_its_gradients_as_they_are(architecture, tmp_path):
    import torch

    long = list(range(100, 370))  # More than the tree reads at once.
    prompts = [long, long, [0] * 20 + long[:240] + long[:10], [0] * 267 + [7, 8, 9]]
    replies = [[5, 6, 7], [5, 9, 0], [4, 0, 0], [5, 6, 7]]
    prompt_ids, reply_ids = torch.tensor(prompts), torch.tensor(replies)
    batch = {
        "prompt_ids": prompt_ids,
        "prompt_mask": (prompt_ids != 0).long(),
        "completion_ids": reply_ids,
        "completion_mask": (reply_ids != 0).long(),
        "advantages": torch.tensor([1.0, -1.0, 0.5, -2.0]),
        "num_items_in_batch": torch.tensor(9),
    }
    found = []
    for on_cpu in False, True:
        changes = {"words": 400, "temperature": 0.7, "entropy_coef": 0.1}
        trainer = make_trainer(Rollouts(one_turn), tmp_path, on_cpu, architecture, **changes)
        trainer.current_gradient_accumulation_steps = 1
        loss = trainer.compute_loss(trainer.model.train(), batch)
        found.append([loss, *torch.autograd.grad(loss, list(trainer.model.parameters()))])
    assert all(gradient.any() for gradient in found[0])
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_sharing_prompts_leaves_the_replies_of_every_turn_as_they_are(tmp_path):
    chats = {False: [], True: []}
    for on_cpu, asked in chats.items():
        rollouts = Rollouts(lambda split, asked=asked: PaysForLongReplies(two_turns(split), asked))
        rollouts.evaluate(make_trainer(rollouts, tmp_path, on_cpu), tasks=4)
    assert chats[True] == chats[False]
    assert len({chat[-2]["content"] for chat in chats[True][4:]}) > 2


def test_shared_prompts_are_answered_with_the_chances_of_the_model(tmp_path):
    import torch

    trainer = make_trainer(Rollouts(one_turn), tmp_path, on_cpu=True, words=20, temperature=0.5)
    chances = (trainer.model(torch.tensor([[7, 8, 9]])).logits[0, -1] / 0.5).softmax(-1)
    replies = trainer.reply_writer(sample=True)([[7, 8, 9]] * 2000, 1)
    shares = [replies.count([token]) / 2000 for token in range(20)]
    assert sum(share > 0.05 for share in shares) > 1
    assert shares == pytest.approx(chances.tolist(), abs=0.04)


@pytest.mark.parametrize(
    ("changes", "said"), [({"top_k": 5}, "needs top_k=0"), ({"architecture": "gemma2"}, "gemma2")]
)
def test_what_shared_prompts_would_get_wrong_is_refused(changes, said, tmp_path):
    with pytest.raises(UsageError, match=said):
        make_trainer(Rollouts(one_turn), tmp_path, on_cpu=True, **changes)


def test_an_env_that_ignores_its_split_is_refused():
    rollouts = Rollouts(lambda split: Chat(gym.make("HiddenRule-v0", split="test")))
    with pytest.raises(UsageError, match="another split"):
        rollouts.trainer_arguments()


def test_tools_that_the_template_would_drop_are_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    env_id = "examples.tool_env:OrderDesk-v0"
    rollouts = Rollouts(lambda split: Chat(gym.make(env_id, split=split)))
    with pytest.raises(UsageError, match="native_tools=False"):
        rollouts.evaluate(make_trainer(rollouts, tmp_path), tasks=1)
