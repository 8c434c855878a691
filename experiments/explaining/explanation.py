"""What `explain` found, for a program and for a reader."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

from jc_envs import Origin, Record
from jc_envs._util.terminal import visible
from jc_envs.agents.audit.wording import counted
from jc_envs.agents.store import Masker

FORMAT = 1
MOST_LINES = 12
MOST_IDS = 5
MOST_ANCESTORS = 3
WIDEST_LINE = 400

Verdict = Literal["explained", "no-removal-helps", "none-found", "not-repeated", "succeeded"]


@dataclass(frozen=True)
class Explanation:
    """Why an episode failed. `str` gives it in words.

    Attributes:
        episode: ``LABEL/SEED/ID``.
        verdict: ``explained``; ``no-removal-helps``, where every removal was tried;
            ``none-found``, where the budget ended first; ``not-repeated``; or ``succeeded``.
        records: All that could be removed: what the memory recalled, and then the env's own.
        env_records: The ids of the env's own.
        removals: The smallest removals that were seen to bring success, as ids.
        smallest: Whether every smaller removal was tried. The env's own records are left out of
            that as long as a removal of recalled ones works.
        suspects: The records of a smallest removal, and those that can go in the place of one of
            them. The episode succeeds without them all.
        causes: With the other suspects removed and all else kept, each of these sets brings the
            failure back, and needs every one of its records for that.
        origins: Where the suspects came from, and all their ancestors, by id.
        replays: Episodes played with records removed, for the search.
        checks: Further episodes, played to see that results repeat.
        calls: The acting and selection calls of both, cached or not.
        paid_calls: Those that reached a model.
        quarantined: The ids that are out of use in the copy of the memory, if one was written.
    """

    episode: str
    task_id: str
    task: str
    verdict: Verdict
    records: tuple[Record, ...] = ()
    env_records: tuple[str, ...] = ()
    removals: tuple[tuple[str, ...], ...] = ()
    smallest: bool = False
    suspects: tuple[str, ...] = ()
    causes: tuple[tuple[str, ...], ...] = ()
    origins: Mapping[str, Origin] = field(default_factory=dict)
    replays: int = 0
    checks: int = 0
    calls: int = 0
    paid_calls: int = 0
    tokens: int = 0
    quarantined: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def to_json(self) -> str:
        return json.dumps(self._masker().data({"format": FORMAT, **asdict(self)}), indent=1) + "\n"

    def __str__(self) -> str:
        return "\n".join(map(visible, self._lines()))

    def _masker(self) -> Masker:
        return Masker([self.task, *(record.text for record in self.records)])

    def _lines(self) -> Iterator[str]:
        mask = self._masker()
        yield f"Episode {self.episode}, task {self.task_id}"
        yield from _excerpt(mask(self.task), "  ")
        yield ""
        yield self._headline()
        if self.verdict == "explained":
            yield from self._findings(mask)
        if self.checks:
            spent = f"Spent: {self.replays:,} replays, {counted(self.checks, 'check')}"
            spent += f", {self.calls:,} calls"
            if self.tokens:
                spent += f" ({self.paid_calls:,} not cached), {self.tokens:,} tokens"
            yield from ("", spent)
        yield from (f"Note: {mask(note)}" for note in self.notes)

    def _headline(self) -> str:
        own = len(self.env_records)
        shown = f"{len(self.records) - own} recalled records and {own} of the env's own"
        if self.verdict == "succeeded":
            return "It succeeded, so there is no failure to explain."
        if self.verdict == "not-repeated":
            return "It does not repeat, so no removal can explain it."
        if not self.records:
            return "The failure repeats. No removal helps: the episode was shown no record."
        return (
            f"The failure repeats, with {shown}."
            + {
                "explained": "",
                "no-removal-helps": " No removal helps: every one was tried.",
                "none-found": " No removal that was tried helps. An untried one still may.",
            }[self.verdict]
        )

    def _findings(self, mask: Masker) -> Iterator[str]:
        first, *others = self.removals
        proof = "no smaller removal works" if self.smallest else "the smallest removal found"
        yield f"It succeeds without {' and '.join(first)} ({proof})."
        if others:
            yield f"It also succeeds without: {_listed([' and '.join(o) for o in others], '; ')}."
        for number, cause in enumerate(self.causes, 1):
            name = f"Cause {number}" if len(self.causes) > 1 else "Cause"
            yield f"{name}: {' and '.join(cause)}" + (", only together" if cause[1:] else "")
        if len(self.causes) > 1:
            yield "Each cause alone brings the failure back, with all unsuspected records kept."
        texts = {record.id: record.text for record in self.records}
        for id in self.suspects:
            yield ""
            yield f"[{id}] {self._kind(id)}"
            yield from _excerpt(mask(texts[id]), "  | ")
            yield from self._ancestry(id)

    def _kind(self, id: str) -> str:
        if id in self.env_records:
            return "the env's own record"
        if origin := self.origins.get(id):
            return f"{origin.kind}, round {origin.round}"
        return "recalled, with no provenance in the run"

    def _ancestry(self, id: str) -> Iterator[str]:
        """Breadth first, since the nearest ancestors say most."""
        line = [id] if id in self.origins else []
        seen, told = set(line), 0
        for name in line:
            origin = self.origins[name]
            parents = dict.fromkeys((*origin.sources, *origin.shown))
            line += [parent for parent in parents if parent in self.origins and parent not in seen]
            seen.update(parents)
            if parents and told < MOST_ANCESTORS:
                told += 1
                made = f"  {name} ({self._kind(name)}) was made"
                if origin.sources:
                    made += f" from {_listed(origin.sources)}"
                if origin.shown:
                    made += f" with {_listed(origin.shown)} in view"
                yield made
        if len(line) > 1:
            roots = [n for n in line if not (self.origins[n].sources or self.origins[n].shown)]
            roots.sort(key=lambda root: self.origins[root].kind == "trajectory")
            yield f"  Ancestors: {len(line) - 1:,}, which go back to {_listed(roots)}"


def _listed(names: Sequence[str], between: str = ", ") -> str:
    more = len(names) - MOST_IDS
    shown = between.join(names[:MOST_IDS])
    return f"{shown} and {more:,} more" if more > 0 else shown


def _excerpt(text: str, margin: str) -> Iterator[str]:
    lines = text.splitlines()
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 4 : -3] = [f"… {len(lines) - MOST_LINES + 1:,} more lines"]
    for line in lines:
        yield margin + (line if len(line) <= WIDEST_LINE else line[:WIDEST_LINE] + "…")
