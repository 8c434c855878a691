"""Putting the benchmarks' data into the user's cache, and saying what is there."""

from .install import download, import_from
from .report import Status, status

__all__ = ["Status", "download", "import_from", "status"]
