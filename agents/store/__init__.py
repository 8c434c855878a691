"""A user's own memory store: reading its records, and changing it by a plan of edits."""

from .file import FileStore
from .opening import open_store
from .outputs import check_outputs, write_output
from .plan import Address, Edit, EditPlan, Quote
from .record import StoredRecord
from .secrets import MASK, Masker, Secret, find_secrets, mask
from .store import CannotEditError, Store

__all__ = [
    "MASK",
    "Address",
    "CannotEditError",
    "Edit",
    "EditPlan",
    "FileStore",
    "Masker",
    "Quote",
    "Secret",
    "Store",
    "StoredRecord",
    "check_outputs",
    "find_secrets",
    "mask",
    "open_store",
    "write_output",
]
