"""Guards on an output folder."""

from jc_envs._util.resuming import claim, differences, refuse_changes

__all__ = ["claim", "differences", "refuse_changes"]
