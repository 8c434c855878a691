"""Trainings that release 0.2 left unfinished, and the settings in earlier policy files."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy

from ..errors import UsageError
from ._checksums import reading, unsealed

Unfinished = tuple[dict[str, Any], dict[str, Any]]
"""A training's settings, and the entries of its journal."""

# Fingerprints of the user's source, whose place `--resume` has taken.
_NO_LONGER_RECORDED = ("env_source", "actor_source")


def current_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A training's stored settings, as they would be recorded today."""
    return {key: value for key, value in stored.items() if key not in _NO_LONGER_RECORDED}


def read_unfinished(folder: Path) -> Unfinished | None:
    """The work that an earlier release left in the folder, if there is any."""
    if (folder / "checkpoint.safetensors").exists():
        return _read_checkpoint(folder / "checkpoint.safetensors")
    if (folder / "episodes.jsonl").exists():
        return _read_episodes(folder / "episodes.jsonl")
    return None


def _read_checkpoint(path: Path) -> Unfinished:
    with reading(path, safetensors.SafetensorError):
        with safetensors.safe_open(path, "np") as stored:
            header = _header(stored.metadata()["jc-envs"], path)
        arrays = safetensors.numpy.load_file(path)
        checksum = zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))
        if header["weights"] != checksum:
            raise ValueError("its weights do not match their checksum")
        entries = {"weights": safetensors.numpy.save(arrays), "rollouts": header["rollouts"]}
        return current_settings(header["training"]), entries


def _read_episodes(path: Path) -> Unfinished | None:
    # What follows the last line break was cut off by the stop.
    lines = path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
    if not lines:
        return None
    with reading(path):
        settings = current_settings(_header(lines[0], path)["training"])
        return settings, {f"episode {n}": unsealed(line) for n, line in enumerate(lines[1:])}


def _header(text: str, path: Path) -> dict[str, Any]:
    header = unsealed(text)
    # Release 0.1 wrote no checksum, and gave its episodes other seeds.
    if '"checksum"' not in text:
        raise UsageError(
            f"{path.parent} holds a training that jc-envs 0.1 left unfinished, and it cannot go "
            "on. Delete that folder to start again, or choose another --out."
        )
    return header
