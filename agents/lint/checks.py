"""All the checks of `lint`, from a store to its edits."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from jc_envs._util.progress import progress
from jc_envs.errors import MissingExtraError, require
from jc_envs.model import Model

from ..store import Edit, Store, StoredRecord, find_secrets
from .conflicts import find_suspects, judge_suspects
from .duplicates import find_duplicates
from .expiry import find_expired
from .judges import LanguageJudge, inference_judge
from .ordering import Ordering
from .orders import find_orders
from .owners import by_owner
from .surroundings import Surroundings


@dataclass(frozen=True)
class Checked:
    """What the checks found.

    Attributes:
        unchecked: Why conflicts were not checked, if they were not.
    """

    edits: list[Edit]
    unchecked: str | None = None
    notes: tuple[str, ...] = ()


def check_store(
    store: Store, model: Model | None = None, scope: str | None = None, show_progress: bool = False
) -> Checked:
    """Check each owner's records apart.

    Args:
        model: Judges conflicts in the default model's place.
        scope: A further field that names a record's owner.
    """
    groups, around = by_owner(store.records, scope), Surroundings(store.records)
    ordering = Ordering(store, around)
    edits = [
        *_find_secrets(store.records),
        *find_orders(store.records, store.read_as),
        *find_expired(store.records, date.today()),
        *(edit for group in groups for edit in find_duplicates(group, ordering, around)),
    ]
    try:
        if model is None:
            require("sentence_transformers", "hf")
    except MissingExtraError as error:
        return Checked(_settled(store, edits), unchecked=f"{error}, or add --model.")
    # A record that is to go must not be the reason to remove another.
    gone = {edit.id for edit in edits if edit.do == "remove" or edit.kind == "instruction"}
    groups = [[record for record in group if record.id not in gone] for group in groups]
    judge = LanguageJudge(model) if model else inference_judge
    with progress("Pairing similar records", sum(map(len, groups)), show=show_progress) as advance:
        suspects = find_suspects(groups, ordering, around, advance)
    with progress("Judging pairs", len(suspects), show=show_progress) as advance:
        edits += judge_suspects(suspects, judge, advance)
    edits = _settled(store, edits)
    if not isinstance(judge, LanguageJudge) or not judge.unread:
        return Checked(edits)
    unread = f"{judge.unread:,} of the model's {judge.asked:,} replies said neither yes nor no."
    if judge.unread == judge.asked:
        return Checked(edits, unchecked=f"{unread} Name another model.")
    return Checked(edits, notes=(f"{unread} Conflicts may have been missed.",))


def _find_secrets(records: Iterable[StoredRecord]) -> list[Edit]:
    edits = []
    for record in records:
        if kinds := dict.fromkeys(secret.kind for secret in find_secrets(record.text)):
            why = f"It holds a secret ({', '.join(kinds)}), which goes into every prompt with it."
            edits.append(Edit.about(record, "secret", "rewrite", why))
    return edits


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
