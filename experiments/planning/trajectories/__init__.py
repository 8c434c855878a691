"""Demonstrations from elsewhere: `--trajectories`."""

from .checking import Imported, import_trajectories

__all__ = ["Imported", "import_trajectories"]
