"""The order of `--help`: the options that most uses need, and then the others by topic."""

from typing import Any

MODEL = "--model --base-url"
COMMON = {
    "compare": f"--policy {MODEL} --out --dry-run --max-usd --eval-tasks --seeds --workers",
    "audit": f"--cases --decide --retrieve --match {MODEL} --out --html --dry-run",
    "prune": f"--question --decide {MODEL} --choices --expect",
}
"""A command that is not listed has in common its options without a topic, and the model's name."""
OTHERS = "More options"
FIRST_TOPICS = (None, "Size", "Results", OTHERS)


def put_common_first(command: Any) -> None:
    """Regroup a command's options. Its arguments keep their order."""
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    options = {param.opts[0]: param for param in command.params if param not in arguments}
    without_topic = [flag for flag, option in options.items() if option.rich_help_panel is None]
    common = COMMON.get(command.name, " ".join([*without_topic, MODEL])).split()
    topics: dict[str | None, list[Any]] = {topic: [] for topic in FIRST_TOPICS}
    for flag in dict.fromkeys([*common, *options]):
        if option := options.get(flag):
            option.rich_help_panel = None if flag in common else option.rich_help_panel or OTHERS
            topics.setdefault(option.rich_help_panel, []).append(option)
    command.params = [*arguments, *(option for group in topics.values() for option in group)]
