"""What a comparison will cost and what it can find, worked out before any model is asked."""

from .comparison_forecast import forecast

__all__ = ["forecast"]
