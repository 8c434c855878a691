"""The tasks, splits, simplifications and actions of scienceworld 1.2.3, known without a JVM."""

from collections.abc import Iterable, Sequence

from ..errors import UsageError, unknown

VARIATIONS = {
    "boil": 30,
    "melt": 30,
    "freeze": 30,
    "change-the-state-of-matter-of": 30,
    "use-thermometer": 540,
    "measure-melting-point-known-substance": 436,
    "measure-melting-point-unknown-substance": 300,
    "power-component": 20,
    "power-component-renewable-vs-nonrenewable-energy": 20,
    "test-conductivity": 900,
    "test-conductivity-of-unknown-substances": 600,
    "find-living-thing": 300,
    "find-non-living-thing": 300,
    "find-plant": 300,
    "find-animal": 300,
    "grow-plant": 126,
    "grow-fruit": 126,
    "chemistry-mix": 32,
    "chemistry-mix-paint-secondary-color": 36,
    "chemistry-mix-paint-tertiary-color": 36,
    "lifespan-longest-lived": 125,
    "lifespan-shortest-lived": 125,
    "lifespan-longest-lived-then-shortest-lived": 125,
    "identify-life-stages-1": 14,
    "identify-life-stages-2": 10,
    "inclined-plane-determine-angle": 168,
    "inclined-plane-friction-named-surfaces": 1386,
    "inclined-plane-friction-unnamed-surfaces": 162,
    "mendelian-genetics-known-plant": 120,
    "mendelian-genetics-unknown-plant": 480,
}
_EASY = ("teleportAction", "noElectricalAction", "openDoors", "selfWateringFlowerPots")
SIMPLIFICATIONS = ("easy", *_EASY, "openContainers")

_TEMPLATES = (
    "look around: describe the room",
    "look at OBJ: describe an object",
    "look in OBJ: list a container's contents",
    "read OBJ: read a note or book",
    "inventory: list what you carry",
    "open OBJ, close OBJ: a container or a door, as in 'open door to kitchen'",
    "go to ROOM: walk to the next room, through an open door",
    "pick up OBJ, put down OBJ: take an object, or drop it",
    "move OBJ to OBJ: put an object into a container",
    "pour OBJ in OBJ: pour a liquid, or a container's contents, into a container",
    "dunk OBJ in OBJ: dip a container into a liquid",
    "mix OBJ: stir a container's contents",
    "activate OBJ, deactivate OBJ: turn a device on or off",
    "use OBJ on OBJ: apply a tool, as in 'use thermometer on water'",
    "eat OBJ, flush OBJ",
    "wait, wait1: let ten time steps pass, or one",
    "focus on OBJ: give an object as your answer. Use it only where the task says to focus, "
    "because the wrong object ends the task as a failure",
)
_TELEPORT = "teleport to ROOM: jump to any room"
_ELECTRICAL = (
    "connect OBJ to OBJ, disconnect OBJ: wire two terminals together, or unwire an object, "
    "as in 'connect battery anode to red wire terminal 1'"
)


def variations(task_type: str, split: str) -> range:
    """The simulator's own split: two quarters to train, one to dev, and the rest to test."""
    count = VARIATIONS[task_type]
    quarter = count // 4
    return {
        "train": range(2 * quarter),
        "dev": range(2 * quarter, 3 * quarter),
        "test": range(3 * quarter, count),
    }[split]


def parse_task_id(task_id: str) -> tuple[str, int]:
    """The task type and variation of an id such as ``boil/21``."""
    task_type, _, number = str(task_id).partition("/")
    if task_type not in VARIATIONS:
        raise unknown("ScienceWorld task type", task_type, VARIATIONS)
    if number not in map(str, range(VARIATIONS[task_type])):
        raise UsageError(
            f"There is no task {task_id!r}. The ids of this type run from '{task_type}/0' "
            f"to '{task_type}/{VARIATIONS[task_type] - 1}'."
        )
    return task_type, int(number)


def choose(what: str, given: str | Iterable[str], known: Iterable[str]) -> tuple[str, ...]:
    """The names in a list or a comma-separated string, in the order of `known`."""
    parts = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    names = {name.strip() for part in parts for name in str(part).split(",")} - {""}
    if strays := names.difference(known):
        raise unknown(what, min(strays), known)
    return tuple(name for name in known if name in names)


def is_electrical(task_type: str) -> bool:
    return "power-component" in task_type or "conductivity" in task_type


def simplifications_for(task_type: str, chosen: Sequence[str]) -> tuple[str, ...]:
    """Spell out ``easy``, which the simulator understands only on its own."""
    names = {*chosen, *_EASY} if "easy" in chosen else set(chosen)
    if is_electrical(task_type):
        names.discard("noElectricalAction")
    return tuple(name for name in SIMPLIFICATIONS[1:] if name in names)


def action_syntax(task_types: Sequence[str], chosen: Sequence[str]) -> str:
    """The actions that some of these tasks have, in words for a prompt."""
    in_force = [simplifications_for(task_type, chosen) for task_type in task_types]
    templates = list(_TEMPLATES)
    if any("teleportAction" in names for names in in_force):
        templates.append(_TELEPORT)
    if any("noElectricalAction" not in names for names in in_force):
        templates.append(_ELECTRICAL)
    return "\n".join(
        [
            "Reply with one action. OBJ is the name of something that you see or carry.",
            *(f"- {template}" for template in templates),
            "If a request is called ambiguous, reply with the number of your choice alone.",
        ]
    )
