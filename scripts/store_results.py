"""Printing and writing what `audit`, `lint` and `prune` have found."""

from pathlib import Path
from typing import Any

from jc_envs._util.terminal import echo
from jc_envs.agents.audit.protecting import Inputs, would_spoil

EXIT_FOUND = 3
PRINTED = Path("-")


def check_results(
    inputs: Inputs, json_file: Path | None, others: dict[str, Path | None] | None = None
) -> None:
    """Refuse outputs that would replace an input. Only --json may name the baseline."""
    inputs.check(others or {})
    written = None if json_file == PRINTED else json_file
    inputs.without_baseline().check({**(others or {}), "--json": written})


def show_result(
    result: Any,
    inputs: Inputs,
    json_file: Path | None,
    html: Path | None = None,
    is_worse: bool = False,
) -> None:
    """Write the files that were asked for, and print the result as text or JSON."""
    # The files come first, since printing fails if the reader of a pipe has gone.
    if json_file and would_spoil(inputs.baseline, json_file, is_worse):
        echo(f"{json_file} is the baseline, so this worse result did not replace it.", err=True)
    elif json_file and json_file != PRINTED:
        inputs.write(json_file, result.to_json())
    if html:
        from jc_envs.experiments.report import page_text

        inputs.write(html, page_text(result.document(for_page=True)))
    if json_file == PRINTED:
        print(result.to_json(), end="")
    else:
        echo(result)
