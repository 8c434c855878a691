"""The envs of a run: the one that is scored, and the one in which memories learn."""

from dataclasses import dataclass, replace

from jc_envs import UsageError
from jc_envs.registry import envs

from .protocols import find_protocol
from .spec import RunSpec
from .task_lists import TaskList, read_task_list
from .tasks import EnvMaker


@dataclass(frozen=True)
class Envs:
    """`training` is `scored` itself, unless memories learn in another env."""

    scored: EnvMaker
    training: EnvMaker
    task_list: TaskList | None


def with_implied_settings(spec: RunSpec) -> RunSpec:
    """Refuse settings that contradict each other, and set those that follow from others."""
    if "split" in spec.env or "split" in spec.train_env_args:
        raise UsageError("A comparison chooses the splits itself. To tune, use --eval-split dev.")
    if (env := envs().get(spec.env_id or "")) and env.compared_as:
        spec = spec.changed(env_id=env.compared_as)
    protocol = find_protocol(spec.protocol)
    if spec.train_env_args and not spec.train_env:
        spec = spec.changed(train_env=spec.env_id)
    if spec.train_env and "train_env" not in protocol.reads:
        raise UsageError("Training in another env is a protocol. Add --protocol transfer.")
    if not protocol.has_rounds and not spec.train_env:
        if spec.eval_every:
            raise UsageError(f"{spec.protocol} has no rounds to evaluate. Drop --eval-every.")
        spec = spec.changed(rounds=0)
    if spec.task_list:
        spec = spec.changed(eval_split="all")
    return spec


def find_envs(spec: RunSpec) -> Envs:
    if not spec.env_id:
        raise UsageError("Name the env, such as JointCore-v0. `jc-envs list` has them all.")
    step_limit = {"max_episode_steps": spec.max_steps} if spec.max_steps else {}
    scored = EnvMaker.find(spec.env_id, spec.env | step_limit)
    task_list = None
    if spec.task_list:
        task_list = read_task_list(spec.task_list, scored.spec.id)
        published = dict(task_list.env_args)
        if task_list.step_limit:
            published["max_episode_steps"] = task_list.step_limit
        scored = replace(scored, arguments={**published, **scored.arguments})
    training = scored
    if spec.train_env:
        training = EnvMaker.find(spec.train_env, spec.train_env_args | step_limit)
    return Envs(scored, training, task_list)
