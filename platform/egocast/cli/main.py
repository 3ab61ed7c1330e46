"""The `egocast` command. Importing a module of commands adds them to it."""

from functools import partial

from egocast.cli import (  # noqa: F401
    clusters,
    comparing,
    fetching,
    predicting,
    running,
    scoring,
    serving,
    starting,
)
from egocast.cli.common import app, run_command


def main() -> None:
    run_command(partial(app, prog_name="egocast"))
