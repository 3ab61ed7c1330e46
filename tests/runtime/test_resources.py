import pytest

from egocast.core.errors import EgocastError
from egocast.core.progress import ignore
from egocast.runtime.resources import cpus_per_worker, room, with_growth
from egocast.runtime.retrying import WorkersLostError, with_new_workers

HEAD, GPU_NODE = {"CPU": 64}, {"CPU": 32, "GPU": 8}


def test_workers_share_only_the_cpus_beside_their_gpus():
    nodes = [HEAD, GPU_NODE, GPU_NODE]
    assert cpus_per_worker(nodes, workers=16, gpus=1, most_cpus=127) == 4
    assert cpus_per_worker(nodes, workers=32, gpus=0.5, most_cpus=127) == 2
    assert cpus_per_worker(nodes, workers=16, gpus=0, most_cpus=127) == 7


def test_no_worker_straddles_two_gpus():
    assert room([HEAD, GPU_NODE], cpus=1, gpus=0.6) == 8
    assert room([HEAD, GPU_NODE], cpus=1, gpus=1 / 3) == 24


def test_workers_that_keep_dying_end_the_job():
    attempts = []

    def attempt():
        attempts.append(1)
        raise WorkersLostError from MemoryError("it was killed")

    with pytest.raises(EgocastError, match=r"died 4 times.*it was killed"):
        with_new_workers(attempt, ignore)
    assert len(attempts) == 4


def test_a_cluster_that_can_grow_is_judged_by_its_limit():
    assert room(with_growth([HEAD], "4,32,8"), cpus=1, gpus=1) == 32
    assert room(with_growth([HEAD, GPU_NODE], "4,32,8"), cpus=1, gpus=1) == 32
