"""`jc-envs train scorer`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs import Actor, UsageError
from jc_envs._util.terminal import echo
from jc_envs.agents.training.scorer import KEEP, QUESTIONS, train_scorer
from jc_envs.pruning.scoring import RERANKER

from .. import flags

FLAGS = flags.CONFIG + flags.ENV_ARGS + flags.RESUME + flags.MODEL


def command(
    ctx: typer.Context,
    env: Annotated[
        str, typer.Argument(help="An evidence env, or a file of your own questions.")
    ] = "HotpotQA-v0",
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("scorer.zip"),
    questions: Annotated[int, typer.Option(help="The most questions to search.")] = QUESTIONS,
    keep: Annotated[float, typer.Option(help="The mean share of the tokens to keep.")] = KEEP,
    reranker: Annotated[
        str, typer.Option(metavar="NAME", help="A cross-encoder, or none to go by words alone.")
    ] = RERANKER,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the questions.")] = 0,
) -> None:
    """Distil JointCore's searches into a pruner that calls no reader."""
    from jc_envs.agents.language.reader import Reader
    from jc_envs.agents.model_free.overlap_reader import OverlapReader
    from jc_envs.agents.models import load_model
    from jc_envs.evidence import EvidenceEnv
    from jc_envs.experiments.planning.envs import EnvMaker

    spec = flags.read_spec(ctx)
    tasks = EnvMaker.find(env, spec.env)("train")
    if not isinstance(tasks.unwrapped, EvidenceEnv):
        raise UsageError(f"{env} has no questions over records. Give one such as HotpotQA-v0.")
    reader: Actor = OverlapReader()
    if spec.model_spec:
        loaded = load_model(spec.model_spec, **spec.model.given())
        reader = Reader(loaded, spec.actor.prompts)
    elif flags.given(ctx).keys() & {flag.key for flag in flags.MODEL}:
        raise UsageError("The model's settings need a model's name. Add --model, or drop them.")
    else:
        echo("Model-free: it learns from a reader that matches words. Add --model for a real one.")
    was_there = out.exists()
    training = train_scorer(
        tasks,
        reader,
        out,
        questions=questions,
        keep=keep,
        reranker=None if reranker == "none" else reranker,
        seed=seed,
        resume=spec.resume,
    )
    cost = training.cost
    echo(f"{out} was already trained with these settings." if was_there else f"Saved {out}.")
    echo(
        f"It learned from {training.taught:,} of {cost.questions:,} questions. "
        f"The searches took {cost.calls:,} calls and {cost.tokens:,} tokens."
    )
    echo(f"Use it as the policy distilled:{out}")
