"""What the earlier releases were asked to do. The fixtures' maker and their tests read this."""

import zlib

from stage_reader import read_logically

SMALL = {"demos": 6, "rounds": 2, "train_tasks": 3, "eval_tasks": 5, "seeds": 2}
TINY = {"demos": 3, "rounds": 1, "train_tasks": 2, "eval_tasks": 3, "seeds": 1}
SERVED = {"model": "openai:scripted", "cache_dir": "replies"}
LOCAL_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
MEMORIES = ["none", "trajectory", "abstraction", "joint", "anti-persistence"]
BASELINES = ["react", "retry", "reflexion", "expel", "autorefine"]
PRUNERS = ["full", "top-k", "random", "one-by-one", "jointcore", "gallop", "cheapest", "oracle"]

# Arguments of `compare`, by the name of the run's folder.
RUNS = {
    "pruners": {
        "env_id": "JointCore-v0",
        "policies": [*PRUNERS, "learned:selector.zip"],
        "eval_tasks": 5,
        "seeds": 2,
    },
    "memories": {
        "env_id": "HiddenRule-v0",
        "policies": [*MEMORIES, "trajectory+jointcore", "anti-persistence:mode-ppo.zip"],
        "eval_every": 1,
        **SMALL,
    },
    "plug-ins": {
        "env_id": "old_examples.my_env:MyEnv-v0",
        "policies": ["none", "mine=py:old_examples.my_memory.ShortestSolutions"],
        **SMALL,
    },
    "model": {"env_id": "HiddenRule-v0", "policies": MEMORIES + BASELINES, **TINY, **SERVED},
}
PUBLISHED = ["ace", "awm", "cheatsheet", "memp", "memrl", "placebo", "reasoning-bank"]
# What 0.1 could not do yet.
LATER_RUNS = {
    "questions": {
        "env_id": "questions.jsonl",
        "policies": ["full", "bm25:2", "bm25:5+jointcore", "distilled:scorer.zip"],
        "eval_tasks": 6,
        "seeds": 1,
    },
    "repair": {
        "env_id": "HiddenRule-v0",
        "policies": ["none", "trajectory"],
        "protocol": "repair",
        "demos": 3,
        "eval_tasks": 6,
        "seeds": 2,
    },
    "published": {"env_id": "HiddenRule-v0", "policies": PUBLISHED, **TINY, **SERVED},
}
AUDIT = {
    "path": "memory.jsonl",
    "cases": "cases.jsonl",
    "decide": "old_app:answer",
    "match": "contains",
}
ABLATIONS = "reproduce ablations --sweep=gamma --rounds=1 --train-tasks=3 --eval-tasks=4 --seeds=2"
# Only the figures of this one are kept, since its episodes would hold the benchmark's own text.
ALFWORLD = {"env_id": "ALFWorld-v0", "policies": MEMORIES[1:], **TINY, "demos": 6, "eval_tasks": 6}
MODE_TRAINING = {"env_id": "HiddenRule-v0", "steps": 40, "demos": 6, "progress": False}
SELECTOR_TRAINING = {"env_id": "JointCore-v0", "steps": 10_000, "show_progress": False}
STUDY_TASKS = 4
QUESTION = "Is the sky blue? Answer YES or NO."
TASK = "Decide the case of the refund."


def scripted_reply(prompt):
    """A function of the prompt alone, so that any change to a prompt may show in the results."""
    if "be sure that" in prompt:
        return read_logically(prompt)
    chance = zlib.crc32(prompt.encode())
    if prompt.startswith("You carry out a task"):
        action = ("EXECUTE", "HOLD")[chance % 2]
        return f"Thought: I guess.\nAction: {action}" if "Thought:" in prompt else action
    return "YES" if "YES or NO" in prompt else f"ADD: Check record {chance % 7} before deciding."


def ask(model):
    return [model.generate(QUESTION, max_tokens=4), model.choose(QUESTION, ["NO", "YES"])]
