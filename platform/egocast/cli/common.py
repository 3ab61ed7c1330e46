"""The application that commands are added to, and the arguments that they share."""

import atexit
import dataclasses
import gc
import io
import json
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperGroup

from egocast.core.errors import EgocastError, without_login
from egocast.core.garbage import collect_rarely
from egocast.storage.failures import explaining_failures

Result = TypeVar("Result")

PipelineArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="A registered pipeline: NAME or NAME:VERSION.")
]
JobArgument = Annotated[
    str, typer.Argument(metavar="JOB", help="A YAML file, or the name of a shipped job.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as dataset.path=FOLDER."),
]
Inline = Annotated[bool, typer.Option("--inline", help="Run in this process instead of on Ray.")]
AsJSON = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

FIRST_COMMANDS = (
    *("demo", "init", "check", "run", "runs", "ui", "predict", "stream", "sweep"),
    *("evaluate", "score", "export", "deploy", "status", "rollback", "stop", "submit", "jobs"),
)


class _Commands(TyperGroup):
    """Lists commands in the order that a user meets them, each with its whole first line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for command in self.commands.values():
            command.short_help = (command.help or "").partition("\n")[0]

    def list_commands(self, ctx: object) -> list[str]:
        return list(dict.fromkeys([*FIRST_COMMANDS, *self.commands]))


app = typer.Typer(
    cls=_Commands,
    help="Learn from first-person video what the wearer did, and what they will do next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def answer(work: Callable[[], Result], show: Callable[[Result], None], *, as_json: bool) -> Result:
    with redirect_stdout(sys.stderr):  # Whatever a library prints is not the answer.
        result = work()
    (print_json if as_json else show)(result)
    return result


def print_json(result: Any) -> None:
    print(json.dumps(dataclasses.asdict(result), default=str), flush=True)


def run_command(command: Callable[[], object]) -> None:
    """SIGTERM acts as Ctrl-C does, and a user's mistake exits 2 with its message."""
    collect_rarely()
    atexit.register(gc.freeze)  # Or Python spends its last second looking for garbage.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may be in any script.
    try:
        with explaining_failures():
            command()
    except EgocastError as error:
        print(f"Error: {without_login(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
