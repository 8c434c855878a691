"""All the checks of `lint`, from a store to its edits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from jc_envs._util.progress import progress
from jc_envs.errors import MissingExtraError, require
from jc_envs.model import Model

from ..store import Edit, Store, StoredRecord, find_secrets
from .conflicts import find_suspects, judge_suspects
from .duplicates import find_duplicates
from .expiry import find_expired
from .judges import Judge, inference_judge, language_judge
from .ordering import Ordering
from .orders import find_orders


@dataclass(frozen=True)
class Checked:
    """What the checks found.

    Attributes:
        unchecked: Why conflicts were not checked, if they were not.
    """

    edits: list[Edit]
    unchecked: str | None = None


def check_store(store: Store, model: Model | None = None, show_progress: bool = False) -> Checked:
    """Check each owner's records apart. `model` judges conflicts in the default model's place."""
    ordering, groups = Ordering(store), _by_owner(store.records)
    edits = [
        *_find_secrets(store.records),
        *find_orders(store.records, store.read_as),
        *find_expired(store.records, date.today()),
        *(edit for group in groups for edit in find_duplicates(group, ordering)),
    ]
    try:
        require("sentence_transformers", "hf")
    except MissingExtraError as error:
        return Checked(_settled(store, edits), unchecked=str(error))
    # A record that is to go must not be the reason to remove another.
    gone = {edit.id for edit in edits if edit.do == "remove" or edit.kind == "instruction"}
    groups = [[record for record in group if record.id not in gone] for group in groups]
    judge = language_judge(model) if model else inference_judge
    conflicts = _find_conflicts(groups, ordering, judge, show_progress)
    return Checked(_settled(store, [*edits, *conflicts]))


def _find_conflicts(
    groups: Sequence[Sequence[StoredRecord]], ordering: Ordering, judge: Judge, show: bool
) -> list[Edit]:
    with progress("Pairing similar records", sum(map(len, groups)), show=show) as advance:
        suspects = [each for group in groups for each in find_suspects(group, ordering, advance)]
    with progress("Judging pairs", len(suspects), show=show) as advance:
        return judge_suspects(suspects, judge, advance)


def _find_secrets(records: Iterable[StoredRecord]) -> list[Edit]:
    edits = []
    for record in records:
        if kinds := dict.fromkeys(secret.kind for secret in find_secrets(record.text)):
            why = f"It holds a secret ({', '.join(kinds)}), which goes into every prompt with it."
            edits.append(Edit.about(record, "secret", "rewrite", why))
    return edits


def _by_owner(records: Iterable[StoredRecord]) -> list[list[StoredRecord]]:
    groups = defaultdict[object, list[StoredRecord]](list)
    for record in records:
        groups[record.owner].append(record)
    return list(groups.values())


def _settled(store: Store, edits: Iterable[Edit]) -> list[Edit]:
    """The edits in the store's order. A bullet that others depend on is left to a person."""
    place = {record.id: number for number, record in enumerate(store.records)}
    parents = {parent for record in store.records for parent in record.parents}
    return [
        edit.for_review("Other bullets stand under it.")
        if edit.do == "remove" and edit.id in parents
        else edit
        for edit in sorted(edits, key=lambda edit: place[edit.id])
    ]
