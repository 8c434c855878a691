"""A player behind a loopback server that knows each task's solution. It checks plumbing only."""

import json
import random
import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from mock_server import MockServer

from jc_envs import TaskEnv
from jc_envs.agents import load_model
from jc_envs.agents.memories import MEMORIES
from jc_envs.agents.retrieval import make_embedder
from jc_envs.experiments import compare
from jc_envs.experiments.running.store import open_run


def _other_grammar(action):
    moved = re.sub(r"^put (.*) in/on ", r"move \1 to ", action)
    return moved if moved != action else re.sub(r"^move (\w+ \d+) to ", r"put \1 in/on ", action)


SHAPES = {
    "plain": "{}".format,
    "action-tag": "<think>Not look.</think>\n<action>{}</action>".format,
    "other-tags": "<summary>I could look.</summary>\n<answer>{}</answer>".format,
    "act-label": "Think: This is next.\nAct: {}".format,
    "thought-then-unlabelled": "Thought: This is next.\n{}".format,
    "json": lambda action: f"```json\n{json.dumps({'thought': 'Next.', 'action': action})}\n```",
    "boxed": "The answer is \\boxed{{{}}}".format,
    "trailing-remark": "Action: `{}` (it has not been tried)".format,
    "prose-then-action": "I must do this before I click[buy now] or look.\n\n{}".format,
    "end-token": "Action: {}<|im_end|>".format,
    "invented-observation": "Action: {}\nObservation: Done.\nAction: look".format,
    # Only where actions are listed in words:
    "prose": "To look for it, I will {}.".format,
    "other-grammar": lambda action: f"Action: {_other_grammar(action)}",
}
ANY_ENV = list(SHAPES)[:-2]
_WORDS = "Check each likely place in turn, and use the exact name of what you see there. " * 3
_ADVICE = {
    "Verdict:": "It did.\nVerdict: success",
    "Workflow:": f"Workflow: @\n1. {_WORDS}\n2. {_WORDS}",
    "Title:": f"Title: @\nAdvice: {_WORDS}",
    "<cheatsheet>": f"<cheatsheet>\n- {_WORDS}\n- @ {_WORDS}\n</cheatsheet>",
    "AGREE": f"ADD: @ {_WORDS}",
    "": f"- @ {_WORDS}\n- {_WORDS}",
}
_MEMORY = re.compile(r"from earlier experience:\n\n(.*)\n\nYour task: ", re.DOTALL)


class Player:
    """It follows the env from the side, so it needs a run with one worker.

    Attributes:
        shapes: The shapes of reply, taken in turn.
        wanders: Whether it never finishes one task in three, which makes the longest prompts.
        asked: For each step, the task, the number of earlier steps and the request's messages.
    """

    def __init__(self):
        self.shapes, self.wanders, self.asked = ["plain"], False, []
        self._solutions, self._request, self._env, self._steps = {}, None, None, 0

    def serve(self, body):
        messages = body["messages"]
        if not messages[0]["content"].startswith("You carry out a task"):
            advice = next(text for sign, text in _ADVICE.items() if sign in str(messages[-1]))
            return advice.replace("@", f"Note {len(self.asked)}.")
        self._request = messages
        seen, _, listed = messages[-1]["content"].partition("\nPossible actions:\n")
        # The check before a run asks about other tasks than the one that the env is at.
        scene = self._env.scene
        checking = listed and not self._steps and (scene is None or scene.observation not in seen)
        action = listed.splitlines()[0] if checking else self._action()
        return SHAPES[self.shapes[len(self.asked) % len(self.shapes)]](action)

    def _action(self):
        task_id, scene = self._env.task_id, self._env.scene
        solution = self._solutions[task_id] or ["look around"]
        if self.wanders and random.Random(task_id).random() < 1 / 3:
            options = scene.actions or [a for a in solution if not a.startswith("click")]
            harmless = [a for a in options if not re.match(r"click\[buy|focus", a)]
            return random.Random(f"{task_id}{self._steps}").choice(harmless)
        return solution[min(self._steps, len(solution) - 1)]

    def reset(self, env, true_reset, **arguments):
        task_id = (arguments.get("options") or {}).get("task_id")
        if task_id and task_id not in self._solutions:
            self._solutions[task_id] = env.demonstrate(task_id)
        self._env, self._steps, self._request = env, 0, None
        return true_reset(env, **arguments)

    def step(self, env, true_step, action):
        if self._request:
            self.asked.append((env.task, self._steps, self._request))
        self._steps, self._request = self._steps + 1, None
        return true_step(env, action)

    def solver_success(self, task_id, step_limit):
        return 0 < len(self._solutions[task_id] or ()) <= step_limit


@contextmanager
def playing():
    """The player, and a model with a context of 8,192 tokens that it answers for."""
    player, reset, step = Player(), TaskEnv.reset, TaskEnv.step
    with (
        MockServer(serve=player.serve) as server,
        mock.patch.object(TaskEnv, "reset", lambda env, **more: player.reset(env, reset, **more)),
        mock.patch.object(TaskEnv, "step", lambda env, action: player.step(env, step, action)),
    ):
        server.requests = mock.Mock(append=len)  # A whole run's requests would fill the RAM.
        model = load_model("openai:mock", base_url=server.url, cache=False, context_size=8192)
        model.embed = embed = mock.Mock(side_effect=make_embedder())
        embed.for_policy = lambda label: embed
        yield player, model


def _run(env_id, policies, model, **options):
    """Every episode's row and transcript."""
    with tempfile.TemporaryDirectory() as folder:
        compare(env_id, policies, out=folder, model=model, seeds=1, progress=False, **options)
        with open_run(Path(folder)) as store:
            assert not [crash for policy in policies for crash in store.crashes(policy)]
            rows = [row for policy in policies for row in store.rows(policy)]
            return [(row, store.transcript(row.policy, row.seed, row.id)) for row in rows]


def play_in_shapes(player, model, env_id, env_args, shapes, tasks):
    """The rows of a run with no memory, in which the player writes these shapes in turn."""
    player.shapes, player.wanders = shapes, False
    played = _run(env_id, ["none"], model, env_args=env_args, eval_tasks=tasks, demos=0, rounds=0)
    player.asked.clear()
    return [row for row, _ in played]


def account_for_memory(player, model, env_id, env_args, **sizes):
    """Run every built-in memory with its defaults, and hold its account against the requests."""
    player.shapes, player.wanders = ["plain"], True
    # Mem0's default instructions alone exceed this context.
    config = {"policies": {"mem0": {"settings": {"extraction": "procedure"}}}}
    played = _run(env_id, list(MEMORIES), model, env_args=env_args, config=config, **sizes)
    counted, miscounted, steps, losing, with_memory = Counter(), 0, Counter(), Counter(), set()
    for row, transcript in played:
        texts = {record.id: record.text for record in transcript.offered}
        shown = [[texts[id] for id in ids] for ids in transcript.shown]
        counted.update((transcript.episode.task, "".join("".join(s).split())) for s in shown)
        miscounted += row.figures["memory_cost"] != sum(len(t) for step in shown for t in step)
        steps[row.policy] += row.steps
        losing[row.policy] += row.figures.get("prompts_losing_steps", 0)
        with_memory |= {row.policy} if row.figures["memory_cost"] else set()
    received, lost_task, lost_step = Counter(), 0, 0
    for task, earlier, (system, *turns) in player.asked:
        memory = _MEMORY.search(system["content"])
        received[task, "".join(memory[1].split()) if memory else ""] += 1
        lost_task += task not in system["content"]
        lost_step += sum(turn["role"] == "assistant" for turn in turns) < earlier
    player.asked.clear()
    assert lost_step == losing.total(), "the run miscounts the prompts that lost a step"
    return {
        "prompts": received.total(),
        "memories that were shown": len(with_memory),
        "prompts whose memory was miscounted": miscounted
        + max((counted - received).total(), (received - counted).total()),
        "prompts that lost task text": lost_task,
        "percent that lost a step, for the worst memory": max(
            100 * losing[policy] / steps[policy] for policy in steps
        ),
    }
