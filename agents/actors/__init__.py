"""The built-in actors. An env names its own in ``default_actor``."""
