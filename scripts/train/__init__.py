"""The subcommands of `jc-envs train`."""
