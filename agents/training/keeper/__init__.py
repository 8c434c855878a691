"""Training a keeper, by a supervised fit or by reinforcement learning."""

from .training import METHODS, evaluate_keeper, train_keeper

__all__ = ["METHODS", "evaluate_keeper", "train_keeper"]
