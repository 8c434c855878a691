"""The `jc-envs` command. Each module holds one subcommand, as a function named `command`."""

__all__: list[str] = []
