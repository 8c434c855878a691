"""Which shown records made an episode fail."""

from .explanation import Explanation
from .investigation import explain

__all__ = ["Explanation", "explain"]
