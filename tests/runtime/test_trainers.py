import os

import psutil
import pytest

from egocast.core.errors import EgocastError
from egocast.core.progress import Update, ignore
from egocast.runtime.executor import RayExecutor


def test_workers_stay_between_trainings_and_make_way_for_other_work():
    def train(report):
        report(Update(advance=1))
        return os.getpid()

    def fail(report):
        raise EgocastError("The loss became nan.")

    updates = []
    with RayExecutor(workers=1, gpus_per_worker=0) as executor:
        first = executor.train(train, ignore)
        assert executor.train(train, updates.append) == first != os.getpid()
        assert updates == [Update(advance=1)]

        psutil.Process(first).kill()
        assert executor.train(train, ignore) != first
        # It would wait for ever for the CPUs, were they still the trainer's.
        assert executor.map(int, lambda _, item, report: -item, [1, 2], ignore) == [-1, -2]
        with pytest.raises(EgocastError, match="became nan"):
            executor.train(fail, ignore)
