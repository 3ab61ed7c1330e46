"""Writes simulated features for EPIC-KITCHENS-100's real label sequences and timings.

A feature is a vector for its verb, plus one for its noun, plus noise. Figures from them compare
methods, and say nothing of accuracy on video.

    python benchmarks/simulate.py ANNOTATIONS OUT --correlation 0.7   # 10 clips a segment, as HDF5
    python benchmarks/simulate.py ANNOTATIONS OUT --dense             # an array for each video
"""

import argparse
from pathlib import Path

import h5py
import numpy as np
from scipy.signal import lfilter

from egocast.core.errors import Problems
from egocast.datasets.epic import read_epic100

WIDTH, CLIPS, CLIP_NOISE, CLARITY_SPREAD = 64, 10, 0.5, 0.45
# The size of a verb's and of a noun's vector, where the noise has size one.
STRENGTHS = {"visual": (0.245, 0.32), "audio": (0.17, 0.09), "dense": (0.3, 0.35)}
# As Ego4D publishes its features: 32 frames a row, every 16, at 30 a second.
WINDOW_SECONDS, STRIDE_SECONDS, ROW_CORRELATION = 32 / 30, 16 / 30, 0.7


def class_vectors(rng, taxonomy, width=WIDTH):
    sizes = len(taxonomy.verbs), len(taxonomy.nouns)
    return {
        name: [
            strength * rng.normal(size=(size, width))
            for strength, size in zip(own, sizes, strict=True)
        ]
        for name, own in STRENGTHS.items()
    }


def signals(rng, vectors, actions):
    """Each action shows its verb and its noun more or less clearly."""
    parts = zip(vectors, np.array(actions).T, strict=True)
    return sum(own[ids] * rng.lognormal(0, CLARITY_SPREAD, (len(ids), 1)) for own, ids in parts)


def noise(rng, shape, correlation):
    fresh = rng.normal(size=shape)
    fresh[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], fresh, axis=0)


def segment_clips(rng, vectors, actions, correlation=0, clips=CLIPS):
    """Return (segments, clips, width) features."""
    means = signals(rng, vectors, actions)
    means += noise(rng, means.shape, correlation)
    jitter = CLIP_NOISE * rng.normal(size=(len(means), clips, means.shape[1]))
    return (means[:, None] + jitter).astype("f4")


def write_segments(rng, path, recordings, vectors, correlation):
    with h5py.File(path, "w") as file:
        for name, recording in (
            (name, each) for name in ("visual", "audio") for each in recordings
        ):
            clips = segment_clips(rng, vectors[name], recording.actions, correlation)
            for segment, own in zip(recording.segments, clips, strict=True):
                file[f"{name}_features/{segment.id}"] = own


def write_dense(rng, folder, recordings, vectors):
    """A row has each action by its share of the window. The noise knows nothing of segments."""
    for recording in recordings:
        starts, stops = np.array(recording.spans).T
        opens = np.arange(0, stops.max() + 2, STRIDE_SECONDS)[:, None]
        shares = (np.minimum(opens + WINDOW_SECONDS, stops) - np.maximum(opens, starts)).clip(0)
        rows = shares / WINDOW_SECONDS @ signals(rng, vectors["dense"], recording.actions)
        rows += noise(rng, rows.shape, ROW_CORRELATION) + CLIP_NOISE * noise(rng, rows.shape, 0)
        np.save(folder / f"{recording.name}.npy", rows.astype("f4"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--correlation", type=float, default=0, help="between neighbours' noise")
    parser.add_argument("--dense", action="store_true")
    given = parser.parse_args()

    dataset = read_epic100(given.annotations, {"train", "val"}, Problems())
    rng = np.random.default_rng(0)
    vectors = class_vectors(rng, dataset.taxonomy)
    given.out.mkdir(parents=True, exist_ok=True)
    for split, recordings in dataset.splits.items():
        if given.dense:
            write_dense(rng, given.out, recordings, vectors)
        else:
            write_segments(rng, given.out / f"{split}.hdf5", recordings, vectors, given.correlation)
