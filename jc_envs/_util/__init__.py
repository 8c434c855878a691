"""Plumbing that is no part of the public surface."""
