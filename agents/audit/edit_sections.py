"""How findings are put to a reader, for `audit` and `lint` alike."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from jc_envs.sections import Block, Card, Section

from ..store import Edit
from .wording import counted

_ACTIONS = {
    "remove": "The plan removes it.",
    "rewrite": "The plan rewrites it.",
    "review": "It stays until you decide.",
}


@dataclass(frozen=True)
class Detail:
    """How many findings of a kind are listed, and how many characters of each text."""

    items: int
    width: int

    def cut(self, text: str) -> str:
        return text if len(text) <= self.width else text[: self.width - 1] + "…"

    def card(self, id: str, text: str, fields: Sequence[tuple[str, str]]) -> Card:
        return Card(self.cut(text), id, [(name, self.cut(value)) for name, value in fields])

    def section(self, title: str, blocks: Sequence[Block], next_step: str = "") -> Section:
        shown = list(blocks[: self.items])
        if len(blocks) > self.items:
            shown.append(f"There are {len(blocks) - self.items:,} more, which --json lists.")
        if shown and next_step:
            shown.append(f"Next step: {next_step}")
        return Section(title, shown)


FOR_TERMINAL = Detail(items=20, width=300)
FOR_PAGE = Detail(items=2_000, width=5_000)


def action_fields(edit: Edit) -> list[tuple[str, str]]:
    """What a card says about its edit."""
    fields = [] if edit.text is None else [("new text", edit.text)]
    return [*fields, (f"finding {edit.code}", _ACTIONS[edit.do])]


def changes_section(
    name: str, edits: Sequence[Edit], plan_file: str | None, cleaned_file: str | None = None
) -> Section:
    """What was written, what would change, and how to go on."""
    removals, rewrites, reviews = (
        len({edit.id for edit in edits if edit.do == action}) for action in _ACTIONS
    )
    lines = [f"{re.sub('^the ', 'The ', name)} was not changed."]
    if cleaned_file:
        less = f"with {counted(removals, 'record')} removed" if removals else "with nothing removed"
        lines.append(f"A copy {less} was written to {cleaned_file}.")
    content = (
        f"would remove {counted(removals, 'record')}, rewrite {rewrites:,} and leave {reviews:,} "
        "for review"
    )
    if plan_file and edits:
        lines.append(f"The plan was written to {plan_file}. It {content}.")
        lines.append(f"Read it, and then run: jc-envs apply {shlex.quote(plan_file)}")
    elif plan_file:
        lines.append(f"The plan was written to {plan_file}, and has no edits.")
    elif edits:
        lines.append(f"No plan was written. It {content}. To get it, add --plan plan.json.")
    return Section("Changes", [" ".join(lines)])
