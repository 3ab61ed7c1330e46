"""Time and memory of choosing exemplars at Ego4D's scale, on random vectors of MPNet's width."""

import resource
import time

import torch
from torch.nn.functional import normalize

from egocast.anticipation.exemplars import ExemplarPool, TrainingWindows

COUNT, WIDTH, WINDOWS_PER_VIDEO = 100_000, 768, 100

torch.manual_seed(0)
starts = torch.arange(COUNT)
videos = starts // WINDOWS_PER_VIDEO
windows = TrainingWindows(torch.zeros(COUNT + 28, 2), [], starts, videos, observed=8, length=20)
pool = ExemplarPool(windows, normalize(torch.randn(COUNT, WIDTH)))
queries = normalize(torch.randn(COUNT, WIDTH))

started = time.monotonic()
chosen = pool.choose(queries, videos.tolist(), prompts=5, count=4, relevance=0.5)
gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB.
print(f"{len(chosen):,} queries in {time.monotonic() - started:.0f} s, peak {gigabytes:.2f} GB")
