"""Finding each trajectory's task in the env, keeping held-out ones out, and replaying the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gymnasium.wrappers import TimeLimit

from jc_envs import Decision, Episode, Observation, Step, UsageError
from jc_envs._util.progress import progress
from jc_envs._util.seeding import stable_seed
from jc_envs.chat.placements import has_placements
from jc_envs.task_env import hook
from jc_envs.wrappers.episode import play_episode

from ..envs import Env, EnvMaker
from .formats import read_trajectories

MOST_SEARCHED = 20_000
_NO_STEP_LIMIT = 2**31
# WebShop draws the cap anew at each start.
_PRICE_CAP = re.compile(r",? and price lower than [\d.]+ dollars")
_TOOL_CALL = re.compile(r"([\w-]+)\((\{.*\})\)", re.S)
_PLACEMENT = re.compile(r"(?:put|move) (\w+ \d+) (?:in/on|in|on|to) (\w+ \d+)", re.I)


@dataclass(frozen=True)
class Imported:
    """Episodes for a memory to start from, a `note` on what became of them, and their `digest`."""

    episodes: list[Episode]
    note: str
    digest: str


def import_trajectories(
    paths: str | Path | Iterable[str | Path], make_env: EnvMaker, held_out: Collection[str]
) -> Imported:
    """Read the files. An episode of one of the env's tasks is replayed, or refused if held out."""
    files = [paths] if isinstance(paths, (str, Path)) else paths
    written = [each for path in files for each in read_trajectories(Path(path).expanduser())]
    episodes: list[Episode] = []
    refused: list[str] = []
    counts: Counter[str] = Counter()
    unlimited = {**make_env.arguments, "max_episode_steps": _NO_STEP_LIMIT}
    with closing(replace(make_env, arguments=unlimited)("all")) as env:
        finder = _TaskFinder(env, held_out)
        for each in written:
            episode = each.episode
            tasks, replay = finder.find(episode)
            if barred := [task for task in tasks if task in held_out]:
                refused.append(f"{each.place} is task {barred[0]}")
                continue
            if replay:
                counts["replayed"] += 1
                if each.has_outcome and abs(replay.score - episode.score) > 0.01:
                    counts["ended otherwise than written, and count as replayed"] += 1
                episode = replay
            else:
                counts["taken as written, unchecked"] += 1
                if not each.has_outcome:
                    counts["of those state no outcome, and count as wins"] += 1
                episode = _as_written(episode, hook(env, "action_syntax"), len(episodes))
            if _actions(episode) != _actions(each.episode)[: len(episode.steps)]:
                counts["translated to the env's grammar"] += 1
            episodes.append(
                replace(episode, id=f"import-{len(episodes)}", demonstration=episode.success)
            )
    examples = "; ".join(refused if len(refused) <= 3 else [*refused[:3], "..."])
    if not episodes:
        raise UsageError(
            f"Every trajectory is of a held-out task ({examples}), so a memory would be shown the "
            "answers. Give trajectories of training tasks."
        )
    told = "; ".join(f"{count:,} {what}" for what, count in counts.items())
    wins = sum(episode.success for episode in episodes)
    note = f"Trajectories imported: {len(episodes):,}, of which {wins:,} won ({told})."
    if refused:
        note += f" Refused, as they are of held-out tasks: {len(refused):,} ({examples})."
    return Imported(episodes, note, f"{stable_seed(*map(_course, episodes)):016x}")


class _TaskFinder:
    def __init__(self, env: Env, held_out: Collection[str]) -> None:
        self._env = env
        self._ids = frozenset(hook(env, "task_ids"))
        self._held_out = held_out

    def find(self, episode: Episode) -> tuple[list[str], Episode | None]:
        """The tasks that the episode may be of, and its replay if it can be played."""
        looks = _looks(episode.task, episode.steps[0].observation)
        # A game file's path ends in the id.
        parts = episode.task_id.replace("\\", "/").removesuffix("/game.tw-pddl").split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        if named := next((ending for ending in endings if ending in self._ids), None):
            task, things = self._open(named)
            # ALFWorld's releases word a task differently.
            if task == looks[0] or (things and things == looks[1]):
                return [named], _replay(self._env, named, episode.steps)
            # A bare number may as well be another benchmark's.
            if not named.isdecimal():
                return [named], None
        # Of the tasks that begin alike, it is one that also goes on most like it.
        replays = [_replay(self._env, t, episode.steps) for t in self._by_looks.get(looks, ())]
        fits = [
            sum(a == b for a, b in zip(_in_view(r), _in_view(episode), strict=False))
            for r in replays
        ]
        best = [replay for replay, fit in zip(replays, fits, strict=True) if fit == max(fits)]
        # A replay that ends worse may be of a task that only looks the same.
        sure = next((replay for replay in best if replay.score >= episode.score), None)
        return [replay.task_id for replay in best], sure

    @cached_property
    def _by_looks(self) -> dict[tuple[str, frozenset[str]], list[str]]:
        searched = self._ids if len(self._ids) <= MOST_SEARCHED else self._ids & {*self._held_out}
        found = defaultdict(list)
        with progress("Looking for the trajectories' tasks", len(searched)) as advance:
            for task_id in sorted(searched):
                found[self._open(task_id)].append(task_id)
                advance()
        return found

    def _open(self, task_id: str) -> tuple[str, frozenset[str]]:
        observation, _ = self._env.reset(seed=0, options={"task_id": task_id})
        return _looks(observation["task"], observation["observation"])


def _looks(task: str, opening: str) -> tuple[str, frozenset[str]]:
    """A task's words, and the numbered things in view, which tell ALFWorld's rooms apart."""
    words = re.findall(r"\w+", _PRICE_CAP.sub("", task.lower()))
    return " ".join(words), frozenset(re.findall(r"[a-z]+ \d+", opening.replace(task, "")))


def _in_view(episode: Episode) -> list[frozenset[str]]:
    return [_looks(episode.task, step.observation)[1] for step in episode.steps]


def _replay(env: Env, task_id: str, steps: Sequence[Step]) -> Episode:
    translate = getattr(env.unwrapped, "translate", str)

    def actor(observation: Observation, history: Sequence[Step], seed: int) -> Decision:
        step = steps[len(history)]
        action = _as_tool_call(step.action) if observation.get("tools") else step.action
        return Decision(translate(action), step.thought)

    options = {"task_id": task_id}
    return play_episode(TimeLimit(env, len(steps)), actor, seed=0, options=options).episode


def _as_tool_call(action: str) -> str:
    """A chat's ``name({...})`` as the JSON that an env with tools takes."""
    call = _TOOL_CALL.fullmatch(action)
    return f'{{"name": "{call[1]}", "arguments": {call[2]}}}' if call else action


def _as_written(episode: Episode, syntax: str, number: int) -> Episode:
    """Without what its own run showed it, and with placements as the env's games want them."""
    form = r"put \1 in/on \2" if "in/on" in syntax else r"move \1 to \2"
    steps = episode.steps
    if has_placements(syntax):
        steps = tuple(replace(s, action=_PLACEMENT.sub(form, s.action)) for s in steps)
    # Its id must not pass for one of this env's tasks.
    task_id = f"imported:{episode.task_id or number}"
    outcome = episode.final_observation, episode.success, episode.score
    kept = Episode("", task_id, episode.task, steps, *outcome, records=episode.records)
    return replace(kept, task_digest=episode.task_digest)


def _actions(episode: Episode) -> list[str]:
    return [step.action for step in episode.steps]


def _course(episode: Episode) -> str:
    seen = [step.observation for step in episode.steps]
    return ascii((episode.task, seen, _actions(episode), episode.final_observation, episode.score))
