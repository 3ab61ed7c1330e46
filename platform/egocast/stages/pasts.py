"""What each forecast sees: its past, recognised from nothing later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from egocast.anticipation.forecaster import Past
from egocast.core.actions import Action, Taxonomy
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import ForecastSettings
from egocast.perception.features import Features, Track
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.stages.captions import StoredCaptions, load_captions
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact

Views = Sequence[Sequence[int]]
"""For each forecast of a recording, the rows of its features or captions that may be seen."""
Seen = tuple[Sequence[StoredFeatures], Views]


@dataclass(frozen=True)
class StoredRecognizer:
    classifier: Artifact
    action_lm: Artifact | None
    rescoring: RescoringSettings
    precision: Precision
    clips: Clips

    def load(self) -> Recognizer:
        language = self.action_lm.folder if self.action_lm else None
        return Recognizer.load(
            self.classifier.folder, language, self.rescoring, self.precision, self.clips
        )


@stage("pasts", version=2)
def recognize_pasts(
    work: Work,
    *,
    recognizer: StoredRecognizer,
    recordings: Sequence[Seen],
    observed: int,
    keeps_features: bool,
) -> None:
    """Recognise each forecast's past again, from nothing but what that forecast may see."""

    def recognize(recognizer: Recognizer, seen: Seen, report: Report) -> list[Past]:
        features, views = _join(seen[0]), seen[1]
        recognized = recognizer.recognize_pasts(features, views, observed)
        report(Update(advance=len(views)))
        return [
            Past.recognized(own, {"video": features["video"][list(view)]} if keeps_features else {})
            for own, view in zip(recognized, views, strict=True)
        ]

    work.report(Update(total=sum(len(views) for _, views in recordings)))
    pasts = work.executor.map(recognizer.load, recognize, recordings, work.report, "small")
    save_pasts(pasts, work.folder)


def save_pasts(recordings: Sequence[Sequence[Past]], folder: Path) -> None:
    pasts = list(chain.from_iterable(recordings))
    arrays = {
        "sizes": np.array([len(past.actions) for past in pasts]),
        "actions": np.array([action for past in pasts for action in past.actions]),
    }
    for name in ("beliefs", "features"):
        if rows := [own for past in pasts if (own := getattr(past, name)) is not None]:
            arrays[name] = np.concatenate(rows)
    save_file(arrays, folder / "pasts.safetensors")


def load_pasts(artifact: Artifact) -> Iterator[Past]:
    arrays = load_file(artifact.folder / "pasts.safetensors")
    sizes, actions = arrays.pop("sizes"), list(map(Action._make, arrays.pop("actions").tolist()))
    for rows in map(slice, sizes.cumsum() - sizes, sizes.cumsum()):
        beliefs, features = (
            arrays[name][rows] if name in arrays else None for name in ("beliefs", "features")
        )
        yield Past(tuple(actions[rows]), beliefs=beliefs, features=features)


@dataclass(frozen=True)
class Queries:
    """The forecasts that are asked of a forecaster."""

    actions: Artifact | Sequence[tuple[Action, ...]]
    """Each past's actions, or the artifact that has them."""
    training_videos: Sequence[int | None]
    """Which training video each past is also part of, if any."""
    taxonomy: Taxonomy
    protocol: ForecastSettings
    captions: Sequence[tuple[Sequence[StoredCaptions], Views]] | None = None

    def load(self) -> list[Past]:
        bare = (
            load_pasts(self.actions)
            if isinstance(self.actions, Artifact)
            else map(Past, self.actions)
        )
        captions = self._captions() if self.captions else [()] * len(self.training_videos)
        rows = zip(bare, captions, self.training_videos, strict=True)
        return [replace(past, captions=own, training_video=video) for past, own, video in rows]

    def _captions(self) -> Iterator[tuple[str, ...]]:
        for parts, views in self.captions or ():
            texts = list(chain.from_iterable(map(load_captions, parts)))
            for view in views:
                yield tuple(texts[row] for row in view[-self.protocol.observed :])


def _join(parts: Sequence[StoredFeatures]) -> Features:
    first, *others = (part.load() for part in parts)
    if not others:
        return first
    return {name: Track.join([first[name], *(other[name] for other in others)]) for name in first}
