"""Times training MTCN at the paper's size, beside a plain PyTorch loop with a data loader.

Both take batches of 32 windows of random features, 2304 wide, that are already in memory.

    python benchmarks/mtcn_speed.py [STEPS]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import cross_entropy

from egocast.core.compute import current_device, resolve_precision
from egocast.core.errors import Problems
from egocast.perception.features import Track
from egocast.planning.job_files import load_job
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.training.loop import fit

SEGMENTS, CLIPS, FEATURES, WINDOW, WIDTH, VERBS, NOUNS = 4096, 10, 2304, 9, 512, 97, 300
DEVICE = current_device()
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 600 if DEVICE.type == "cuda" else 20
CLIP_FEATURES = torch.randn(2, SEGMENTS, CLIPS, FEATURES)
LABELS = torch.stack([torch.randint(size, (SEGMENTS,)) for size in (VERBS, NOUNS)], 1)


class Windows(torch.utils.data.Dataset):
    def __len__(self):
        return 32 * STEPS

    def __getitem__(self, index):
        rows = (index % SEGMENTS + torch.arange(WINDOW) - WINDOW // 2).clamp(0, SEGMENTS - 1)
        return CLIP_FEATURES[:, rows, torch.randint(CLIPS, (WINDOW,))], LABELS[rows]


class PlainMTCN(nn.Module):
    def __init__(self):
        super().__init__()
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Dropout(0.5), nn.Linear(FEATURES, WIDTH), nn.ReLU()) for _ in range(2)
        )
        self.summaries = nn.Parameter(torch.zeros(2, WIDTH))
        self.positions = nn.Parameter(torch.zeros(2 * WINDOW + 2, WIDTH))
        self.dropout = nn.Dropout(0.5)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 8, 2048, batch_first=True)
        self.classifier = nn.Linear(WIDTH, VERBS + NOUNS)

    def forward(self, features):
        tokens = [own(features[:, at]) for at, own in enumerate(self.projections)]
        tokens = torch.cat([*tokens, self.summaries.expand(len(features), -1, -1)], 1)
        tokens = self.dropout(tokens + self.positions)
        for _ in range(4):
            tokens = self.layer(tokens)
        return self.classifier(tokens)


def plain(tick):
    model = PlainMTCN().to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9, nesterov=True)
    options = {"num_workers": 4, "pin_memory": True} if DEVICE.type == "cuda" else {}
    for step, batch in enumerate(torch.utils.data.DataLoader(Windows(), 32, True, **options)):
        features, labels = (each.to(DEVICE, non_blocking=True) for each in batch)
        logits = model(features).split([VERBS, NOUNS], -1)
        loss = sum(
            0.9 * cross_entropy(own[:, head - 2], labels[:, WINDOW // 2, head])
            + 1.8 * cross_entropy(own[:, :-2].mT, labels[..., head].repeat(1, 2))
            for head, own in enumerate(logits)
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step + 1 in (STEPS // 4, STEPS):
            loss.item()
            tick(step + 1)


def ours(tick):
    overrides = {"mtcn.max_steps": STEPS, "mtcn.learning_rate": 0.001, "mtcn.cuda_graphs": True}
    settings = load_job("mtcn-epic100", [overrides], Problems()).mtcn
    present = torch.ones(SEGMENTS, dtype=torch.bool)
    features = {
        "video": Track(CLIP_FEATURES[0], present),
        "audio": Track(CLIP_FEATURES[1], present),
    }
    objective = partial(MTCNObjective, settings, Heads(VERBS, NOUNS), [features], [LABELS.tolist()])
    precision = resolve_precision("auto", on_gpu=DEVICE.type == "cuda")
    with tempfile.TemporaryDirectory() as folder:
        fit(
            objective,
            Path(folder),
            lambda update: tick(update.step) if update.step >= STEPS // 4 else None,
            recipe=settings,
            seed=0,
            precision=precision,
        )


def milliseconds_per_step(train):
    """The first quarter of the steps warms up."""
    ticks = []
    train(lambda step: ticks.append((step, time.perf_counter())))
    return 1000 * (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])


if __name__ == "__main__":
    theirs, own = milliseconds_per_step(plain), milliseconds_per_step(ours)
    print(f"A step on {DEVICE}: plain {theirs:.2f} ms, egocast {own:.2f} ms, {theirs / own:.1f}x")
