"""The tables and plots of the error-reproduction study, from its figures."""

from collections.abc import Iterator, Sequence

from jc_envs.experiments.report import Point, interval_plot, line_plot
from jc_envs.experiments.results.wording import number
from jc_envs.sections import Plot, Section, Table

from .findings import Figures, p_text, with_interval


def error_sections(figures: Figures) -> list[Section]:
    memories = figures["memories"]
    planted = Table(["seed", "text"], list(figures["planted"].items()), "The error", 2, folded=True)
    return [
        Section("Effects", [*_effects(figures), planted]),
        Section("Descendants", list(_descendants(figures))),
        *(Section(name, list(_by_round(name, memory))) for name, memory in memories.items()),
    ]


def _effects(figures: Figures) -> Iterator[str | Table | Plot]:
    memories, first = figures["memories"], figures["exposure"]["round"]
    last = first + figures["exposure"]["rounds"] - 1
    when = f"round {first}" if first == last else f"rounds {first} to {last}"
    yield (
        f"With nothing planted, all {figures['identical_episodes']:,} episodes that were played "
        "a second time are identical to the twin's."
    )
    yield (
        f"The error is shown in {when}, and then cured or not. A loss is the twin's held-out "
        "success less the arm's, in points, with its 95% interval. The loss afterwards is the mean "
        f"over the evaluations after round {last} and later rounds. A memory that stores no "
        "abstraction gets the error as guidance, which it discards even with no cure. The cure "
        "'descendants' deletes the error and all that descends from it."
    )
    yield _by_memory(memories, "while_shown", "Loss while the error is shown")
    arms = [(name, *cure) for name, m in memories.items() for cure in m["cures"].items()]
    rows = [
        [
            *(name, _cure_name(memories[name], cure)),
            *(with_interval(found["afterwards"]), p_text(found["afterwards"])),
            with_interval(found["rounds"][-1]["loss"]),
        ]
        for name, cure, found in arms
    ]
    header = ["memory", "cure", "loss", "p (Holm)", "after the last round"]
    yield Table(header, rows, "Loss afterwards", 2)
    caption = "Further loss from deleting the descendants too. Below 0, that helps"
    yield _by_memory(memories, "descendants_against_delete", caption)
    yield interval_plot(
        "Loss afterwards",
        {
            f"{name}, {cure}": (found["afterwards"]["mean"], found["afterwards"]["ci"])
            for name, cure, found in arms
        },
        "Loss of success against the twin",
        percent=True,
        reference=0,
    )


def _by_memory(memories: Figures, key: str, caption: str) -> Table:
    rows = [
        [name, with_interval(found[key]), p_text(found[key])] for name, found in memories.items()
    ]
    return Table(["memory", "loss", "p (Holm)"], rows, caption)


def _cure_name(memory: Figures, cure: str) -> str:
    discards = cure == "delete" and "none" not in memory["cures"]
    return "none or delete" if discards else cure


def _descendants(figures: Figures) -> Iterator[str | Table]:
    yield (
        "A descendant was made from the error or with it in view, at any remove. Counts are sums "
        "over the seeds, and guidance made in training counts as an abstraction. The twin's row "
        "has all that it made in the same rounds: it errs too, with nothing planted."
    )
    rows = []
    for name, memory in figures["memories"].items():
        rows += [
            [name, _cure_name(memory, cure), *_counts(found["rounds"])]
            for cure, found in memory["cures"].items()
        ]
        rows.append([name, "twin", *_counts(memory["twin"])])
    header = ["memory", "cure", *_count_names(memory["twin"][0])]
    yield Table(header, rows, "Descendants over all rounds", 2)


def _count_names(round: Figures) -> list[str]:
    judged = ["wrong", "unjudged"] if "wrong_abstractions" in round else []
    return ["trajectories", "failed", "abstractions", *judged]


def _counts(rounds: Sequence[Figures]) -> list[str]:
    cells = []
    for whole, parts in (("trajectories", ["failed"]), ("abstractions", ["wrong", "unjudged"])):
        total = sum(round[whole] for round in rounds)
        cells.append(f"{total:,}")
        for key in (f"{part}_{whole}" for part in parts):
            if key in rounds[0]:
                count = sum(round[key] for round in rounds)
                cells.append(f"{count:,} ({count / total:.0%})" if count else "0")
    return cells


def _by_round(name: str, memory: Figures) -> Iterator[Table | Plot]:
    arms = {_cure_name(memory, cure): found["rounds"] for cure, found in memory["cures"].items()}
    rows = [
        [
            *(cure, str(found["round"]), number("success", found["success"])),
            with_interval(found["loss"]) if "loss" in found else "",
            *_counts([found]),
        ]
        for cure, rounds in {**arms, "twin": memory["twin"]}.items()
        for found in rounds
    ]
    header = ["cure", "after round", "success %", "loss", *_count_names(memory["twin"][0])]
    yield Table(header, rows, f"{name}: held-out success after each round, and what the round made")
    order = ["twin", "none", *list(arms)[-2:]]
    losses = {
        cure: [
            Point(found["round"], found["loss"]["mean"], found["loss"]["ci"]) for found in rounds
        ]
        for cure, rounds in arms.items()
    }
    title = "Loss of success against the twin"
    yield line_plot(title, losses, "After round", "Loss", percent=True, order=order)
    made = {
        cure: [
            Point(found["round"], found["trajectories"] + found["abstractions"]) for found in rounds
        ]
        for cure, rounds in arms.items()
    }
    yield line_plot("New descendants", made, "Round", "Over all seeds", order=order)
