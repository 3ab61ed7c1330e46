"""Loads a deployment on this machine with eight clients, and prints rates, latencies and memory.

    python benchmarks/serving.py NAME VIDEO [--seconds 120] [--clients 8] [--change NAME:VERSION]

Each endpoint is loaded in turn. With --change, that version is deployed during the first.
"""

import argparse
import itertools
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import requests
import torch

import egocast
from egocast.pipeline.pipeline import Pipeline
from egocast.runtime.registry import registered_artifact
from egocast.serving.record import Record, deployment_folder
from egocast.storage.artifacts import Store

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name")
parser.add_argument("video", type=Path)
parser.add_argument("--seconds", type=float, default=120)
parser.add_argument("--clients", type=int, default=8)
parser.add_argument("--change")
given, store = parser.parse_args(), Store.from_environment()
status = egocast.status(given.name)
server = psutil.Process(Record.find(deployment_folder(store, given.name)).pid)
video = given.video.read_bytes()


def predict(session):
    return session.post(f"{status.url}/v1/predict", files={"video": (given.video.name, video)})


def forecast(session):
    return session.post(f"{status.url}/v1/forecast", json={"actions": past})


def timed(work):
    started = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - started)


def gigabytes():
    """Pages that processes share count once."""
    total = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return round(total / 1e9, 2)


def load(ask, change=None):
    started, memory = time.monotonic(), []

    def client():
        session, turns = requests.Session(), itertools.repeat(None)
        going = itertools.takewhile(lambda _: time.monotonic() < started + given.seconds, turns)
        return [timed(lambda: ask(session).status_code) for _ in going]

    with ThreadPoolExecutor(given.clients + 1) as pool:
        clients = [pool.submit(client) for _ in range(given.clients)]
        for eighth in range(8):
            if change and eighth == 1:
                line = [sys.executable, "-m", "egocast", "deploy", change]
                pool.submit(subprocess.run, line, stdout=subprocess.DEVNULL, check=True)
            time.sleep(max(0, started + (eighth + 1) * given.seconds / 8 - time.monotonic()))
            memory.append(gigabytes())
        statuses, times = np.array([each for own in clients for each in own.result()]).T
    median, slowest = np.percentile(times, [50, 99])
    serving = requests.get(f"{status.url}/health").json()["pipeline"]
    print(f"{ask.__name__}: {len(times) / (time.monotonic() - started):.2f} a second,", end=" ")
    print(f"median {median:.0f} ms, 99th percentile {slowest:.0f} ms,", end=" ")
    print(f"{(statuses != 200).sum()} of {len(times)} failed; GB {memory}; now {serving}")


with requests.Session() as session:
    past = predict(session).json()["actions"]
    pipeline = Pipeline(registered_artifact(store, status.pipeline).folder)
    ways = [lambda: pipeline.forecast(pipeline.read_past(past)), lambda: forecast(session)]
    torch.set_num_threads(1)  # As in a replica.
    direct, served = np.median([[timed(way)[1] for way in ways] for _ in range(100)], 0)
print(f"One forecast: {direct:.1f} ms in Python on one thread, {served:.1f} ms over HTTP")
if given.seconds:
    load(forecast, given.change)
    load(predict)
