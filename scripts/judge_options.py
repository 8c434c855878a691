"""What `prune` and the model-stage studies share: a model that judges subsets of a memory."""

from pathlib import Path
from typing import Annotated, Any

import typer

ModelConfig = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="A TOML file of settings. Only its model table is used.",
        rich_help_panel="Model",
    ),
]
Dtype = Annotated[
    str | None,
    typer.Option(
        metavar="TYPE",
        help="A local model's number type: float32, bfloat16 or float16.",
        rich_help_panel="Model",
    ),
]
Prompts = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="A folder of prompt files that replace ours.", rich_help_panel="Model"
    ),
]
MaxQueries = Annotated[int, typer.Option(min=0, help="The most subsets that one search may try.")]


def model_settings(config: Path | None, **options: Any) -> dict[str, Any]:
    """The file's settings for `load_model`, and over them each option that was given."""
    given = {name: value for name, value in options.items() if value is not None}
    if config is None:
        return given
    from jc_envs.experiments.planning.config import load_config

    return load_config(config, {}).model.model_dump(exclude_unset=True) | given
