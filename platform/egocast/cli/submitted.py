"""What `submit` has a cluster run, in the folder that it uploaded."""

import sys
from pathlib import Path
from typing import Any

import egocast
from egocast.api.submitting import CHECKED, RESULT
from egocast.cli import display
from egocast.cli.common import print_json, run_command
from egocast.storage.artifacts import Store


def _checked() -> None:
    print(f"Results go to {Store.from_environment().home}\n{CHECKED}", flush=True)


def _work() -> None:
    result: Any
    match sys.argv[1]:
        case "run":
            display.show_run(result := egocast.run("job.yaml", checked=_checked))
        case "sweep":
            (space,) = Path("sweep").glob("*.yaml")
            display.show_sweep(result := egocast.sweep(space, checked=_checked))
        case _:
            result = egocast.doctor()
    print(RESULT, end="")
    print_json(result)


if __name__ == "__main__":
    run_command(_work)
