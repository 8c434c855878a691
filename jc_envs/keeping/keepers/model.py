"""The keeper that lets a language model manage the store."""

from ...chat.structured import ask
from ...errors import UsageError
from ...model import Model
from ...records import Record
from ...usage import count_event
from ..keeper import Keeper
from ..managing import Manager, StoreEdit
from ..store import BoundedStore

EDIT_TOKENS = 128


class ModelKeeper(Keeper):
    """Sees what a ``-Manage-v0`` env shows. It costs one call a record, and one more a delete."""

    name = "model"
    summary = "lets the run's language model add, update and delete entries"

    def __init__(self, model: Model | None) -> None:
        if model is None:
            raise UsageError("keep:model needs a language model. Add --model.")
        self._model, self._manager = model, Manager()

    def decide(self, record: Record, store: BoundedStore) -> list[Record]:
        given_up: list[Record] = []
        while True:
            prompt = f"{self._manager.instructions}\n\n{self._manager.show(record, store)}"
            edit = ask(self._model, prompt, StoreEdit, max_tokens=EDIT_TOKENS, event="unread_edits")
            outcome = self._manager.carry_out(edit, record, store)
            given_up += outcome.given_up
            if edit and not outcome.valid:
                count_event("refused_edits")
            if not outcome.waiting:
                return given_up
