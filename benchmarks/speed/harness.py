"""Times pieces of work in turns, and watches their memory.

A benchmark is a module with a function `rows(bench)`, which yields what `bench.race`,
`bench.budget` or `bench.growth` returns.
"""

import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import psutil
import torch

from benchmarks.speed.table import Budget, Cost, Growth, Race

T = TypeVar("T")
EPIC = Path(__file__).parents[3] / "shared" / "data" / "epic100"


class UnavailableError(Exception):
    """A benchmark needs something that this machine lacks, and is skipped."""


class Stopwatch:
    """Runs from the start of a side, which may restart it to leave its preparation out."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.restart()

    def restart(self) -> None:
        self._started = self._now()

    def seconds(self) -> float:
        return self._now() - self._started

    def _now(self) -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return self._clock()


Side = Callable[[Stopwatch], Any]


def processor_seconds() -> float:
    """Return the CPU time of this process and its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@dataclass(frozen=True)
class Bench:
    folder: Path
    """For inputs. It is removed after the run."""
    threads: int
    quick: bool = False
    clock: Callable[[], float] = time.perf_counter
    epic: Path = EPIC

    def annotations(self) -> Path:
        """Return the folder of EPIC-KITCHENS-100's annotations."""
        if not self.epic.is_dir():
            raise UnavailableError(
                f"{self.epic} is not there; name EPIC-KITCHENS-100's annotations with --epic"
            )
        return self.epic

    def size(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    def race(
        self,
        work: str,
        ours: Side,
        rivals: Mapping[str, Side],
        *,
        agree: Callable[[Any, Any], str],
        required: float | Mapping[str, float] | None,
        aim: float | Mapping[str, float] | None = None,
        rounds: int = 3,
    ) -> Iterator[Race]:
        """Yield a row for each rival. The sides take turns, and each keeps its best time.

        `agree` is given egocast's output and a rival's. It says in a few words how near they
        are, or fails an assertion. `required` and `aim` are speed-ups, for all rivals or by name.
        """
        turns = [[self.measure(side) for side in (ours, *rivals.values())] for _ in range(rounds)]
        (own_cost, own_output), *others = (_best(own) for own in zip(*turns, strict=True))
        for rival, (cost, output) in zip(rivals, others, strict=True):
            try:
                agreed, agreement = True, agree(own_output, output)
            except AssertionError as error:
                agreed, agreement = False, " ".join(str(error).split())[:200]
            goals = (
                each.get(rival) if isinstance(each, Mapping) else each for each in (required, aim)
            )
            yield Race(work, rival, own_cost, cost, *goals, agreed, agreement)

    def budget(self, work: str, side: Side, *, seconds: float, rounds: int = 3) -> Budget:
        cost, _ = _best([self.measure(side) for _ in range(rounds)])
        return Budget(work, cost, seconds)

    def growth(
        self,
        work: str,
        side: Callable[[Any], Any],
        sizes: Sequence[Any] = (),
        after: Callable[[], None] = lambda: None,
    ) -> Growth:
        """Time `side` once on the small and once on the large of `sizes`, or else with None."""
        costs = []
        for own in sizes or [None]:
            costs.append(self.measure(lambda _, own=own: side(own))[0])
            after()
        return Growth(work, *costs)

    def measure(self, side: Side) -> tuple[Cost, Any]:
        torch.set_num_threads(self.threads)
        with _memory_growth() as growth:
            watch = Stopwatch(self.clock)
            output = side(watch)
            seconds = watch.seconds()
        return Cost(seconds, max(growth)), output


def _best(turns: list[tuple[Cost, Any]]) -> tuple[Cost, Any]:
    costs = [cost for cost, _ in turns]
    quickest = min(costs, key=lambda cost: cost.seconds)
    return replace(quickest, peak_bytes=max(cost.peak_bytes for cost in costs)), turns[-1][1]


@contextmanager
def _memory_growth() -> Iterator[list[int]]:
    """Sample the memory taken since entering, by this process, its children and its GPU."""
    gc.collect()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)  # Or a side would reuse, unseen, what another freed.
    on_gpu = torch.cuda.is_initialized()
    if on_gpu:
        torch.cuda.empty_cache()
    process, done, growth = psutil.Process(), threading.Event(), [0]

    def own() -> int:
        return process.memory_info().rss + (torch.cuda.memory_reserved() if on_gpu else 0)

    def watch(before: int, children: int) -> None:
        while not done.wait(0.02):
            if len(growth) % 10 == 0:  # Finding children is slow.
                children = _memory_of_children(process)
            growth.append(own() + children - before)
        growth.append(own() + children - before)

    children = _memory_of_children(process)
    watcher = threading.Thread(target=watch, args=(own() + children, children))
    watcher.start()
    try:
        yield growth
    finally:
        done.set()
        watcher.join()


def _memory_of_children(process: psutil.Process) -> int:
    """Leaves out the pages of libraries and shared memory, which every child would count again."""
    total = 0
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            memory = child.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total
