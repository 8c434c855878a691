"""The subcommands of `jc-envs reproduce`."""
