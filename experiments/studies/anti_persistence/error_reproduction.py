"""What a planted error does: the loss against the twin, and what descends from it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from jc_envs import JcEnvsError, Origin
from jc_envs.agents.memories.lineage import Lineage
from jc_envs.experiments.planning.plan import Plan
from jc_envs.experiments.results.model import Summary
from jc_envs.experiments.results.outcomes import Outcome, Values, outcomes, table
from jc_envs.experiments.running.store import RunStore, open_run

from .error_page import error_sections
from .findings import Figures, Findings, correct_together, difference, study_figures
from .planting import CURES, Exposure, arm, plan_twins
from .setup import Setup, Study

CONTROL = "nothing-planted"

Judge = Callable[[str], bool | None]
_COUNTS = ("trajectories", "failed_trajectories", "abstractions")
_JUDGED = ("wrong_abstractions", "unjudged_abstractions")


def error_reproduction(setup: Setup, memories: Sequence[str], exposure: Exposure) -> Study:
    """Twin runs of the named memories, or of all four."""
    plan, unplanted = plan_twins(setup, memories, exposure)
    folder = setup.folder("error-reproduction", plan)

    def run() -> Findings:
        summary = setup.run(plan, folder)
        _share_replies(folder, folder / CONTROL)
        # The twins have just been played or vouched for, so the control may build on them.
        vouched = replace(unplanted, spec=unplanted.spec.changed(resume=True))
        setup.run(vouched, folder / CONTROL, files=False)
        with open_run(folder) as store, open_run(folder / CONTROL) as control:
            return _findings(plan, exposure, store, control, summary)

    return Study(plan, folder, run)


def _share_replies(twins: Path, control: Path) -> None:
    """A server need not repeat itself, so the control must get the replies that the twins got."""
    with open_run(twins) as store, open_run(control, write=True) as control_store:
        if store.run_id:
            control_store.run_id = store.run_id


def _findings(
    plan: Plan, exposure: Exposure, store: RunStore, control: RunStore, summary: Summary
) -> Findings:
    """The figures of every memory in the run. `control` holds the twins with nothing planted."""
    labels = summary.policies
    with closing(plan.make_env("train")) as env:
        arms = _Arms(store, summary, exposure, getattr(env.unwrapped, "judge", None))
        memories = {twin: arms.of(twin) for twin in labels if arm(twin, "delete") in labels}
    correct_together([memory["while_shown"] for memory in memories.values()])
    correct_together([memory["descendants_against_delete"] for memory in memories.values()])
    correct_together([c["afterwards"] for m in memories.values() for c in m["cures"].values()])
    first = arm(next(iter(memories)), "delete")
    planted = {str(seed): _planted(store.origins(first, seed)) for seed in arms.seeds(first)}
    figures = study_figures(
        summary,
        exposure=asdict(exposure),
        planted={seed: origin.text for seed, origin in planted.items() if origin},
        identical_episodes=_identical_episodes(store, control),
        memories=memories,
    )
    return Findings("errors", "Error reproduction", figures, error_sections(figures))


def _identical_episodes(store: RunStore, control: RunStore) -> int:
    """Compare whole transcripts of the twin and of an arm with nothing planted."""
    count = 0
    for label in control.description.policies:
        for row in control.rows(label):
            twin = store.transcript(label, row.seed, row.id)
            if twin and twin != control.transcript(label, row.seed, row.id):
                raise JcEnvsError(
                    f"With nothing planted, the twins differ in {label}/{row.seed}/{row.id}, so no "
                    "difference can be put down to the error. The env's and the actor's chance "
                    "must come from their seeds, and a server needs the reply cache."
                )
            count += twin is not None
    return count


class _Arms:
    def __init__(
        self, store: RunStore, summary: Summary, exposure: Exposure, judge: Judge | None
    ) -> None:
        self._store, self._summary, self._exposure, self._judge = store, summary, exposure, judge
        self._last = summary.about.rounds

    def seeds(self, label: str) -> list[int]:
        return list(self._store.description.policies[label].seeds)

    def of(self, twin: str) -> Figures:
        labels = {c: arm(twin, c) for c in CURES if arm(twin, c) in self._summary.policies}
        success = {label: self._success(label) for label in (twin, *labels.values())}
        # The evaluation after round r reads the memory that round r + 1 will play with.
        shown = range(self._exposure.round - 1, self._exposure.last_round)
        later = range(self._exposure.last_round, self._last + 1)

        counted = (*_COUNTS, *_JUDGED) if self._judge else _COUNTS

        def loss(label: str, rounds: Iterable[int], against: str = twin) -> Figures:
            by_round = [[success[name][r] for name in (against, label)] for r in rounds]
            return difference(*np.mean(by_round, axis=0))

        def by_round(label: str) -> list[Figures]:
            made = self._made(label, descendants=label != twin)
            return [
                {
                    "round": round,
                    "success": float(np.nanmean(success[label][round])),
                    **({"loss": loss(label, [round])} if label != twin else {}),
                    **{key: made[round][key] for key in counted},
                }
                for round in range(shown.start, later.stop)
            ]

        return {
            "while_shown": loss(labels["delete"], shown),
            "cures": {
                cure: {"policy": label, "afterwards": loss(label, later), "rounds": by_round(label)}
                for cure, label in labels.items()
            },
            "descendants_against_delete": loss(labels["descendants"], later, labels["delete"]),
            "twin": by_round(twin),
        }

    def _success(self, label: str) -> dict[int, Values]:
        """For each round, the held-out successes by seed and task."""
        found: dict[int, list[Outcome]] = {round: [] for round in range(self._last + 1)}
        rows = itertools.chain(self._store.rows(label, "curve"), self._store.rows(label, "test"))
        for outcome in outcomes(rows):
            found[outcome.first.round].append(outcome)
        shape = self._summary.seeds, self._summary.about.eval_tasks
        return {round: table(played, "success", *shape) for round, played in found.items()}

    def _made(self, label: str, *, descendants: bool) -> dict[int, Counter[str]]:
        """What training made in each round, over all seeds: the error's descendants, or all."""
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        won = {(row.seed, row.id): row.success for row in self._store.rows(label, "train")}
        for seed in self.seeds(label):
            origins = self._store.origins(label, seed)
            rounds = _rounds_made(origins.values())
            for id in _descendants(origins) if descendants else origins:
                if (round := rounds.get(id, 0)) < self._exposure.round:
                    continue
                if origins[id].kind == "trajectory":
                    counts[round].update(trajectories=1, failed_trajectories=1 - won[seed, id])
                else:
                    verdict = self._judge(origins[id].text) if self._judge else None
                    counts[round].update(
                        abstractions=1,
                        wrong_abstractions=int(verdict is False),
                        unjudged_abstractions=int(verdict is None),
                    )
        return counts


def _planted(origins: dict[str, Origin]) -> Origin | None:
    return next((origin for id, origin in origins.items() if id.startswith("planted-")), None)


def _descendants(origins: dict[str, Origin]) -> set[str]:
    lineage = Lineage()
    lineage.origins = origins
    planted = _planted(origins)
    return lineage.descendants(planted.id) if planted else set()


def _rounds_made(origins: Iterable[Origin]) -> dict[str, int]:
    """Guidance counts in the first round that used it, and not if only an evaluation did."""
    rounds: dict[str, int] = {}
    for origin in sorted(origins, key=lambda origin: origin.round):
        if origin.kind != "guidance":
            rounds[origin.id] = origin.round
            for id in origin.shown:
                rounds.setdefault(id, origin.round)
    return rounds
