"""Waiting for work on Ray while its progress reaches the driver."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import ray

from egocast.core.progress import Report, Update

Result = TypeVar("Result")
POLL_SECONDS = 0.25


class _Mailbox:
    def __init__(self) -> None:
        self.updates: list[Update] = []

    def put(self, update: Update) -> None:
        self.updates.append(update)

    def take(self) -> list[Update]:
        taken, self.updates = self.updates, []
        return taken


def watch(work: Callable[[Report], Result], report: Report) -> Result:
    """Call `work` with a Report that any worker can use, and pass its updates on to `report`.

    The work waits in another thread. That keeps Ctrl-C ours: Ray Train would take it over.
    """
    mailbox: Any = ray.remote(num_cpus=0)(_Mailbox).remote()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(lambda update: ray.get(mailbox.put.remote(update))))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    is_done = False
    while not is_done:
        is_done = bool(wait([outcome], POLL_SECONDS).done)
        for update in ray.get(mailbox.take.remote()):
            report(update)
    ray.kill(mailbox)
    return outcome.result()
