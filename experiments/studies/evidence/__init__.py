"""Pruners on real questions, with a real reader."""
