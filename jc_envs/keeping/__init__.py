"""Deciding what to store when there is no room for everything. It needs no env."""

from .keeper import Keeper
from .store import BoundedStore

__all__ = ["BoundedStore", "Keeper"]
