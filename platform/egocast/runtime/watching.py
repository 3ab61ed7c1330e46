"""Bringing the progress of work on Ray to the driver."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import ray

from egocast.core.progress import Report, Update
from egocast.runtime.nodes import on_node

POLL_SECONDS = 0.25


class _Mailbox:
    def __init__(self) -> None:
        self.updates: list[Update] = []

    def put(self, update: Update) -> None:
        self.updates.append(update)

    def take(self) -> list[Update]:
        taken, self.updates = self.updates, []
        return taken


@contextmanager
def watching(report: Report) -> Iterator[Report]:
    """Yield a Report that any worker can use, and pass its updates on to `report`."""
    mailbox: Any = ray.remote(num_cpus=0, **on_node())(_Mailbox).remote()
    stopping = threading.Event()

    def deliver() -> None:
        is_last = False
        while not is_last:
            is_last = stopping.wait(POLL_SECONDS)
            for update in ray.get(mailbox.take.remote()):
                report(update)

    with ThreadPoolExecutor(1) as courier:
        delivery = courier.submit(deliver)
        try:
            yield lambda update: ray.get(mailbox.put.remote(update))
            stopping.set()
            delivery.result()
        finally:
            stopping.set()
            ray.kill(mailbox)
