"""The stages that apply a recogniser."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.core.actions import Action, Labels
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import context_windows, video_windows
from egocast.recognition.action_lm import ActionLM
from egocast.recognition.classifier import Classifier, WindowScores
from egocast.recognition.heads import Heads
from egocast.recognition.loading import load_action_lm, load_classifier
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.rescoring import Candidates, fuse, rescore
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact


@stage("guesses", version=1)
def guess_masked_actions(work: Work, *, action_lm: Artifact, heads: Heads, actions: Labels) -> None:
    """Guess the target of each whole window from its true neighbours."""

    def guess(model: ActionLM, video: Sequence[Action], report: Report) -> Recognitions:
        windows = heads.encode(video).unfold(0, model.spec.window, 1).mT
        report(Update(advance=len(video)))
        return model.guess_targets(windows)

    work.report(Update(total=sum(map(len, actions))))
    load = partial(_load_action_lm, action_lm)
    guesses = work.executor.map(load, guess, actions, work.report, "small")
    Recognitions.join(guesses).save(work.folder)


@stage("scores", version=1)
def score_segments(
    work: Work,
    *,
    classifier: Artifact,
    clips: Clips,
    features: Sequence[StoredFeatures],
    precision: Precision,
) -> None:
    def score(model: Classifier, video: StoredFeatures, report: Report) -> WindowScores:
        windows = video_windows(video.num_segments, size=model.window, position=model.target)
        return model.score(video.load(), windows, precision, report)

    lengths = [video.num_segments for video in features]
    work.report(Update(total=sum(lengths)))
    videos = work.executor.map(
        lambda: load_classifier(classifier.folder, clips), score, features, work.report, "small"
    )
    _save(work.folder, WindowScores._fields, videos, lengths=torch.tensor(lengths))


@stage("rescoring", version=2)
def rescore_segments(
    work: Work,
    *,
    action_lm: Artifact,
    scores: Artifact,
    settings: RescoringSettings,
    true_neighbours: Labels | None,
    precision: Precision,
) -> None:
    def find_candidates(
        model: ActionLM, video: tuple[Tensor, Sequence[Action]], report: Report
    ) -> Candidates:
        own, actions = video
        windows = video_windows(len(own), size=model.spec.window, position=model.spec.target)
        contexts = torch.from_numpy(windows)
        truth = model.heads.encode(actions) if actions else None
        return rescore(model, own, contexts, settings, precision, truth=truth, report=report)

    stored = _load(scores)
    # A view would take every video's scores along to the worker.
    split = [video.clone() for video in stored["scores"].split(stored["lengths"].tolist())]
    videos = list(zip(split, true_neighbours or [()] * len(split), strict=True))
    work.report(Update(total=len(stored["scores"])))
    load = partial(_load_action_lm, action_lm)
    _save(
        work.folder,
        Candidates._fields,
        work.executor.map(load, find_candidates, videos, work.report, "small"),
    )


@stage("fusion", version=1)
def fuse_scores(
    work: Work,
    *,
    heads: Heads,
    scores: Artifact,
    candidates: Artifact | None,
    settings: RescoringSettings,
) -> None:
    stored, rated = _load(scores), Candidates(**_load(candidates)) if candidates else None
    recognitions = fuse(heads, stored["scores"], rated, settings)
    replace(recognitions, attention=stored.get("attention")).save(work.folder)


@stage("out_of_fold", version=1)
def recognize_out_of_fold(
    work: Work,
    *,
    classifiers: Sequence[Artifact],
    features: Sequence[StoredFeatures],
    precision: Precision,
) -> None:
    """Recognise each training video with the classifier that has not seen it; they take turns.

    Each window ends at its own segment, so that a forecaster cannot learn to read the future in it.
    """

    def recognize(
        models: Sequence[Classifier], task: tuple[int, StoredFeatures], report: Report
    ) -> Tensor:
        (number, video), rows = task, range(task[1].num_segments)
        model = models[number % len(models)]
        windows = context_windows(rows, rows, size=model.window, position=model.target)
        scores = model.score(video.load(), windows, precision, report).scores
        return Recognitions.from_scores(model.heads, scores).beliefs

    def load() -> list[Classifier]:
        return [load_classifier(each.folder, "pooled") for each in classifiers]

    work.report(Update(total=sum(video.num_segments for video in features)))
    beliefs = work.executor.map(load, recognize, list(enumerate(features)), work.report, "small")
    _save(work.folder, (), (), beliefs=torch.cat(beliefs))


def load_beliefs(out_of_fold: Artifact) -> Tensor:
    return _load(out_of_fold)["beliefs"]


def _load_action_lm(artifact: Artifact) -> ActionLM:
    return load_action_lm(artifact.folder)


def _save(
    folder: Path, names: Sequence[str], videos: Sequence[Sequence[Any]], **more: Tensor
) -> None:
    """Save each of the videos' tensors, joined end to end."""
    columns = zip(names, zip(*videos, strict=True), strict=True)
    joined = {name: torch.cat(column) for name, column in columns if column[0] is not None}
    save_file(joined | more, folder / "tensors.safetensors")


def _load(artifact: Artifact) -> dict[str, Tensor]:
    return load_file(artifact.folder / "tensors.safetensors")
