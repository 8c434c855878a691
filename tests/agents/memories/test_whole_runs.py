"""Memories in whole runs: on a real language model, and model-free."""

import json
import runpy
from pathlib import Path

import gymnasium as gym
import pytest
from alfworld_games import write_games

from jc_envs import Scene, TaskEnv
from jc_envs.agents import load_model
from jc_envs.agents.memories import MEMORIES
from jc_envs.experiments import compare

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[3] / "examples"


class Doors(TaskEnv):
    """Any push opens a red door and none a blue one, so every run has both outcomes."""

    def list_tasks(self, split):
        return [f"{colour} {split}" for colour in ("red", "blue")]

    def start(self, task_id):
        return f"open the {task_id} door", Scene("A door.", ("push", "pull"))

    def act(self, action):
        return Scene("Done.", success=self.task_id.startswith("red"), done=True)

    def demonstrate(self, task_id):
        return ["push"] if task_id.startswith("red") else None


LONG_REPLIES = ("awm", "reasoning-bank", "cheatsheet", "mem0")
gym.register("MemoryDoors-v0", Doors, max_episode_steps=1)


@pytest.fixture(scope="module")
def model():
    return load_model("hf:HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.mark.parametrize(
    "spec", [*MEMORIES, "anti-persistence:strategic", "anti-persistence:corrective"]
)
def test_a_tiny_run_on_a_real_model(spec, model):
    config = {
        "memory": {"synthesis_tokens": 8, "attempts": 2, "expel_retries": 1},
        "actor": {"thought_tokens": 4, "action_tokens": 4},
    }
    own = {"reply_tokens": 8} if spec in LONG_REPLIES else {}
    own |= {"mem0": {"extraction": "procedure"}, "ace": {"retries": 1}}.get(spec, {})
    config["policies"] = {spec: {"settings": own}}
    sizes = {"demos": 2, "rounds": 1, "train_tasks": 2, "eval_tasks": 2, "seeds": 1}
    [row] = compare("MemoryDoors-v0", spec, model=model, config=config, progress=False, **sizes)
    assert (row["episodes"], row["errors"], row["success"]) == (2, 0, 0.5)
    assert row["prompt_tokens"] > 0
    # What is broken off after eight tokens is counted and not stored. A placebo lacks other tasks.
    if spec in ("abstraction", "autorefine", "ace", "memp", "awm", "reasoning-bank", "cheatsheet"):
        assert row["memory_cost"] > 0 or row["training_events"]["unusable_synthesis_replies"] > 0
    elif spec != "placebo":
        assert (row["memory_cost"] > 0) == (spec != "none")
    learns_by_calls = spec in ("abstraction", "joint", "expel", "autorefine", *LONG_REPLIES)
    learns_by_calls |= spec in ("ace", "memp", "memrl", "langgraph")
    assert (row["learning_calls_per_seed"] > 0) == learns_by_calls
    if spec != "anti-persistence":
        assert (row["synthesis_calls"] > 0) == (
            ":" in spec or spec in ("reflexion", "mem0", "langgraph")
        )


def test_held_out_tasks_leave_no_trace_in_a_saved_memory(tmp_path):
    policies = ["trajectory", "abstraction", "joint", "anti-persistence"]
    sizes = {"rounds": 2, "train_tasks": 15, "eval_tasks": 6, "seeds": 1, "progress": False}
    compare("HiddenRule-v0", policies, out=tmp_path / "often", eval_every=1, **sizes)
    compare("HiddenRule-v0", policies, out=tmp_path / "once", **sizes)
    for name in policies:
        often, once = (tmp_path / run / f"memories/{name}-seed0.json" for run in ("often", "once"))
        assert often.read_bytes() == once.read_bytes()
        assert "test-" not in often.read_text()
        assert len(json.loads(often.read_text())["origins"]) >= 42


def test_the_example_memory_beats_no_memory():
    example = runpy.run_path(EXAMPLES / "my_memory.py", run_name="__main__")
    policies = {"none": "none", "mine": example["ShortestSolutions"]}
    none, mine = compare(
        "HiddenRule-v0", policies, rounds=3, eval_tasks=90, seeds=1, progress=False
    )
    assert mine["success"] > none["success"] + 0.1


def test_under_sixty_lines_give_a_papers_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALFWORLD_DATA", str(write_games(tmp_path / "games")))
    assert len((EXAMPLES / "paper_table.py").read_text().splitlines()) < 60
    sizes = {"demos": 3, "rounds": 1, "train_tasks": 2, "eval_tasks": 2, "max_steps": 8}
    runpy.run_path(EXAMPLES / "paper_table.py")["main"](seeds=1, progress=False, **sizes)
    body = (tmp_path / "table.tex").read_text().split("\\midrule")[1].split("\\bottomrule")[0]
    rows = [line.split("&") for line in body.strip().splitlines()]
    assert [len(row) for row in rows] == [1 + 4] * 6 and rows[-1][0].strip() == "ours"
