"""Running MTCN over a video's windows."""

from typing import NamedTuple

import torch
from torch import Tensor

from egocast.core.compute import autocast
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision
from egocast.core.windows import Indices
from egocast.perception.features import Features, Modality
from egocast.recognition.mtcn import MTCN

TOKENS_PER_BATCH = 4096


class WindowScores(NamedTuple):
    scores: Tensor
    """(windows, classes) log-probabilities."""
    attention: Tensor
    """(windows, heads, modalities, window)."""


@torch.inference_mode()
def score_windows(
    model: MTCN, features: Features, windows: Indices, precision: Precision, report: Report = ignore
) -> WindowScores:
    """Score the target of each of (windows, window) segment numbers."""
    with autocast(model.spec.settings.precision(precision)):
        projected, present = _project(model, features, int(windows.max()) + 1)
        _, modalities, clips, _ = projected.shape
        batch_size = max(1, TOKENS_PER_BATCH // (windows.shape[1] * modalities * clips))
        scores, attention = [], []
        for batch in torch.from_numpy(windows).split(batch_size):
            tokens, views = projected[batch], 1
            if model.spec.settings.clips == "averaged":
                tokens, views = tokens.movedim(3, 1).flatten(0, 1)[:, :, :, None], clips
            output = model(tokens, present[batch].repeat_interleave(views, 0))
            logits = output.logits.float().unflatten(0, (-1, views)).mean(1)
            scores.append(model.spec.heads.normalize(logits))
            attention.append(output.attention.unflatten(0, (-1, views)).mean(1))
            report(Update(advance=len(batch)))
    return WindowScores(torch.cat(scores).cpu(), torch.cat(attention).cpu())


def _project(model: MTCN, features: Features, segments: int) -> tuple[Tensor, Tensor]:
    """Project each segment once, however many windows it is in. A missing track is masked."""
    device = model.summaries.device
    num_clips = next((track.clips.shape[1] for track in features.values()), 1)
    clips: dict[Modality, Tensor] = {}
    present = torch.zeros(segments, len(model.spec.feature_widths), dtype=torch.bool)
    for column, (name, width) in enumerate(model.spec.feature_widths.items()):
        if name in features:
            clips[name] = features[name].clips[:segments].to(device).float()
            present[:, column] = features[name].present[:segments]
        else:
            clips[name] = torch.zeros(segments, num_clips, width, device=device)
    return model.project(clips), present.to(device)
