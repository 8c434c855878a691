"""Does advice that a model wrote help that model? And how do the other memories fare?"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from jc_envs import UsageError
from jc_envs.agents.language.synthesis import UNUSABLE
from jc_envs.experiments.planning.plan import Plan
from jc_envs.experiments.results.model import Summary
from jc_envs.experiments.results.wording import number, p_value
from jc_envs.experiments.running.store import open_run
from jc_envs.sections import Section, Table

from ..findings import Figures, Findings, study_figures, with_interval
from .runs import NOT_RANKED, RIVAL, Planner, Run, StudyPart, rival_plan, success_text

FIRST = {
    "policy": ["none", "trajectory", "abstraction"],
    "demos": 24,
    "rounds": 0,
    "eval_tasks": 24,
    "seeds": 1,
}
COMPARISON = {
    "policy": ["none", "placebo", "trajectory", "abstraction", "joint", "anti-persistence"],
    "demos": 24,
    "rounds": 2,
    "train_tasks": 16,
    # Enough for three seeds to find a gap of 15 points.
    "eval_tasks": 130,
    "seeds": 3,
}
OTHER_MEMORIES = (
    *("expel", "autorefine", "ace", "awm", "cheatsheet", "memp", "memrl", "reasoning-bank"),
)
OTHERS = {"demos": 16, "rounds": 1, "train_tasks": 16, "eval_tasks": 40, "seeds": 1}
# An episode is one line here, and a small model that repeats itself would fill a longer reply.
OTHERS_REPLY_TOKENS = {"awm": 256, "cheatsheet": 384, "reasoning-bank": 256}
OTHERS_SYNTHESIS_TOKENS = 192
STORED_TEXTS_SHOWN = 4


def first_look(planner: Planner) -> StudyPart:
    return _part(planner.plan(FIRST))


def comparison(planner: Planner) -> StudyPart:
    return _part(planner.plan(COMPARISON))


def other_memories(planner: Planner) -> StudyPart:
    if not (planner.given.model_spec or planner.given.policy):
        raise UsageError("The part 'others' needs a --model, since those memories write with one.")
    policies = ["none", *OTHER_MEMORIES]
    settings: dict[str, dict[str, Any]] = {
        name: {"reply_tokens": tokens} for name, tokens in OTHERS_REPLY_TOKENS.items()
    }
    if find_spec("mem0"):
        policies.append("mem0")
        # Mem0's default instructions alone are longer than a small model's context.
        settings["mem0"] = {"extraction": "procedure", "reply_tokens": 256}
    played = planner.given.policy or policies
    defaults = {
        **OTHERS,
        "policy": policies,
        "memory": {"synthesis_tokens": OTHERS_SYNTHESIS_TOKENS},
        "policies": {name: {"settings": settings[name]} for name in settings if name in played},
    }
    return _part(planner.plan(defaults))


def _part(plan: Plan) -> StudyPart:
    return StudyPart({"run": plan, "rival": rival_plan(plan)}, _conclude)


def _conclude(runs: Mapping[str, Run]) -> Findings:
    summary, rival = runs["run"].summary, runs["rival"].summary
    memories = {label: _figures(summary, label) for label in summary.policies}
    rows = [_row(summary, label, figures) for label, figures in memories.items()]
    rows.append([RIVAL, success_text(rival, "trajectory"), "", "", "", ""])
    header = [
        "memory",
        "success %",
        "against none",
        "p (Holm)",
        "tokens a task",
        "unusable replies",
    ]
    blocks: list[Any] = [
        Table(header, rows, "Success on the held-out messages, with 95% intervals"),
        f"The {RIVAL} is an algorithm that copies the desk of the most similar stored message. An "
        "unusable reply is one that a memory asked for and could not read.",
        _stored_texts(runs["run"]),
    ]
    found = {"memories": memories, "nearest_example": rival.policies["trajectory"].success}
    title = "Memories on labelled messages"
    return Findings("findings", title, study_figures(summary, **found), [Section("", blocks)])


def _figures(summary: Summary, label: str) -> Figures:
    policy, test = summary.policies[label], summary.difference("success", label, "none")
    seeds = len(policy.by_seed)
    written = (
        policy.synthesis_calls or 0
    ) * policy.episodes + policy.learning_calls_per_seed * seeds
    return {
        **policy.model_dump(include={"success", "success_ci", "unranked"}),
        "against_none": test and {"mean": test.difference, "ci": test.difference_ci},
        "p_holm": test and test.p_holm,
        "unusable_replies": policy.times(UNUSABLE) + policy.times("unread_verdicts"),
        "written_replies": round(written),
    }


def _row(summary: Summary, label: str, figures: Figures) -> list[str]:
    against_none = ["", ""]
    if figures["unranked"]:
        against_none = [NOT_RANKED, ""]
    elif figures["against_none"]:
        against_none = [with_interval(figures["against_none"]), p_value(figures["p_holm"])]
    written = figures["written_replies"]
    return [
        label,
        success_text(summary, label),
        *against_none,
        number("total_tokens", summary.policies[label].total_tokens),
        f"{figures['unusable_replies']:,} of {written:,}" if written else "",
    ]


def _stored_texts(run: Run) -> Table:
    """What each memory wrote last, for a person to read."""
    rows = []
    with open_run(run.folder) as store:
        for label in run.summary.policies:
            origins = store.origins(label, run.summary.seeds[0]).values()
            written = [each for each in origins if each.text and each.kind != "trajectory"]
            rows += [[label, each.kind, each.text] for each in written[-STORED_TEXTS_SHOWN:]]
    return Table(["memory", "kind", "text"], rows, "What the memories wrote", 3, folded=True)
