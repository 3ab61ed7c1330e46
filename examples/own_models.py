"""An encoder, a recogniser and a forecaster of your own. own_models.yaml names all three."""

import numpy as np
from torch import nn


class Thumbnails:
    """Describes a frame by its pixels, which the decoder has scaled down."""

    frame_size = (8, 8)

    def __call__(self, clips):  # (batch, frames, height, width, rgb)
        return clips.reshape(len(clips), -1) / 255


class Probe(nn.Module):
    """A linear layer on the mean of the target segment's clips."""

    def __init__(self, task):
        super().__init__()
        self.target = task.target
        self.verbs = nn.Linear(task.widths["video"], len(task.verbs))
        self.nouns = nn.Linear(task.widths["video"], len(task.nouns))

    def forward(self, features):  # Each is (batch, window, clips, width).
        segment = features["video"][:, self.target].mean(1)
        return self.verbs(segment), self.nouns(segment)


class Markov:
    """Follows each action with one that followed it in training, or at times with any."""

    def __init__(self, task, restarts=0.0):
        self.length, self.restarts = task.length, restarts

    def fit(self, videos, folder):
        steps = [(video[at - 1], video[at]) for video in videos for at in range(1, len(video))]
        np.save(folder / "steps.npy", steps)

    def load(self, folder):
        self.steps, self.successors = np.load(folder / "steps.npy").tolist(), {}
        for action, successor in self.steps:
            self.successors.setdefault(tuple(action), []).append(successor)

    def sample(self, past, count, rng):
        return [list(self.walk(past[-1], rng)) for _ in range(count)]

    def walk(self, action, rng):
        for _ in range(self.length):
            known = self.successors.get(tuple(action))
            if known and rng.random() >= self.restarts:
                action = known[rng.integers(len(known))]
            else:
                action = self.steps[rng.integers(len(self.steps))][1]
            yield action
