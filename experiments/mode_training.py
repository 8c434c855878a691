"""Training a mode policy on a registered env, with the actor and the tasks of a comparison."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from jc_envs import Actor, UsageError
from jc_envs.agents.memories import load_memory, make_memory
from jc_envs.agents.memories.anti_persistence import AntiPersistenceMemory
from jc_envs.agents.memories.modes import LoggedOutcome
from jc_envs.agents.models import LanguageModel
from jc_envs.agents.training.mode import MAX_STEPS, STEPS, train_mode_policy

from .planning.identity import portable
from .planning.plan import make_plan
from .planning.samples import balanced_sample
from .planning.spec import ConfigSource, load_spec
from .running.playing import demonstrate

_MEMORY = "anti-persistence"
_ONLY_FOR_COMPARISONS = {
    *("eval_tasks", "split_tasks", "held_out_tasks", "training_tasks", "rounds", "batch_size")
}
_VOUCHED_FOR_BY_RESUME = {"env_source", "actor_source"}


def train_mode(
    env_id: str,
    out: str | Path = "mode.zip",
    *,
    algorithm: str = "ppo",
    steps: int = STEPS,
    seed: int = 0,
    from_run: str | Path | None = None,
    env_args: Mapping[str, Any] | None = None,
    demos: int | None = None,
    max_steps: int | None = None,
    model: str | LanguageModel | None = None,
    actor: str | Actor | None = None,
    config: ConfigSource = None,
    progress: bool = True,
    tensorboard: str | Path | None = None,
    resume: bool | None = None,
) -> str:
    """Train a mode policy on the env's training tasks, and return its spec for `compare`.

    The same call goes on after a stop. A file at `out` is never overwritten: if it was trained with
    other settings, the call is refused.

    Args:
        algorithm: ``"ppo"`` or ``"dqn"``.
        steps: Episodes to play. With `from_run` it may be 0.
        from_run: A finished run, or one saved memory, whose outcome logs the policy starts from.
        max_steps: The step limit of an episode.
        tensorboard: A folder for the training's curves.

    The other arguments are those of `compare`. The memory learns after each `train_tasks` episodes.
    """
    earlier = [] if from_run is None else _memories_with_logs(Path(from_run).expanduser())
    loaded = load_spec(
        config,
        env_id=env_id,
        policy=_MEMORY,
        env=dict(env_args or {}),
        model_spec=model,
        actor_spec=actor,
        demos=demos,
        max_steps=max_steps,
        rounds=1,
        resume=resume,
    ).model_copy(update={"policies": {}})
    if loaded.protocol != "frozen":
        raise UsageError(
            f"Training follows no protocol. Take {loaded.protocol!r} out of the settings."
        )
    plan = make_plan(loaded)
    player, for_memory = plan.players[_MEMORY], plan.model and plan.model.synthesis
    memory = make_memory(_MEMORY, model=for_memory, settings=loaded.memory, seed=seed)
    description = plan.description
    settings = {
        key: value
        for key, value in description.settings().items()
        if key not in _ONLY_FOR_COMPARISONS | _VOUCHED_FOR_BY_RESUME
    }
    with closing(plan.make_env("train")) as env:
        shown = (demonstrate(env, job) for job in plan.samples.demonstration_jobs(seed))
        memory.learn([*plan.imported, *(found.episode for found in shown if found)])
        train_mode_policy(
            env,
            memory,
            player.actor,
            Path(out).expanduser(),
            algorithm=algorithm,
            steps=steps,
            seed=seed,
            round_size=loaded.train_tasks,
            tasks=balanced_sample(
                plan.samples.training, min(max(steps, 1), MAX_STEPS), "modes", seed
            ),
            logs=[_outcome_log(each) for each in earlier],
            met_before=memory.met_tasks.union(*(each.met_tasks for each in earlier)),
            settings=settings | portable(loaded.memory.model_dump()),
            show_progress=progress,
            tensorboard=tensorboard,
            doubt=plan.doubt or plan.policies[0].doubt,
            resume=loaded.resume,
            named=description.named,
            budget=player.budget,
            count_tokens=player.count_tokens,
        )
    return f"{_MEMORY}:{out}"


def _outcome_log(memory: AntiPersistenceMemory) -> list[LoggedOutcome]:
    """The memory's log, less what is in quarantine."""
    hidden = set(memory.quarantined)
    return [entry for entry in memory.outcomes if entry.episode not in hidden]


def _memories_with_logs(source: Path) -> list[AntiPersistenceMemory]:
    """The anti-persistence memories in a run's folder, or the one in a file."""
    paths = [source]
    if not source.is_file():
        paths = list(filter(_names_the_memory, sorted(source.glob("memories/*.json"))))
    memories = [each for each in map(load_memory, paths) if isinstance(each, AntiPersistenceMemory)]
    if not any(map(_outcome_log, memories)):
        raise UsageError(
            f"{source} holds no outcome log. Give the --out folder of a finished jc-envs compare "
            f"with -p {_MEMORY} and at least one round."
        )
    return memories


def _names_the_memory(path: Path) -> bool:
    """A run also holds users' memories, in formats of their own."""
    with path.open("rb") as file:
        return f'"{_MEMORY}"'.encode() in file.read(200)
