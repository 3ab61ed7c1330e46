"""Compares fine-tuning with training afresh, in a kitchen that the pipeline has not seen.

The labels and times are EPIC-KITCHENS-100's, and the features are simulated by simulate.py.

    python benchmarks/fine_tuning.py ANNOTATIONS OUT P30 --shift 0.5 [key=value ...]
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from simulate import class_vectors, write_dense

import egocast
from egocast.core.errors import Problems
from egocast.datasets.epic import read_epic100

KNOWN_KITCHENS = ("P01", "P03", "P06", "P08")
NEW_SEGMENTS = 600
METRICS = ("recognition/action_top1", "forecast/action_ed")
SETTINGS = {
    "features.window": 32,
    "features.stride": 16,
    "detection.enabled": False,
    "compact.folds": 1,
    "forecast.sample": 100,
}


def write_table(folder, dataset, train, val, shift=0):
    """A table's classes are those that it mentions, so each kitchen has its own."""
    usual, other = (class_vectors(np.random.default_rng(seed), dataset.taxonomy) for seed in (0, 2))
    pairs = zip(usual["dense"], other["dense"], strict=True)
    vectors = {"dense": [np.sqrt(1 - shift) * own + np.sqrt(shift) * new for own, new in pairs]}
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "segments.csv").exists():
        write_dense(np.random.default_rng(1), folder, [*train, *val], vectors)
    with (folder / "segments.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "start", "stop", "verb", "noun", "split"])
        for split, recordings in (("train", train), ("val", val)):
            for recording in recordings:
                for each in recording.segments:
                    names = dataset.taxonomy.names(each.action).values()
                    writer.writerow([recording.name, *each.span, *names, split])
    return {"dataset.path": folder, "features.path": folder}


def show(title, result):
    print(f"{title:<12}", *(f"{name} {result.metrics[name]:.3f}" for name in METRICS), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("kitchen")
    parser.add_argument("--shift", type=float, default=0, help="the share of a class that is new")
    parser.add_argument("overrides", nargs="*", help="for fine-tuning alone")
    given = parser.parse_intermixed_args()

    dataset = read_epic100(given.annotations, {"train", "val"}, Problems())
    old, new = (
        [
            [each for each in dataset.splits[split] if each.name[:3] in own]
            for split in ("train", "val")
        ]
        for own in (KNOWN_KITCHENS, [given.kitchen])
    )
    starts = np.cumsum([0, *(len(each.segments) for each in new[0])])
    few = new[0][: starts.searchsorted(NEW_SEGMENTS)]
    known = write_table(given.out / "known", dataset, old[0], old[1])
    fresh = write_table(
        given.out / f"{given.kitchen}-{given.shift}", dataset, few, new[1], given.shift
    )
    here = {"inline": True, "quiet": True}
    start = egocast.run("pipeline", SETTINGS | known | {"name": "known"}, **here).pipeline
    print(f"{sum(len(each.segments) for each in old[0])} known, {starts[len(few)]} new segments")
    show("as it is", egocast.evaluate(start, fresh, **here))
    show("afresh", egocast.run("pipeline", SETTINGS | fresh | {"name": "afresh"}, **here))
    tuning = fresh | dict(each.split("=") for each in given.overrides) | {"init_from": start}
    show("fine-tuned", egocast.run("pipeline", tuning | {"name": "tuned"}, **here))
