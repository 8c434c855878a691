"""The figures of docs/results/keeping.md: `python -m benchmarks.keeper_results FOLDER PART...`.

The parts are `keepers`, `ppo`, `features` and `embeddings`. They need LoCoMo and LongMemEval in
the cache. Trained keepers and embeddings are kept in the folder, and are not made again.
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import stats

from jc_envs.agents import save_policy
from jc_envs.agents.training.keeper import METHODS, train_keeper
from jc_envs.agents.training.keeper.supervised import collect
from jc_envs.keeping import BoundedStore
from jc_envs.keeping.features import FEATURES, GROUPS, LONGEST, columns
from jc_envs.keeping.gold import all_kept
from jc_envs.keeping.trained import load_keeper
from jc_envs.keeping.wording import read_wording
from jc_envs.pruning.policy_file import Policy
from jc_envs.wrappers import KeepEnv
from jc_envs.wrappers.keeping import KeeperStage

ENVS = {"LongMemEval": "LongMemEval-v0", "LoCoMo": "LoCoMo-v0", "JointCore": "JointCore-Stream-v0"}
RULES = ("fifo", "random", "longest", "novel", "first-person")
NO_FILLER = {"questions": "LongMemEval-v0", "history": "oracle", "capacity": 0.05}
"""LongMemEval with only its evidence sessions, where a filler's style cannot help."""


def outcomes(env: KeepEnv, policy: Policy) -> np.ndarray:
    """For each question that has gold, whether a trained keeper kept all of it."""
    kept: list[bool] = []
    for id in env.task_ids:
        seen, _ = env.reset(options={"task_id": id})
        for _ in env.stream.records:
            seen, *_ = env.step(policy.scores(seen))
        kept += [all_kept(evidence, env.store) for evidence in env.stream.gold.questions]
    return np.array(kept, float)


def outcomes_of_rules(env: KeepEnv) -> dict[str, np.ndarray]:
    """As `outcomes`. The rules take turns on each stream, so that its texts are read once."""
    stages = {rule: KeeperStage(rule, env.source.capacity) for rule in (*RULES, "oracle")}
    kept: dict[str, list[bool]] = {rule: [] for rule in stages}
    for number, stream in enumerate(env.source.streams[id] for id in env.task_ids):
        for rule, stage in stages.items():
            ids = {record.id for record in stage.sift(stream, number).survivors}
            kept[rule] += [all_kept(evidence, ids) for evidence in stream.gold.questions]
    return {rule: np.array(found, float) for rule, found in kept.items()}


def best_rule(found: dict[str, np.ndarray]) -> np.ndarray:
    return max((found[rule] for rule in RULES), key=np.mean)


def gain(env: KeepEnv, ours: np.ndarray, theirs: np.ndarray) -> str:
    """The difference in points, with a 95% bootstrap interval over streams."""
    sizes = np.array([len(env.source.streams[id].gold.questions) for id in env.task_ids])
    sums = np.add.reduceat(ours - theirs, np.cumsum(sizes) - sizes)
    low, high = stats.bootstrap(
        (sums, sizes),
        lambda won, asked, axis: won.sum(axis) / asked.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    return f"{100 * (ours - theirs).mean():+.1f} [{100 * low:.1f}, {100 * high:.1f}]"


def trained(folder: Path, name: str, method: str) -> Policy:
    path = folder / f"{name}-{method}.zip"
    if path.exists():
        return load_keeper(path)
    return train_keeper(gym.make(ENVS[name], split="train"), path, method=method)


@cache
def test_envs() -> dict[str, KeepEnv]:
    envs = {"LongMemEval without filler": KeepEnv(**NO_FILLER, split="test")}
    return envs | {name: KeepEnv(id, split="test") for name, id in ENVS.items()}


def keepers(folder: Path) -> None:
    """Every rule and both methods on every test split, and from one set of chats to the other."""
    for name, env in test_envs().items():
        sources = [name] if name == "JointCore" else ["LongMemEval", "LoCoMo"]
        policies = {f"{each}, {m}": trained(folder, each, m) for each in sources for m in METHODS}
        found = outcomes_of_rules(env)
        best = best_rule(found)
        found |= {label: outcomes(env, policy) for label, policy in policies.items()}
        print(f"\n{name} at {env.source.capacity}, {len(best)} questions")
        for label, kept in found.items():
            print(f"  {label}: {100 * kept.mean():.1f}  {gain(env, kept, best)}", flush=True)


def ppo(folder: Path) -> None:
    """Stable-Baselines3's PPO with its default settings, on the generated env."""
    from stable_baselines3 import PPO

    path = folder / "JointCore-ppo.zip"
    if not path.exists():
        save_policy(PPO("MlpPolicy", "JointCore-Keep-v0", seed=0).learn(100_000), path)
    env, policy = KeepEnv(split="test"), load_keeper(path)
    env.action_space.seed(0)
    for label, choose in (("random", lambda _: env.action_space.sample()), ("PPO", policy.scores)):
        returns = []
        for id in env.task_ids:
            seen, _ = env.reset(options={"task_id": id})
            returns.append(0.0)
            for _ in env.stream.records:
                seen, reward, *_ = env.step(choose(seen))
                returns[-1] += reward
        print(f"{label}: a return of {np.mean(returns):.3f}")
    kept = outcomes(env, policy)
    best = best_rule(outcomes_of_rules(env))
    print(f"PPO keeps {100 * kept.mean():.1f}  {gain(env, kept, best)}")


def features(folder: Path) -> None:
    """What the default keeper loses when a group of features is held at its mean."""
    for name, env in test_envs().items():
        policy = trained(folder, name.split()[0], METHODS[0])
        seen = collect(env, policy).features
        means = np.asarray(seen.mean(axis=0)).ravel()
        whole = outcomes(env, policy)
        print(f"\n{name}: {100 * whole.mean():.1f}")
        (weight, bias), *later = policy.layers
        print(f"  strongest: {_strongest(weight[0], seen)}")
        for group in (group for group in GROUPS if weight[:, columns(group)].any()):
            places, blind = columns(group), weight.copy()
            blind[:, places] = 0
            first = blind, bias + weight[:, places] @ means[places].astype(np.float32)
            kept = outcomes(env, replace(policy, layers=(first, *later)))
            print(f"  without {group}: {gain(env, kept, whole)}", flush=True)


def _strongest(weights: np.ndarray, seen: Any) -> str:
    """The logistic model's largest weights, each times its feature's standard deviation."""
    places = columns(*(group for group in GROUPS if group != "words"))
    effects = weights[places] * seen[:, places].toarray().std(axis=0)
    order = np.argsort(-abs(effects))[:10]
    return ", ".join(f"{FEATURES[places[place]]} {effects[place]:+.2f}" for place in order)


def embeddings(folder: Path) -> None:
    """One logistic model on the features, with and without each record's sentence embedding."""
    from sklearn.linear_model import LogisticRegression

    length = FEATURES.index("length")
    usable = columns(*(group for group in GROUPS if "store" not in group))
    for name, arguments in (("LoCoMo", {"questions": "LoCoMo-v0"}), ("LongMemEval", NO_FILLER)):
        train, test = (KeepEnv(**arguments, split=split) for split in ("train", "test"))
        examples = [collect(env, None) for env in (train, test)]
        plain = [2.5 * each.features[:, usable].toarray() for each in examples]
        vectors = [
            _embedded(env, folder / f"{name}-{env.source.env.split}.npy") for env in (train, test)
        ]
        log_tokens = examples[1].features[:, [length]].toarray().ravel() * np.log(LONGEST)
        found = {}
        for label, inputs in (
            ("features", plain),
            ("embeddings", [4 * each for each in vectors]),
            ("both", [np.hstack([p, 4 * v]) for p, v in zip(plain, vectors, strict=True)]),
        ):
            model = LogisticRegression(C=0.2, max_iter=1000).fit(inputs[0], examples[0].worth > 0)
            found[label] = _kept_by(test, model.decision_function(inputs[1]) - log_tokens)
            against = gain(test, found[label], found["features"])
            print(f"{name}, {label}: {100 * found[label].mean():.1f}  {against}", flush=True)


def _embedded(env: KeepEnv, path: Path) -> np.ndarray:
    """An assistant's turns are long and seldom gold, so they are left at zero to save time."""
    if not path.exists():
        from sentence_transformers import SentenceTransformer

        streams = (env.source.streams[id] for id in env.task_ids)
        texts = [read_wording(record.text) for stream in streams for record in stream.records]
        places = [place for place, text in enumerate(texts) if text.speaker != "assistant"]
        vectors = np.zeros((len(texts), 384), np.float32)
        encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        vectors[places] = encoder.encode([texts[place].body for place in places])
        np.save(path, vectors)
    return np.load(path)


def _kept_by(env: KeepEnv, priorities: np.ndarray) -> np.ndarray:
    """As `outcomes`, for priorities that are given in the order of `task_ids`."""
    given: Any = iter(priorities.tolist())
    kept: list[bool] = []
    for stream in (env.source.streams[id] for id in env.task_ids):
        store = BoundedStore(env.source.room_for(stream))
        for record in stream.records:
            store.put(record, next(given))
        kept += [all_kept(evidence, store) for evidence in stream.gold.questions]
    return np.array(kept, float)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (keepers, ppo, features, embeddings)}
    if len(sys.argv) < 3 or not parts.keys() >= set(sys.argv[2:]):
        raise SystemExit(__doc__)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for chosen in sys.argv[2:]:
        parts[chosen](Path(sys.argv[1]))
