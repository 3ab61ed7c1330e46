"""Scoring windows of 10 clips a segment with the paper's MTCN, from its authors' HDF5 layout."""

import h5py
import numpy as np
import torch

from benchmarks.simulate import class_vectors, write_segments
from benchmarks.speed.inputs import (
    DEVICE,
    HEADS,
    PRECISION,
    PUBLISHED_WIDTH,
    epic,
    first_segments,
    job,
)
from benchmarks.speed.plain import PlainMTCN
from egocast.core.errors import Problems
from egocast.core.windows import context_windows
from egocast.perception.hdf5_features import HDF5_GROUPS, find_in_hdf5
from egocast.recognition.mtcn import MTCN, MTCNSpec


def rows(bench):
    count, path = bench.size(256, quick=48), bench.folder / "val.hdf5"
    (recording,) = first_segments(epic(bench).splits["val"][:1], count)
    rng = np.random.default_rng(0)
    vectors = class_vectors(rng, epic(bench).taxonomy, PUBLISHED_WIDTH)
    write_segments(rng, path, [recording], vectors, correlation=0)
    count, ids = len(recording.segments), [each.id for each in recording.segments]

    paper, widths = job("mtcn-epic100"), dict.fromkeys(HDF5_GROUPS, PUBLISHED_WIDTH)
    torch.manual_seed(0)
    spec = MTCNSpec(settings=paper.mtcn, heads=HEADS, feature_widths=widths)
    model = MTCN(spec, paper.recognizer.clips).to(DEVICE).eval()
    plain = PlainMTCN(model).to(DEVICE).eval()
    windows = context_windows(range(count), count - 1, size=model.window, position=model.target)

    def ours(watch):
        (sources,) = find_in_hdf5([path], [recording], list(HDF5_GROUPS), Problems())
        features = {name: source.read() for name, source in sources.items()}
        return model.score(features, windows, PRECISION).scores

    @torch.inference_mode()
    def theirs(watch):
        scores = []
        with h5py.File(path) as file:
            groups = [file[name] for name in HDF5_GROUPS.values()]
            for batch in np.array_split(windows, max(1, count // 32)):
                clips = [[[own[ids[at]][()] for at in rows] for own in groups] for rows in batch]
                logits = plain(torch.from_numpy(np.array(clips)).to(DEVICE))
                verbs, nouns = logits.split(HEADS.sizes, -1)
                scores.append(HEADS.normalize(torch.cat([verbs[:, -2], nouns[:, -1]], 1)).cpu())
        return torch.cat(scores)

    def agree(own, other):
        gap = (own - other).abs().max().item()
        assert gap < 0.05, f"log-probabilities {gap:.3f} apart"
        return f"log-probabilities within {gap:.3f}"

    yield from bench.race(
        f"MTCN's scores for {count} windows, with 10 clips",
        ours,
        {"plain fp32, reading HDF5 for each window": theirs},
        agree=agree,
        required=4 if PRECISION == "bf16" else 2,
        aim=8,
        rounds=2,
    )
