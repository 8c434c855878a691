"""Finding and reading the official game files."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .._util.files import cache_dir
from ..errors import UsageError

TASK_TYPES = (
    "pick_and_place_simple",
    "look_at_obj_in_light",
    "pick_clean_then_place_in_recep",
    "pick_heat_then_place_in_recep",
    "pick_cool_then_place_in_recep",
    "pick_two_obj_and_place",
)
"""The six values of ``info["task_type"]``."""
SPLIT_FOLDERS = {"train": "train", "dev": "valid_seen", "test": "valid_unseen"}
GAMES_FOLDER = "json_2.1.1"
GAME_FILE = "game.tw-pddl"
MEND = (
    "Run `jc-envs data download alfworld`, or `jc-envs data import alfworld PATH` "
    "with an archive or folder that you have; the env then needs no data_dir."
)
_TAIL_BYTES = 2048
_MARKED_SOLVABLE = re.compile(rb'"solvable"\s*:\s*true\s*(?:,.*)?\}\s*$', re.DOTALL)


@dataclass(frozen=True)
class Game:
    domain: str
    grammar: str
    problem: str
    solvable: bool


def find_games(data_dir: str | os.PathLike[str] | None) -> Path:
    """The folder that holds the splits' folders."""
    places = [data_dir or os.environ.get("ALFWORLD_DATA")]
    if not data_dir:
        # Importing the alfworld package sets the variable, even to a folder without games.
        places.append(cache_dir() / "data" / "alfworld")
    folders = [Path(place).expanduser().absolute() for place in places if place]
    for folder in folders:
        for root in (folder / GAMES_FOLDER, folder):
            if any((root / name).is_dir() for name in SPLIT_FOLDERS.values()):
                return root
    raise UsageError(
        f"No ALFWorld games in {' or '.join(map(str, folders))}. {MEND} If the games are "
        f"elsewhere, set data_dir or ALFWORLD_DATA to the folder that holds {GAMES_FOLDER}."
    )


def type_of(task_id: str) -> str:
    return task_id.partition("/")[2].partition("-")[0]


def parse_game(content: bytes) -> Game:
    match fields := json.loads(content):
        case {"pddl_domain": str(domain), "grammar": str(grammar), "pddl_problem": str(problem)}:
            return Game(domain, grammar, problem, bool(fields.get("solvable")))
    raise ValueError("it lacks a domain, a grammar or a problem")


def read_game(root: Path, task_id: str) -> Game:
    path = root / task_id / GAME_FILE
    try:
        return parse_game(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"The ALFWorld game {path} is broken: {error}. {MEND}") from None


def scan(root: Path, split: str) -> Iterator[tuple[str, int]]:
    """The id and a fingerprint of each game that the benchmark counts, in a fixed order.

    Like the package, this leaves out unsolvable games and those about slicing or movable
    receptacles. A split has 300 MB, so only a file's end is read where that settles it.
    """
    name = SPLIT_FOLDERS[split]
    for task in _subfolders(f"{root}/{name}"):
        if "Sliced" in task or type_of(f"{name}/{task}") not in TASK_TYPES:
            continue
        for trial in _subfolders(f"{root}/{name}/{task}"):
            task_id = f"{name}/{task}/{trial}"
            try:  # Strings and not paths, which would double the time.
                with open(f"{root}/{task_id}/{GAME_FILE}", "rb", buffering=0) as file:  # noqa: PTH123
                    size = file.seek(0, os.SEEK_END)
                    file.seek(max(size - _TAIL_BYTES, 0))
                    tail = file.read(_TAIL_BYTES)
            except FileNotFoundError:  # The official data has many trials without a game.
                continue
            marked = _MARKED_SOLVABLE.match(tail, max(tail.rfind(b'"solvable"'), 0))
            if marked or read_game(root, task_id).solvable:
                yield task_id, zlib.crc32(tail, size)


def checksum(root: Path, task_ids: Iterable[str], start: int = 0) -> int:
    """A CRC of the games' whole files. A hash would take several times as long on their 300 MB."""
    for task_id in task_ids:
        start = zlib.crc32((root / task_id / GAME_FILE).read_bytes(), start)
    return start


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir())
    except FileNotFoundError:
        return []
