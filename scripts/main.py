"""The entry point: finds the subcommand, and turns errors and signals into exit codes."""

import gc
import importlib
import io
import shlex
import signal
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from jc_envs import JcEnvsError, ModelUnavailableError, __version__
from jc_envs._util.interruption import interrupt_calls
from jc_envs._util.terminal import SPELL_OUT, echo
from jc_envs.errors import CallLimitError

from .help_order import put_common_first

EXIT_ERROR = 1
EXIT_RESUMABLE = 75  # EX_TEMPFAIL

SUBCOMMANDS = {
    "": ("compare", "audit", "prune", "explain", "report", "data", "play", "list"),
    "train": ("selector", "mode", "scorer"),
    "reproduce": (
        "exact",
        "model",
        "stress",
        "transfer",
        "memories",
        "error-reproduction",
        "ablations",
        "evidence",
    ),
}
RESUMABLE = ("compare", "audit", "train", "reproduce")


class LazyGroup(TyperGroup):
    """Imports a subcommand when it is asked for, so that each pays only for its own libraries."""

    @property
    def _folder(self) -> str:
        return self.name if self.name in SUBCOMMANDS else ""

    def list_commands(self, ctx: Any) -> list[str]:
        return [*SUBCOMMANDS[self._folder], *self.commands]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in SUBCOMMANDS[self._folder]:
            return self.commands.get(cmd_name)
        path = filter(None, (__package__, self._folder, cmd_name.replace("-", "_")))
        command = importlib.import_module(".".join(path)).command
        if not isinstance(command, typer.Typer):
            function, command = command, typer.Typer(add_completion=False)
            command.command(cmd_name)(function)
        found = typer.main.get_command(command)
        found.name = cmd_name
        put_common_first(found)
        return found


app = typer.Typer(
    cls=LazyGroup, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)
for name, summary in (("train", "Train a policy."), ("reproduce", "Run a paper's study.")):
    app.add_typer(typer.Typer(cls=LazyGroup, no_args_is_help=True), name=name, help=summary)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"jc-envs {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Which memory policy should my agent use, and what does it cost?"""


class _Stopped(BaseException):
    """Ctrl-C or SIGTERM. Not a KeyboardInterrupt, which typer would take for its own."""


def _stop(number: int, frame: object) -> NoReturn:
    raise _Stopped(signal.Signals(number).name)


def _fail(message: str, *, resumable: bool = False) -> NoReturn:
    echo(message, err=True)
    if resumable and sys.argv[1:2] and sys.argv[1] in RESUMABLE:
        again = shlex.join(["jc-envs", *sys.argv[1:]])
        echo(f"Finished work is kept. To go on, run the same command:\n  {again}", err=True)
        sys.exit(EXIT_RESUMABLE)
    sys.exit(EXIT_ERROR)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELL_OUT)
    # A run makes millions of small objects and few cycles, and the default checks every 700.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    try:
        app(prog_name="jc-envs")
    except _Stopped as stop:
        interrupt_calls(exiting=True)
        _fail(f"Stopped by {stop}.", resumable=True)
    except CallLimitError as error:
        _fail(f"Stopped: {error}", resumable=True)
    except (ModelUnavailableError, OSError) as error:
        _fail(f"Error: {error}", resumable=not isinstance(error, FileNotFoundError))
    except JcEnvsError as error:
        _fail(f"Error: {error}")
