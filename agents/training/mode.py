"""Training a mode policy with PPO or DQN, from few episodes.

The policy is linear, since a few hundred rewards support no more.
"""

import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from jc_envs import Actor, Episode, Observation, UsageError
from jc_envs._util.curves import curves
from jc_envs._util.progress import progress
from jc_envs._util.seeding import stable_seed
from jc_envs.errors import require, unknown
from jc_envs.pruning.policy_file import Array, Policy

from ..memories import MODES, MemorySettings, StoredMemory
from ..memories.learned_mode import FEATURES, KIND, mode_features
from ..memories.modes import LoggedOutcome, OutcomeLog, priced
from .journalled_selection import JournalledSelection
from .policy_output import PolicyOutput
from .ppo import layers_of, one_thread, short_seed

STEPS = 600
MAX_STEPS = 1_000_000
ALGORITHMS: Mapping[str, Mapping[str, Any]] = {
    "ppo": {
        "n_steps": 20,
        "batch_size": 20,
        "n_epochs": 5,
        "learning_rate": 0.02,
        "clip_range": 0.4,
        # So high that a mode which is poor on most tasks is still tried on those that it suits.
        "ent_coef": 0.25,
        "normalize_advantage": False,
    },
    "dqn": {
        "learning_starts": 20,
        "train_freq": 1,
        "batch_size": 128,
        "learning_rate": 0.01,
        "exploration_fraction": 0.6,
        "exploration_final_eps": 0.2,
    },
}
_RIDGE = 1.0


class Logged(NamedTuple):
    """Outcome logs as RL transitions. An entry's features know only the entries before it."""

    features: Array
    modes: Any
    rewards: Array

    @classmethod
    def read(cls, logs: Iterable[Sequence[LoggedOutcome]], settings: MemorySettings) -> "Logged":
        features, modes, rewards = [], [], []
        for entries in logs:
            log = OutcomeLog(settings)
            for entry in entries:
                features.append(mode_features(entry.task, log))
                modes.append(MODES.index(entry.mode))
                rewards.append(priced(entry.outcome, entry.synthesis_calls, entry.tokens, settings))
                log.add(entry)
        return cls(np.array(features), np.array(modes), np.array(rewards, np.float32))


def train_mode_policy(
    env: gym.Env[Observation, str],
    memory: StoredMemory,
    actor: Actor,
    out: Path,
    *,
    algorithm: str = "ppo",
    steps: int = STEPS,
    seed: int = 0,
    round_size: int = 30,
    tasks: Sequence[str] = (),
    logs: Sequence[Sequence[LoggedOutcome]] = (),
    met_before: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    doubt: str | None = None,
    resume: bool = False,
    show_progress: bool = True,
    tensorboard: str | Path | None = None,
    named: Collection[str] | None = None,
    **recalling: Any,
) -> Policy:
    """Train on `ModeSelection` and save at `out`, or return the policy there if it is the same.

    Args:
        memory: An anti-persistence memory. It learns from the episodes.
        steps: Episodes to play. PPO rounds them up to whole rollouts of 20.
        tasks: The ids of the tasks to play, in turn. By default the env draws them.
        logs: Outcome logs to start from.
        met_before: The digests of the tasks behind those logs and behind the memory.
        settings: All else that alters the result, as JSON values.
        doubt: As in `PolicyOutput`, like `resume` and `named`.
        tensorboard: A folder for the curves of reward, success, tokens and modes.
        recalling: The `budget` and `count_tokens` of `ModeSelection`.
    """
    _check_arguments(algorithm, steps, logs, memory.settings)
    entries = sum(map(len, logs))
    training = {
        **json.loads(json.dumps(settings or {})),
        "algorithm": algorithm,
        "steps": steps,
        "seed": seed,
        "round_size": round_size,
        "from": f"{entries} outcomes, {stable_seed(repr(logs)) % 16**8:08x}" if entries else None,
    }
    output = PolicyOutput(out, KIND, training, doubt, resume, named)
    if out.exists():
        return output.finished_policy()
    learner_class = getattr(require("stable_baselines3", "rl"), algorithm.upper())
    arguments = dict(ALGORITHMS[algorithm])
    if algorithm == "ppo":
        steps = math.ceil(steps / arguments["n_steps"]) * arguments["n_steps"]
    else:
        arguments["buffer_size"] = entries + steps
    with output.journal() as journal, one_thread():
        modes = JournalledSelection(
            journal, seed, tasks, env, memory, actor, round_size, **recalling
        )
        learner = learner_class(
            "MlpPolicy",
            modes,
            gamma=0.0,
            # Without the decay, a few lucky episodes tie a mode to words that do not matter.
            policy_kwargs={"net_arch": [], "optimizer_kwargs": {"weight_decay": 3e-3}},
            seed=short_seed(seed),
            device="cpu",
            **arguments,
        )
        head = learner.policy.action_net if algorithm == "ppo" else learner.q_net.q_net[0]
        _initialise(learner, head, Logged.read(logs, memory.settings))
        _learn(learner, modes, steps, seed, show_progress, tensorboard)
        met = frozenset({*met_before, *modes.met_tasks})
        policy = Policy(KIND, FEATURES, MODES, layers_of([head]), training, met_tasks=met)
        policy.save(out)
    return policy


def _check_arguments(
    algorithm: str, steps: int, logs: Sequence[Sequence[LoggedOutcome]], settings: MemorySettings
) -> None:
    if algorithm not in ALGORITHMS:
        raise unknown("algorithm", algorithm, ALGORITHMS)
    if not 0 <= steps <= MAX_STEPS:
        raise UsageError(f"steps is {steps}. Give a number from 0 to {MAX_STEPS:,}.")
    outcomes = [outcome for log in logs for outcome in log]
    if not (steps or outcomes):
        raise UsageError("There is nothing to learn from. Give --steps above 0, or --from RUN.")
    if outcomes and settings.cost_unit == "tokens" and not any(each.tokens for each in outcomes):
        raise UsageError(
            "The outcome logs hold no tokens, so they cannot be priced in them. Run compare again "
            "in a new folder, or leave out --from."
        )


def _learn(
    model: Any,
    modes: JournalledSelection,
    steps: int,
    seed: int,
    show: bool,
    tensorboard: str | Path | None,
) -> None:
    set_random_seed = require("stable_baselines3.common.utils", "rl").set_random_seed
    first_rate = model.learning_rate
    model.lr_schedule = lambda remaining: first_rate * (0.1 + 0.9 * remaining)
    with (
        progress("Training the mode policy", steps, show=show) as advance,
        curves(tensorboard) as plot,
    ):

        def on_step(step: dict[str, Any], _: Any) -> bool:
            episode: Episode = step["infos"][0]["played"]
            figures = {
                "train/reward": step["rewards"][0],
                "train/success": episode.success,
                "train/memory_tokens": episode.memory_tokens,
            }
            plot(model.num_timesteps, figures | {f"modes/{m}": m == episode.mode for m in MODES})
            # An actor may draw from the global generators, which a replayed episode does not.
            set_random_seed(short_seed(seed, model.num_timesteps))
            advance(timed=not modes.reused)
            return True

        if steps:
            model.learn(steps, callback=on_step, log_interval=None)


def _ridge(features: Array, targets: Array) -> Any:
    """Weights, with the bias last."""
    design = np.column_stack([features, np.ones(len(features))])
    return np.linalg.solve(design.T @ design + _RIDGE * np.eye(design.shape[1]), design.T @ targets)


def _regress(logged: Logged) -> tuple[Any, Any]:
    """The weights of the reward whatever the mode, and of each mode's advantage over that."""
    features, modes, rewards = logged
    if not len(rewards):
        return np.zeros(len(FEATURES) + 1), np.zeros((len(MODES), len(FEATURES) + 1))
    value = _ridge(features, rewards)
    rest = rewards - features @ value[:-1] - value[-1]
    by_mode = [_ridge(features[modes == mode], rest[modes == mode]) for mode in range(len(MODES))]
    return value, np.array(by_mode)


def fit_mode_policy(logs: Sequence[Sequence[LoggedOutcome]], settings: MemorySettings) -> Policy:
    """The policy that ``train mode --from RUN --steps 0`` learns, without PyTorch or a file."""
    advantages = _regress(Logged.read(logs, settings))[1].astype(np.float32)
    return Policy(KIND, FEATURES, MODES, ((advantages[:, :-1], advantages[:, -1]),), {})


def _initialise(model: Any, head: Any, logged: Logged) -> None:
    """Start from a regression of the logged rewards, or from no preference if there are none."""
    value, advantages = _regress(logged)

    def assign(layer: Any, weights: Any) -> None:
        layer.weight.detach().numpy()[:] = weights[..., :-1]
        layer.bias.detach().numpy()[:] = weights[..., -1]

    if hasattr(model, "replay_buffer"):
        assign(head, value + advantages)
        for seen, mode, paid in zip(*logged, strict=True):
            model.replay_buffer.add(seen, seen, np.array([mode]), paid, True, [{}])
    else:
        # These logits maximise the reward plus the entropy bonus.
        assign(head, advantages / model.ent_coef)
        assign(model.policy.value_net, value)
