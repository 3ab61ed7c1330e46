"""The stages that train a recogniser and apply it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.core.actions import Action
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import Indices, context_windows
from egocast.recognition.action_lm import ActionLM, ActionLMSpec, load_action_lm
from egocast.recognition.action_lm_training import ActionLMObjective, count_ngrams
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.rescoring import Beams, rescore
from egocast.recognition.scoring import WindowScores, score_windows
from egocast.recognition.settings import MTCNSettings
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact
from egocast.training.loop import fit

Labels = Sequence[Sequence[Action]]
"""The actions of each recording."""


@stage("mtcn", version=1)
def train_mtcn(
    work: Work,
    *,
    settings: MTCNSettings,
    heads: Heads,
    features: Sequence[StoredFeatures],
    actions: Labels,
    seed: int,
    precision: Precision,
) -> None:
    def objective() -> MTCNObjective:
        return MTCNObjective(settings, heads, [video.load() for video in features], actions)

    train = partial(fit, objective, work.folder, recipe=settings, seed=seed, precision=precision)
    work.executor.train(train, work.report)


@stage("action_lm", version=1)
def train_action_lm(
    work: Work, *, spec: ActionLMSpec, actions: Labels, seed: int, precision: Precision
) -> None:
    if spec.settings.kind == "ngram":
        count_ngrams(spec, actions, work.folder)
        return
    objective = partial(ActionLMObjective, spec, actions)
    train = partial(
        fit, objective, work.folder, recipe=spec.settings, seed=seed, precision=precision
    )
    work.executor.train(train, work.report)


@stage("scores", version=1)
def score_segments(
    work: Work, *, mtcn: Artifact, features: Sequence[StoredFeatures], precision: Precision
) -> None:
    def score(model: MTCN, video: StoredFeatures, report: Report) -> WindowScores:
        settings = model.spec.settings
        windows = _windows(video.num_segments, settings.window, settings.target)
        return score_windows(model, video.load(), windows, precision, report)

    lengths = [video.num_segments for video in features]
    work.report(Update(total=sum(lengths)))
    videos = work.executor.map(partial(MTCN.load, mtcn.folder), score, features, work.report)
    _save(work.folder, WindowScores._fields, videos, lengths=torch.tensor(lengths))


@stage("rescoring", version=1)
def rescore_segments(
    work: Work, *, action_lm: Artifact, scores: Artifact, beams: int, precision: Precision
) -> None:
    def find_beams(model: ActionLM, video: Tensor, report: Report) -> Beams:
        contexts = torch.from_numpy(_windows(len(video), model.spec.window, model.spec.target))
        return rescore(model, video, contexts, beams=beams, precision=precision, report=report)

    stored = _load(scores)
    videos = [video.clone() for video in stored["scores"].split(stored["lengths"].tolist())]
    work.report(Update(total=len(stored["scores"])))
    load = partial(load_action_lm, action_lm.folder)
    _save(work.folder, Beams._fields, work.executor.map(load, find_beams, videos, work.report))


@stage("fusion", version=1)
def fuse(
    work: Work, *, heads: Heads, scores: Artifact, beams: Artifact | None, weight: float
) -> None:
    answers = Beams(**_load(beams)).choose(weight) if beams else None
    Recognitions.from_scores(heads, _load(scores)["scores"], answers).save(work.folder)


def _windows(num_segments: int, size: int, target: int) -> Indices:
    return context_windows(range(num_segments), num_segments - 1, size=size, position=target)


def _save(
    folder: Path, names: Sequence[str], videos: Sequence[Sequence[Tensor]], **more: Tensor
) -> None:
    """Save each of the videos' tensors, joined end to end."""
    joined = dict(zip(names, map(torch.cat, zip(*videos, strict=True)), strict=True))
    save_file(joined | more, folder / "tensors.safetensors")


def _load(artifact: Artifact) -> dict[str, Tensor]:
    return load_file(artifact.folder / "tensors.safetensors")
