"""The entry point: finds the subcommand, and turns errors and signals into exit codes."""

import gc
import importlib
import io
import shlex
import signal
import sys
import traceback
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from jc_envs import JcEnvsError, ModelUnavailableError, __version__
from jc_envs._util.interruption import interrupt_calls
from jc_envs._util.keys import without_keys
from jc_envs._util.terminal import SPELL_OUT, echo
from jc_envs.errors import CallLimitError
from jc_envs.journal import RESUME_NOTE

from .help_order import put_common_first

EXIT_ERROR = 1
EXIT_RESUMABLE = 75  # EX_TEMPFAIL

SUBCOMMANDS = {
    "": {
        "compare": "Compare memory policies on the same tasks and seeds.",
        "audit": "Find the records that harm your agent on its test cases.",
        "lint": "Find stale, repeated or unsafe records, without test cases.",
        "apply": "Carry out a plan's removals and rewrites, or undo them.",
        "prune": "Find the records that one decision rests on.",
        "explain": "Find the records that made one episode of a run fail.",
        "report": "Merge runs into one table of policies by benchmarks.",
        "data": "Download, import or check the benchmarks' data.",
        "play": "Be the agent yourself.",
        "serve": "Offer an env to other programs over OpenEnv.",
        "list": "List the envs, memories, pruners and other parts.",
    },
    "train": {
        "keeper": "Learn which records to keep when the store is full.",
        "selector": "Learn a search for the few records that a decision needs.",
        "mode": "Learn which kind of guidance anti-persistence should write.",
        "scorer": "Distil JointCore's searches into a pruner that calls no reader.",
    },
    "reproduce": {
        "exact": "JointCore's exact stage, in which a logical rule decides.",
        "model": "JointCore's model stage, in which a language model decides.",
        "stress": "Try the selected sets under other maskings and labels.",
        "transfer": "Have one model judge the sets that another selected.",
        "memories": "Compare the memories under the Anti-Persistence paper's protocol.",
        "error-reproduction": "Plant a wrong abstraction, and compare three cures.",
        "ablations": "Vary anti-persistence one setting at a time.",
        "labels": "Test whether a model gains from advice that it wrote.",
        "evidence": "Compare retrievers, searches and a scorer on real questions.",
    },
}
"""Each group's subcommands, with the line that its ``--help`` shows for each."""
RESUMABLE = ("compare", "audit", "lint", "train", "reproduce")
ALWAYS_NEED_RESUME = ("audit", "lint")
"""Without ``--resume``, these start anew."""


class LazyGroup(TyperGroup):
    """Imports a subcommand when it is asked for, so that each pays only for its own libraries."""

    @property
    def _folder(self) -> str:
        return self.name if self.name in SUBCOMMANDS else ""

    def list_commands(self, ctx: Any) -> list[str]:
        return [*SUBCOMMANDS[self._folder], *self.commands]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        """List the subcommands without importing them."""
        lines = SUBCOMMANDS[self._folder]
        listed = {name: TyperCommand(name, help=line) for name, line in lines.items()}
        overview = TyperGroup(
            name=self.name,
            commands={**listed, **self.commands},
            help=self.help,
            params=self.params,
            rich_markup_mode=self.rich_markup_mode,
        )
        overview.format_help(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in SUBCOMMANDS[self._folder]:
            return self.commands.get(cmd_name)
        path = filter(None, (__package__, self._folder, cmd_name.replace("-", "_")))
        module = importlib.import_module(".".join(path))
        command = module.command
        if not isinstance(command, typer.Typer):
            function, command = command, typer.Typer(add_completion=False)
            command.command(cmd_name)(function)
        found = typer.main.get_command(command)
        found.name = cmd_name
        if hasattr(module, "FLAGS"):
            from .flags import add_flags

            add_flags(found, module.FLAGS)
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


def _fail(message: str, stopped_by: BaseException | None = None) -> NoReturn:
    """Print the message and exit. Work that was `stopped_by` something can go on later."""
    echo(without_keys(message), err=True)
    arguments = sys.argv[1:]
    if stopped_by is None or not arguments or arguments[0] not in RESUMABLE:
        sys.exit(EXIT_ERROR)
    how = "run the same command"
    in_doubt = RESUME_NOTE in getattr(stopped_by, "__notes__", ())
    if (in_doubt or arguments[0] in ALWAYS_NEED_RESUME) and "--resume" not in arguments:
        how, arguments = f"{how} with --resume", [*arguments, "--resume"]
    again = shlex.join(["jc-envs", *arguments])
    echo(f"Finished work is kept. To go on, {how}:\n  {again}", err=True)
    sys.exit(EXIT_RESUMABLE)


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
        _fail(f"Stopped by {stop}.", stop)
    except CallLimitError as error:
        _fail(f"Stopped: {error}", error)
    except FileNotFoundError as error:
        _fail(f"Error: {error}")
    except (ModelUnavailableError, OSError) as error:
        _fail(f"Error: {error}", error)
    except JcEnvsError as error:
        _fail(f"Error: {error}")
    except Exception:  # A user's own code raised it, or a fault of ours. Python would print keys.
        _fail(traceback.format_exc().rstrip())
