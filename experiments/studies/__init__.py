"""The papers' studies, behind `jc-envs reproduce`."""
