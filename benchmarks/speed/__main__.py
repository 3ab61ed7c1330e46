"""Times egocast beside its rivals, and prints the tables of docs/performance.md.

    python -m benchmarks.speed [BENCHMARK ...]

Rows go to standard error as they finish. The exit status is 1 if any outputs differ.
"""

import argparse
import os
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.speed.harness import EPIC, Bench, UnavailableError, processor_seconds
from benchmarks.speed.table import line, tables

USUAL = (
    *("sampling", "extraction"),
    *("epoch", "accuracy", "evaluation", "rescoring", "forecasts", "lora"),
    "budgets",
)
BY_NAME_ONLY = ("precision", "commands", "services", "submitting", "cluster", "large_model")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "benchmarks",
        nargs="*",
        default=USUAL,
        help=f"by default {', '.join(USUAL)}; also {', '.join(BY_NAME_ONLY)}",
    )
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--epic", type=Path, default=EPIC, help="EPIC-KITCHENS-100's annotations")
    parser.add_argument("--quick", action="store_true", help="small inputs, for trying a change")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    given, rows = parser.parse_args(), []
    if unknown := set(given.benchmarks) - {*USUAL, *BY_NAME_ONLY}:
        parser.error(f"there is no benchmark called {', '.join(sorted(unknown))}")
    if torch.cuda.is_available():
        torch.cuda.init()
    os.environ["OMP_NUM_THREADS"] = str(given.threads)  # For the processes that a side starts.
    clock = processor_seconds if given.cpu_time else time.perf_counter
    for name in given.benchmarks:
        with TemporaryDirectory(prefix="egocast-bench-") as folder:
            bench = Bench(Path(folder), given.threads, given.quick, clock, given.epic)
            try:
                for row in import_module(f"benchmarks.speed.{name}").rows(bench):
                    print(line(row.cells()), file=sys.stderr, flush=True)
                    rows.append(row)
            except UnavailableError as error:
                print(f"Skipped {name}: {error}.", file=sys.stderr)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    capability = torch.backends.cpu.get_cpu_capability()
    print(f"{given.threads} threads, {capability}, {device}, PyTorch {torch.__version__}\n")
    print(tables(rows))
    return 0 if all(row.passed for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
