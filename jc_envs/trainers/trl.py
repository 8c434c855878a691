"""Training a language model on any text env with TRL's ``GRPOTrainer``."""

import copy
import json
import random
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
from scipy import stats

from .._util.seeding import stable_seed
from ..errors import UsageError, require
from ..model import Message

ChatEnv = gym.Env[list[Message], str]
_WriteReplies = Callable[[Sequence[list[int]], int], list[list[int]]]
EPISODES_AT_ONCE = 16


class Reward(NamedTuple):
    """A mean reward over tasks, with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.2f} ({self.low:.2f} to {self.high:.2f})"


class _Turn(NamedTuple):
    prompt_ids: list[int]
    reply_ids: list[int]


@dataclass
class _Episode:
    env: ChatEnv
    messages: list[Message]
    info: dict[str, Any]
    turns: list[_Turn] = field(default_factory=list)
    reward: float = 0.0
    over: bool = False


class Rollouts:
    """Plays whole episodes with a trainer's model, for envs of one turn or of several.

    Every turn is asked with the very prompt that `compare` sends. Those prompts do not join into
    one text, since old steps are shown in short. So the trainer learns from one turn of each
    episode, which is drawn at random, and that turn gets the whole episode's reward.

    Args:
        make_env: Takes a split's name and returns a new env inside `jc_envs.wrappers.Chat`.
        seed: Fixes the chance in the tasks, and which turns are drawn.
    """

    def __init__(self, make_env: Callable[[str], ChatEnv], seed: int = 0) -> None:
        self._make_env, self._seed = make_env, seed
        self._chance = random.Random(seed)
        self._envs: dict[str, list[ChatEnv]] = {}

    def trainer_arguments(self) -> dict[str, Any]:
        """The ``train_dataset``, ``rollout_func`` and ``reward_funcs`` of a ``GRPOTrainer``."""
        datasets = require("datasets", "trl")
        # The trainer hands a rollout only the prompt column, so that column names the task.
        tasks = datasets.Dataset.from_dict({"prompt": self._task_ids("train")})
        return {"train_dataset": tasks, "rollout_func": self._roll_out, "reward_funcs": env_reward}

    def evaluate(self, trainer: Any, split: str = "test", tasks: int = 200) -> Reward:
        """The reward of the trainer's model on a fixed sample of tasks, without sampling."""
        trainer.model.eval()  # Without dropout. Each step of training sets the mode again.
        ids = self._task_ids(split)
        ids = random.Random(self._seed).sample(ids, min(tasks, len(ids)))
        rewards = [
            episode.reward
            for start in range(0, len(ids), EPISODES_AT_ONCE)
            for episode in self._play(trainer, split, ids[start : start + EPISODES_AT_ONCE], False)
        ]
        return _with_interval(rewards)

    def close(self) -> None:
        for envs in self._envs.values():
            for env in envs:
                env.close()
        self._envs.clear()

    def _roll_out(self, task_ids: Sequence[str], trainer: Any) -> dict[str, Any]:
        if trainer.use_vllm:
            raise UsageError("Rollouts generate with the trainer's own model. Drop use_vllm.")
        episodes = self._play(trainer, "train", task_ids, True)
        turns = [self._chance.choice(episode.turns) for episode in episodes]
        return {
            "prompt_ids": [turn.prompt_ids for turn in turns],
            "completion_ids": [turn.reply_ids for turn in turns],
            "logprobs": None,
            "episode_reward": [episode.reward for episode in episodes],
        }

    def _play(
        self, trainer: Any, split: str, task_ids: Sequence[str], sample: bool
    ) -> list[_Episode]:
        """The episodes go in step, so that each turn of all of them is one batch."""
        envs = self._envs.setdefault(split, [])
        envs += [self._make_env(split) for _ in range(len(task_ids) - len(envs))]
        episodes = [self._begin(env, id) for env, id in zip(envs, task_ids, strict=False)]
        write = _reply_writer(trainer, sample)
        while playing := [episode for episode in episodes if not episode.over]:
            prompts = [_prompt_ids(trainer, episode) for episode in playing]
            room = max(episode.info["max_tokens"] for episode in playing)
            replies = write(prompts, min(room, trainer.args.max_completion_length or room))
            for episode, turn in zip(playing, map(_Turn, prompts, replies), strict=True):
                episode.turns.append(turn)
                reply = trainer.processing_class.decode(turn.reply_ids, skip_special_tokens=True)
                episode.messages, reward, ended, cut, episode.info = episode.env.step(reply)
                episode.reward += float(reward)
                episode.over = ended or cut
        return episodes

    def _begin(self, env: ChatEnv, task_id: str) -> _Episode:
        """All tries at one task begin alike, since their rewards are compared with each other."""
        seed = stable_seed("rollout", self._seed, task_id) % 2**32
        messages, info = env.reset(seed=seed, options={"task_id": task_id})
        if not isinstance(messages, list):
            raise UsageError("make_env must return a chat. Put the env in jc_envs.wrappers.Chat.")
        return _Episode(env, messages, info)

    def _task_ids(self, split: str) -> list[str]:
        with closing(self._make_env(split)) as env:
            if getattr(env.unwrapped, "split", split) != split:
                raise UsageError(
                    f"make_env({split!r}) gave an env of another split, so held-out tasks could "
                    "be trained on. Pass its argument on, as in gym.make(ID, split=split)."
                )
            return list(env.get_wrapper_attr("task_ids"))


def env_reward(episode_reward: list[float], **others: Any) -> list[float]:
    """The trainer's reward function: what the env paid in each episode."""
    return episode_reward


def _reply_writer(trainer: Any, sample: bool) -> _WriteReplies:
    if hasattr(trainer, "reply_writer"):
        return cast(_WriteReplies, trainer.reply_writer(sample))
    return partial(_generate, trainer, sample)


def _generate(
    trainer: Any, sample: bool, prompts: Sequence[list[int]], limit: int
) -> list[list[int]]:
    torch, models = require("torch", "trl"), require("trl.models", "trl")
    tokenizer = trainer.processing_class
    batch = tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt")
    settings = copy.deepcopy(trainer.generation_config)
    settings.update(max_new_tokens=limit)
    settings.do_sample = sample
    unwrapping = models.unwrap_model_for_generation(
        trainer.model_wrapped, trainer.accelerator, generation_kwargs=trainer.generation_kwargs
    )
    with unwrapping as model, torch.no_grad():
        written = model.generate(**batch.to(model.device), generation_config=settings)
    replies = written[:, batch["input_ids"].shape[1] :].tolist()
    ends = set(np.atleast_1d(settings.eos_token_id).tolist())
    return [_up_to_end(reply, ends) for reply in replies]


def _prompt_ids(trainer: Any, episode: _Episode) -> list[int]:
    tokenizer, tools = trainer.processing_class, episode.info.get("tools") or None
    if tools and "tools" not in json.dumps(tokenizer.chat_template):
        raise UsageError(
            "This model's chat template takes no tools, so it would never see them. "
            "Use Chat(env, native_tools=False), which describes them in the prompt."
        )
    # As in `compare`, a model that can think is asked not to, unless the trainer says otherwise.
    options = {"enable_thinking": False, **(trainer.args.chat_template_kwargs or {})}
    ids = tokenizer.apply_chat_template(
        episode.messages, tools=tools, add_generation_prompt=True, return_dict=False, **options
    )
    return list(ids)


def _up_to_end(reply: list[int], ends: set[int]) -> list[int]:
    """The reply without the padding that follows its last token."""
    length = next((place + 1 for place, token in enumerate(reply) if token in ends), len(reply))
    return reply[:length]


def _with_interval(rewards: Sequence[float]) -> Reward:
    """An exact interval for wins and losses, and Student's for any other reward."""
    mean = float(np.mean(rewards))
    if set(rewards) <= {0.0, 1.0}:
        exact = stats.binomtest(int(sum(rewards)), len(rewards)).proportion_ci()
        return Reward(mean, float(exact.low), float(exact.high))
    margin = float(stats.t.ppf(0.975, len(rewards) - 1) * stats.sem(rewards))
    return Reward(mean, mean - margin, mean + margin)
