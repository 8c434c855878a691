"""Writing results about a store: never over an input, and for no more readers than the inputs."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from jc_envs import UsageError
from jc_envs._util.files import replacing


def check_outputs(
    outputs: Mapping[str, str | Path | None], inputs: Iterable[tuple[str, object]]
) -> None:
    """Refuse, before any call is paid for, an output that would replace an input or another output.

    Args:
        outputs: The file that each flag names, if any.
        inputs: What each input is called, and its file. One that is no path is passed over.
    """
    taken = [
        (f"the {name}", Path(path).expanduser())
        for name, path in inputs
        if isinstance(path, (str, Path))
    ]
    for flag, given in outputs.items():
        if given is None:
            continue
        path = Path(given).expanduser()
        if path.is_dir() or not next(up for up in path.absolute().parents if up.exists()).is_dir():
            raise UsageError(f"{path} is a folder, or lies in a file. Give {flag} a file's name.")
        # A function may import any source file, and only once it is called.
        if path.resolve().suffix == ".py" and path.exists():
            raise UsageError(
                f"{flag} would overwrite the source code in {path}. Name another file."
            )
        for name, other in taken:
            if same_file(path, other):
                raise UsageError(f"{flag} would overwrite {name} in {other}. Name another file.")
        taken.append((f"the result of {flag}", path))


def same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def write_output(
    path: str | Path, text: str, like: Iterable[Path] = (), private: bool = False
) -> None:
    """Write atomically, for only those readers who may read `like` and the old file."""
    path = Path(path).expanduser()
    models = [each.stat() for each in (*like, path) if each.exists()]
    with replacing(path) as scratch:
        scratch.touch()
        new = scratch.stat()
        mode = stat.S_IMODE(new.st_mode)
        if private:
            mode &= stat.S_IRWXU
        for model in models:
            mode &= model.st_mode | stat.S_IRWXU
            if model.st_gid != new.st_gid and not model.st_mode & stat.S_IROTH:
                mode &= ~stat.S_IRWXG
        # Made anew, since whoever opened the first one could go on reading it.
        scratch.unlink()
        scratch.touch(mode)
        scratch.write_text(text, encoding="utf-8", errors="replace", newline="")
