"""Labelled texts as a Gymnasium env."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated

from pydantic import Field

from .._util.seeding import stable_seed
from ..errors import UsageError
from ..settings import Settings
from ..task_env import Scene, TaskEnv
from .examples import Labelled, find_banking77, read_banking77, read_own_file
from .feedback import feedback

ARRIVAL = "Choose a desk."
MOST_LABELS = 1000


class _Arguments(Settings):
    labels: Annotated[int, Field(ge=2)] | None
    opaque: bool
    wrong_feedback: Annotated[float, Field(ge=0, le=1)]
    seed: int


class DeskEnv(TaskEnv):
    """Send each message to the desk that deals with it. Each label of the data is one desk.

    A task is one text, and its one action is the name of a desk. The outcome then tells the right
    desk, so a memory can learn from every episode. Letter case and outer spaces do not matter.

    By default the desks have opaque names, such as A, B and C. A model without memory is then at
    chance, and all that it gains comes from its memory.

    Observation, action and info: as in `TaskEnv`. The last info also has ``right_answer``, which
    is the desk that the outcome told. All tasks have one type, since a memory is shown the type.

    Reward: 1 for the right desk.

    Args:
        labels: Use only this many of the labels, drawn by `seed`. By default all are used.
        opaque: If false, the desks have the labels' real names.
        wrong_feedback: The share of training tasks whose outcome tells a wrong desk, and judges
            the action by it. A label is always mistaken for the same other one, so that a memory
            can learn a wrong rule. No other split is affected.
        seed: Draws the labels, their opaque names, and the tasks with wrong feedback.
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` or ``"human"``.

    Attributes:
        desks: The name of each label's desk.
    """

    summary = "Send a message to the right desk, which only earlier feedback can tell."
    action_syntax = "Your task is a message. The action is the name of the desk to send it to."
    model_free_note = "takes the desk of the most similar recalled example, and reads no advice"

    def __init__(
        self,
        source: str | os.PathLike[str] | None,
        labels: int | None,
        opaque: bool,
        wrong_feedback: float,
        seed: int,
        split: str,
        render_mode: str | None,
    ) -> None:
        super().__init__(split, render_mode)
        given = {"labels": labels, "opaque": opaque, "wrong_feedback": wrong_feedback, "seed": seed}
        self._arguments = _Arguments.parse(given, "the env's arguments")
        self._data = self._load(None if source is None else Path(source).expanduser())
        chosen = self._choose_labels()
        names = _opaque_names(len(chosen)) if opaque else chosen
        self.desks: Mapping[str, str] = dict(zip(chosen, names, strict=True))
        self._mistaken_for = dict(zip(names, [*names[1:], names[0]], strict=True))
        self._listed = tuple(sorted(names))
        self._by_folded_name = {name.casefold(): name for name in names}

    @abstractmethod
    def _load(self, source: Path | None) -> Labelled: ...

    def _choose_labels(self) -> list[str]:
        """The labels in use, in an order that only the seed decides."""
        seed, wanted = self._arguments.seed, self._arguments.labels
        present = {example.label for example in self._data.examples.values()}
        if len(present) < 2:
            raise UsageError("All texts have the same label. Give texts with two labels or more.")
        if wanted and wanted > len(present):
            raise UsageError(f"labels is {wanted}, and the data has {len(present)}. Give fewer.")
        if (wanted or len(present)) > MOST_LABELS:
            raise UsageError(
                f"The data has {len(present):,} labels, and at most {MOST_LABELS:,} can be listed. "
                "Check that the label column is the right one, or draw some with labels=N."
            )
        return sorted(present, key=lambda label: stable_seed("label", seed, label))[:wanted]

    def list_tasks(self, split: str) -> Iterable[str]:
        examples = self._data.examples.items()
        return [id for id, each in examples if each.split == split and each.label in self.desks]

    def start(self, task_id: str) -> tuple[str, Scene]:
        return self._data.examples[task_id].text, Scene(ARRIVAL, self._listed)

    def act(self, action: str) -> Scene:
        chosen = self._by_folded_name.get(action.strip().casefold())
        told = self._desk_told(self.task_id)
        return Scene(
            feedback(chosen, told),
            success=chosen == told,
            done=True,
            valid=chosen is not None,
            info={"right_answer": told},
        )

    def demonstrate(self, task_id: str) -> Sequence[str]:
        return [self._desk_told(task_id)]

    def task_answer(self, task_id: str) -> str:
        return self._data.examples[task_id].label

    def data_identity(self) -> Mapping[str, str]:
        return {"examples": f"sha256:{self._data.digest[:16]}"}

    def mistaken_for(self, desk: str) -> str:
        """The desk that wrong feedback names in the place of this one."""
        return self._mistaken_for[desk]

    def _desk_told(self, task_id: str) -> str:
        desk = self.desks[self._data.examples[task_id].label]
        draw = stable_seed("feedback", self._arguments.seed, task_id) % 10**6 / 10**6
        if self.split == "train" and draw < self._arguments.wrong_feedback:
            return self.mistaken_for(desk)
        return desk


class LabelsEnv(DeskEnv):
    """Your own labelled texts. `DeskEnv` describes the task and the other arguments.

    The file is a ``.csv`` or ``.tsv`` table with a header, or JSON Lines, or a JSON array. Each row
    has a ``text`` and a ``label``, and may have a ``split``. Other columns are ignored.

    Rows with no split are divided by their text: 60% train, 10% dev and 30% test. Equal texts
    always fall in one split. If the file puts them in several, only those in the one that is held
    out the most are used.

    Args:
        path: The file, in UTF-8.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        labels: int | None = None,
        opaque: bool = True,
        wrong_feedback: float = 0.0,
        seed: int = 0,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(path, labels, opaque, wrong_feedback, seed, split, render_mode)

    def _load(self, source: Path | None) -> Labelled:
        if source is None:
            raise UsageError("Labels-v0 needs your file. Give --env-arg path=FILE.csv.")
        return read_own_file(source)


class Banking77Env(DeskEnv):
    """Messages to a bank's support, with 77 labels. `DeskEnv` describes the task and arguments.

    Banking77 is by Casanueva, Temčinas, Gerz, Henderson and Vulić, under CC BY 4.0. Its 3,080 test
    messages are the test split. A tenth of its 10,003 training messages is dev, and the few that
    are also test messages are left out.

    Args:
        data_dir: The folder with ``train.csv`` and ``test.csv``. By default the one that
            ``jc-envs data download banking77`` fills.
    """

    def __init__(
        self,
        data_dir: str | os.PathLike[str] | None = None,
        labels: int | None = None,
        opaque: bool = True,
        wrong_feedback: float = 0.0,
        seed: int = 0,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(data_dir, labels, opaque, wrong_feedback, seed, split, render_mode)

    def _load(self, source: Path | None) -> Labelled:
        return read_banking77(find_banking77(source))


def _opaque_names(count: int) -> list[str]:
    """Letters, or a letter and a number. Two letters would often spell a word."""
    if count <= len(ascii_uppercase):
        return list(ascii_uppercase[:count])
    return [f"{ascii_uppercase[n % 26]}{n // 26 + 1}" for n in range(count)]
