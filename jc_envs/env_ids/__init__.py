"""The ids of the built-in envs, in one file for each benchmark. No env is imported here."""
