"""The tables that the terminal and the page share. One that does not apply has no rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .model import Means, Spending, Summary
from .outcomes import MEASURED
from .wording import ABSENT, figure, heading, number, scores_f1, span

_PRUNING = ("episodes", "success", "sufficient", "minimum", "saving", "selection_calls", "queries")
_CONDITIONS = {
    "condition_holds": "Pruning, where the condition holds",
    "condition_fails": "Pruning, where the condition fails and the empty memory is enough",
}
_PROTOCOL = {
    "gain": "Gain over no memory",
    "forward_transfer": "Forward transfer",
    "forgetting": "Forgetting",
    "misled": "When misled",
    "repaired": "When repaired",
    "repair": "Repair, all tasks",
    "repair_on_flipped": "Repair, flipped tasks",
}
_LEVELS = ("forgetting", "misled", "repaired")


@dataclass(frozen=True)
class Cell:
    """A figure in a table.

    Attributes:
        detail: Smaller text beside it, such as its interval.
        strong: Whether it stands out.
        shade: The depth of its background, from 0 to 1.
        bar: A mean and its interval, each from 0 to 1, to draw beside it.
    """

    text: str
    detail: str = ""
    strong: bool = False
    shade: float | None = None
    bar: tuple[float, float, float] | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Table:
    """A table whose first `text_columns` are words. A `folded` one opens from its caption."""

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    text_columns: int = 1
    folded: bool = False


def means_table(
    summary: Summary, rows: Mapping[str, Means], names: Sequence[str], caption: str
) -> Table:
    cells = [[label, *(figure(own, name) for name in names)] for label, own in rows.items()]
    return Table(["Policy", *(heading(summary, name) for name in names)], cells, caption)


def oracle_tables(summary: Summary) -> Iterator[Table]:
    for group, caption in _CONDITIONS.items():
        rows = {
            k: own.pruning[group] for k, own in summary.complete.items() if group in own.pruning
        }
        yield means_table(summary, rows, _PRUNING, caption)


def evidence_table(summary: Summary) -> Table:
    """The answers beside the evidence that was kept, and all that the reader read for them."""
    complete = summary.complete
    names = [n for n in MEASURED if any(own.figure(n) is not None for own in complete.values())]
    answers = [
        n for n in names if n == "judge_score" or (n == "answer_f1" and not scores_f1(summary))
    ]
    read = "prompt_tokens" if summary.about.model else "memory_read"
    columns = ["score", *answers, *(n for n in names if "evidence" in n), "memory_cost", read]
    caption = "Evidence: means per question. What is read includes selection"
    return means_table(summary, complete if names else {}, columns, caption)


def protocol_table(summary: Summary) -> Table:
    found = {label: own.protocol for label, own in summary.complete.items() if own.protocol}
    names = [name for name in _PROTOCOL if any(name in own for own in found.values())]

    def cell(label: str, name: str) -> Cell:
        measure, sign = found[label].get(name), "" if name in _LEVELS else "+"
        if measure is None:
            return Cell(ABSENT)
        return Cell(number("success", measure.mean, sign), span("success", measure.ci, sign))

    return Table(
        ["Policy", *(_PROTOCOL[name] for name in names)],
        [[label, *(cell(label, name) for name in names)] for label in found],
        f"The {summary.about.protocol} protocol: score × 100, with 95% intervals",
    )


def spending_table(summary: Summary, *, training: bool = False) -> Table:
    """Tokens and dollars by purpose."""

    def cells(own: Spending) -> list[str]:
        tokens = own.prompt, own.cached, own.reply, own.thinking
        return [*(number("prompt_tokens", count) for count in tokens), number("usd", own.usd)]

    return Table(
        ["Policy", "Purpose", "Prompt tokens", "of them cached", "Reply tokens", "of them thinking",
         "US dollars"],
        [
            [label, purpose, *cells(own)]
            for label, policy in summary.policies.items()
            for purpose, own in (policy.training_tokens if training else policy.tokens).items()
            if own.prompt or own.reply
        ],
        "Training and learning: means per seed" if training else "Tokens: means per held-out task",
        text_columns=2,
    )  # fmt: skip


def memory_table(summary: Summary) -> Table:
    """Each memory after its last update."""
    found = {k: own.memory_facts for k, own in summary.played.items() if own.memory_facts}
    names = sorted({name for facts in found.values() for name in facts.figures})
    header = ["Policy", "Outcomes", "Items", "Saved size (kB)", "Learning tokens", "Learning (s)"]
    rows = []
    for label, facts in found.items():
        size = None if facts.bytes is None else facts.bytes / 1000
        tokens = summary.policies[label].learning_tokens_per_seed
        rows.append(
            [
                *(label, "judges for itself" if facts.judges_itself else "told the truth"),
                *(number("steps", own) for own in (facts.items, size, tokens)),
                number("steps", facts.learning_seconds),
                *(plain(facts.figures.get(name)) for name in names),
            ]
        )
    return Table([*header, *names], rows, "Memories: means per seed", text_columns=2)


def measures_table(summary: Summary) -> Table:
    """What an env of the user's own measures."""
    found = {label: own.measures for label, own in summary.played.items() if own.measures}
    names = sorted({name for own in found.values() for name in own})
    rows = [[label, *(plain(own.get(name)) for name in names)] for label, own in found.items()]
    return Table(["Policy", *names], rows, "The env's own figures: means per held-out task")


def sweep_table(summary: Summary) -> Table:
    name, sweep = summary.about.headline, summary.sweep
    keys, points = (sweep.keys, sweep.points) if sweep else ([], [])
    # A point is chosen by its score.
    names = list(dict.fromkeys([name, *["score"] * any(p.score != p.success for p in points)]))
    rows: list[list[str | Cell]] = [
        [
            *(point.policy, *(str(point.values.get(key, ABSENT)) for key in keys)),
            *(
                Cell(number(n, getattr(point, n)), span(n, getattr(point, f"{n}_ci")))
                for n in names
            ),
            Cell("chosen" * (point.chosen and bool(point.values)), strong=True),
        ]
        for point in points
    ]
    header = ["Policy", *keys, *(heading(summary, n) for n in names), ""]
    return Table(header, rows, "The sweep, on dev: no held-out result", 1 + len(keys))


def plain(value: float | None) -> str:
    """A figure of unknown scale."""
    return ABSENT if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
