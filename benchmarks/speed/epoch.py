"""An epoch of MTCN at the paper's size, against a plain PyTorch model in fp32."""

from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.inputs import (
    DEVICE,
    HEADS,
    PRECISION,
    epic,
    first_segments,
    job,
    simulated,
    stored,
)
from benchmarks.speed.plain import PlainMTCN
from egocast.core.compute import DTYPES
from egocast.core.progress import ignore
from egocast.core.windows import context_windows
from egocast.recognition.loading import load_classifier
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.training.loop import fit

ON_GPU = DEVICE.type == "cuda"
SHARE_OF_PEAK = 0.85


class Windows(torch.utils.data.Dataset):
    """Each segment's window, with a random clip of each segment in it."""

    def __init__(self, features, actions, settings):
        self.videos, self.labels = features, list(map(torch.tensor, actions))
        shape = {"size": settings.window, "position": settings.target}
        self.windows = [
            (number, window)
            for number, own in enumerate(actions)
            for window in context_windows(range(len(own)), len(own) - 1, **shape)
        ]

    def __len__(self):
        return len(self.windows)

    def __getitem__(self, index):
        video, rows = self.windows[index]
        tracks = self.videos[video].values()
        clips = [own.clips[rows, torch.randint(own.clips.shape[1], rows.shape)] for own in tracks]
        return torch.stack(clips)[:, :, None], self.labels[video][rows]


def plain_loss(model, batch, settings):
    features, labels = (each.to(DEVICE, non_blocking=True) for each in batch)
    loss, each_token = 0, labels.repeat(1, 2, 1)
    for head, logits in enumerate(model(features).split(HEADS.sizes, -1)):
        main = cross_entropy(logits[:, head - 2], labels[:, settings.target, head])
        auxiliary = cross_entropy(logits[:, :-2].mT, each_token[..., head])
        loss += settings.beta * main + (1 - settings.beta) * each_token.shape[1] * auxiliary
    return loss


def plain_epoch(model, batches, settings):
    """It leaves out mixup, which egocast's epoch has."""
    optimizer = torch.optim.SGD(
        model.parameters(),
        settings.learning_rate,
        momentum=0.9,
        nesterov=True,
        weight_decay=settings.weight_decay,
    )
    for step, batch in enumerate(batches):
        factor = settings.rate_factor(step, steps=len(batches))
        optimizer.param_groups[0]["lr"] = factor * settings.learning_rate
        optimizer.zero_grad()
        plain_loss(model, batch, settings).backward()
        optimizer.step()
    return model


def rows(bench):
    segments = bench.size(16_384 if ON_GPU else 1536, quick=256)
    recordings = first_segments(epic(bench).splits["train"], segments)
    load = stored(bench.folder, simulated(bench, recordings))
    actions = [each.actions for each in recordings]
    settings = job("mtcn-epic100", mtcn={"epochs": 1, "cuda_graphs": ON_GPU}).mtcn

    def objective():
        return MTCNObjective(settings, HEADS, load(), actions)

    def ours(watch):
        fit(objective, bench.folder, ignore, recipe=settings, seed=0, precision=PRECISION)
        return bench.folder

    torch.manual_seed(0)
    start = objective().model

    def loader(**options):
        return DataLoader(Windows(load(), actions, settings), settings.batch_size, True, **options)

    def bare(watch):
        model, batches = PlainMTCN(start), list(loader())
        watch.restart()
        return plain_epoch(model, batches, settings)

    def with_loader(watch):
        batches = loader(num_workers=4, pin_memory=True)
        return plain_epoch(PlainMTCN(start).to(DEVICE), batches, settings)

    @torch.no_grad()
    def agree(folder, plain):
        batches = list(islice(loader(), 4))
        models = PlainMTCN(start), PlainMTCN(load_classifier(folder)), plain
        before, own, other = (
            np.mean(
                [plain_loss(model.to(DEVICE).eval(), each, settings).item() for each in batches]
            )
            for model in models
        )
        said = f"the loss falls from {before:.1f} to {own:.1f} and {other:.1f}"
        assert before - own > 0.75 * (before - other) > 0, said
        return said

    work = f"An MTCN epoch of {segments:,} segments"
    if ON_GPU:
        rival = {"a plain fp32 loop with a data loader": with_loader}
        yield from bench.race(work, ours, rival, agree=agree, required=10)
        return
    (row,) = bench.race(
        work,
        ours,
        {"the bare steps of a plain fp32 model": bare},
        agree=agree,
        required=2 if PRECISION == "bf16" else 1,
        rounds=2,
    )
    with FlopCounterMode(display=False) as counter:
        plain_epoch(PlainMTCN(start), [next(iter(loader()))], settings)
    at_peak = counter.get_total_flops() * segments / settings.batch_size / _peak(bench)
    yield replace(
        row,
        work=f"{work}, at {at_peak / row.ours.seconds:.0%} of the matrix-multiply peak",
        aim=SHARE_OF_PEAK * row.theirs.seconds / at_peak,
    )


def _peak(bench):
    """Return the operations a second of the quickest of many large products."""
    square, seconds = torch.randn(2048, 2048, dtype=DTYPES[PRECISION]), []
    for _ in range(20):
        started = bench.clock()
        square @ square
        seconds.append(bench.clock() - started)
    return 2 * len(square) ** 3 / min(seconds)
