"""EPIC-KITCHENS-100's real label sequences, with simulated features for them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from benchmarks.simulate import class_vectors, segment_clips
from benchmarks.speed.harness import Bench
from egocast.core.actions import Recording
from egocast.core.compute import current_device, resolve_precision
from egocast.core.errors import Problems
from egocast.core.progress import ignore
from egocast.datasets.epic import read_epic100
from egocast.perception.features import Track
from egocast.perception.hdf5_features import HDF5_GROUPS
from egocast.planning.job_files import load_job
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import RescoringSettings
from egocast.training.loop import fit

HEADS, PUBLISHED_WIDTH = Heads(97, 300), 2304
DEVICE = current_device()
PRECISION = resolve_precision("auto", on_gpu=DEVICE.type == "cuda")


def job(name, **settings):
    """Return a shipped job, with settings given by group: `mtcn={"epochs": 1}`."""
    flat = {f"{group}.{key}": own[key] for group, own in settings.items() for key in own}
    return load_job(name, [flat], Problems())


@cache
def epic(bench: Bench):
    return read_epic100(bench.annotations(), {"train", "val"}, Problems())


def first_segments(recordings: Sequence[Recording], count: int) -> list[Recording]:
    taken = []
    for each in recordings:
        if count > 0:
            taken.append(replace(each, segments=each.segments[:count]))
        count -= len(each.segments)
    return taken


def simulated(bench: Bench, recordings, *, seed=0, width=PUBLISHED_WIDTH, clips=10):
    """Return each recording's features. The classes have the same vectors whatever the seed."""
    vectors = class_vectors(np.random.default_rng(0), epic(bench).taxonomy, width)
    rng = np.random.default_rng(1 + seed)

    def track(group, actions):
        own = segment_clips(rng, vectors[group.removesuffix("_features")], actions, clips=clips)
        return Track(torch.from_numpy(own), torch.ones(len(own), dtype=torch.bool))

    return [
        {name: track(group, each.actions) for name, group in HDF5_GROUPS.items()}
        for each in recordings
    ]


def simulated_split(bench, recordings, **options):
    return simulated(bench, recordings, **options), [each.actions for each in recordings]


def stored(folder, features):
    """Save features as a job does, and return a function that opens them again."""
    for number, video in enumerate(features):
        for name, track in video.items():
            (folder / f"{number}/{name}").mkdir(parents=True)
            track.save(folder / f"{number}/{name}")
    count = len(features)
    return lambda: [
        {name: Track.load(folder / f"{number}/{name}") for name in HDF5_GROUPS}
        for number in range(count)
    ]


def learn(settings, split, folder):
    """Train MTCN into a folder."""
    folder.mkdir(exist_ok=True)
    objective = partial(MTCNObjective, settings, HEADS, *split)
    fit(objective, folder, ignore, recipe=settings, seed=0, precision=settings.precision(PRECISION))
    return folder


def hits(model, split, clips="averaged", precision=PRECISION):
    """Return whether the model in a folder names each action of a split."""
    recognizer = Recognizer.load(model, None, RescoringSettings(), precision, clips)
    return [
        recognized == true
        for features, actions in zip(*split, strict=True)
        for recognized, true in zip(
            recognizer.recognize(features, len(actions)).actions, actions, strict=True
        )
    ]
