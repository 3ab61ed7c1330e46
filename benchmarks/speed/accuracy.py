"""The time that egocast's recipe needs for the accuracy that the paper's has after five epochs.

Both run in egocast's training loop, so the row compares recipes alone. The features are simulated.
"""

import numpy as np

from benchmarks.speed.inputs import epic, hits, job, learn, simulated_split
from benchmarks.speed.table import Race
from egocast.recognition.settings import MTCNSettings

STEPS_TRIED = [16 * 2**turn for turn in range(8)]


class FirstEpochs(MTCNSettings):
    """The paper's rate first falls after 50 epochs."""

    def rate_factor(self, step, *, steps):
        return 1.0


def rows(bench):
    splits, every = epic(bench).splits, bench.size(10, quick=500)
    videos = splits["train"][::every], splits["train"][5 :: 5 * every], splits["val"][::every]
    train, held_out, val = (
        simulated_split(bench, own, seed=seed, clips=2) for seed, own in enumerate(videos)
    )
    ours, paper = job("mtcn"), job("mtcn-epic100", mtcn={"epochs": 5})

    def top1(model, own, split):
        return np.mean(hits(model, split, own.recognizer.clips))

    five_epochs = FirstEpochs(**paper.mtcn.model_dump())
    papers_cost, papers = bench.measure(lambda _: learn(five_epochs, train, bench.folder / "paper"))
    goal = top1(papers, paper, held_out)

    def until_as_accurate(watch):
        """A cosine schedule needs its length, so each try starts again, for twice as long."""
        for steps in STEPS_TRIED:
            settings = ours.mtcn.model_copy(update={"max_steps": steps})
            if top1(model := learn(settings, train, bench.folder / "ours"), ours, held_out) >= goal:
                break
        return model

    cost, model = bench.measure(until_as_accurate)
    reached, wanted = top1(model, ours, val), top1(papers, paper, val)
    yield Race(
        f"Reaching the paper's accuracy after five epochs of {sum(map(len, train[1])):,} segments",
        "the paper's recipe",
        cost,
        papers_cost,
        required=3,
        aim=10,
        agreed=reached >= wanted - 0.01,
        agreement=f"action top-1 {reached:.1%} and {wanted:.1%}",
    )
