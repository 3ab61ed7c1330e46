"""The stages that train a recogniser and apply it."""

from collections.abc import Sequence
from dataclasses import replace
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
from egocast.recognition.checkpoints import Checkpoint
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.rescoring import Beams, rescore
from egocast.recognition.scoring import WindowScores, score_windows
from egocast.recognition.settings import MTCNSettings
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact
from egocast.storage.weights import save_network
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

    train = partial(
        fit,
        objective,
        work.folder,
        recipe=settings,
        seed=seed,
        precision=settings.precision(precision),
    )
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
        fit,
        objective,
        work.folder,
        recipe=spec.settings,
        seed=seed,
        precision=spec.settings.precision(precision),
    )
    work.executor.train(train, work.report)


@stage("mtcn", version=1)
def import_mtcn(work: Work, *, spec: MTCNSpec, digest: str) -> None:
    """Convert the checkpoint that the settings name, and whose content has this digest."""
    assert spec.settings.checkpoint
    save_network(Checkpoint(spec.settings.checkpoint).mtcn(spec), spec, work.folder)


@stage("action_lm", version=1)
def import_action_lm(work: Work, *, spec: ActionLMSpec, digest: str) -> None:
    assert spec.settings.checkpoint
    save_network(Checkpoint(spec.settings.checkpoint).action_lm(spec), spec, work.folder)


@stage("guesses", version=1)
def guess_masked_actions(work: Work, *, action_lm: Artifact, heads: Heads, actions: Labels) -> None:
    """Guess the target of each whole window from its true neighbours."""

    def guess(model: ActionLM, video: Sequence[Action], report: Report) -> Tensor:
        windows = heads.encode(video).unfold(0, model.spec.window, 1).mT
        report(Update(advance=len(video)))
        return model.guess_targets(windows)

    work.report(Update(total=sum(map(len, actions))))
    scores = work.executor.map(
        partial(load_action_lm, action_lm.folder), guess, actions, work.report
    )
    Recognitions.from_scores(heads, torch.cat(scores)).save(work.folder)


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
    work: Work,
    *,
    action_lm: Artifact,
    scores: Artifact,
    beams: int,
    true_neighbours: Labels | None,
    precision: Precision,
) -> None:
    def find_beams(
        model: ActionLM, video: tuple[Tensor, Sequence[Action]], report: Report
    ) -> Beams:
        own, actions = video
        contexts = torch.from_numpy(_windows(len(own), model.spec.window, model.spec.target))
        truth = model.heads.encode(actions) if actions else None
        return rescore(
            model, own, contexts, beams=beams, precision=precision, truth=truth, report=report
        )

    stored = _load(scores)
    # A view would take every video's scores along to the worker.
    split = [video.clone() for video in stored["scores"].split(stored["lengths"].tolist())]
    videos = list(zip(split, true_neighbours or [()] * len(split), strict=True))
    work.report(Update(total=len(stored["scores"])))
    load = partial(load_action_lm, action_lm.folder)
    _save(work.folder, Beams._fields, work.executor.map(load, find_beams, videos, work.report))


@stage("fusion", version=1)
def fuse(
    work: Work, *, heads: Heads, scores: Artifact, beams: Artifact | None, weight: float
) -> None:
    answers = Beams(**_load(beams)).choose(weight) if beams else None
    stored = _load(scores)
    recognitions = Recognitions.from_scores(heads, stored["scores"], answers)
    replace(recognitions, attention=stored["attention"]).save(work.folder)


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
