"""What each forecast sees: its past, recognised from nothing later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import torch
from safetensors.numpy import load_file
from safetensors.torch import save_file
from torch import Tensor

from egocast.anticipation.forecaster import Past
from egocast.core.actions import Action, Taxonomy
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import ForecastSettings
from egocast.perception.features import Features, Track
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.stages.captions import StoredCaptions, load_captions
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact

Views = Sequence[Sequence[int]]
"""For each forecast of a recording, the rows of its features or captions that may be seen."""
Seen = tuple[Sequence[StoredFeatures], Views]


@stage("pasts", version=2)
def recognize_pasts(
    work: Work,
    *,
    classifier: Artifact,
    action_lm: Artifact | None,
    clips: Clips,
    rescoring: RescoringSettings,
    recordings: Sequence[Seen],
    observed: int,
    precision: Precision,
) -> None:
    """Recognise each forecast's past again, from nothing but what that forecast may see."""

    def recognize(recognizer: Recognizer, seen: Seen, report: Report) -> tuple[Tensor, Tensor]:
        parts, views = seen
        pasts = Recognitions.join(recognizer.recognize_pasts(_join(parts), views, observed))
        report(Update(advance=len(views)))
        return pasts.ranked[:, 0].clone(), pasts.beliefs

    sizes = [min(observed, len(view)) for _, views in recordings for view in views]
    work.report(Update(total=len(sizes)))
    language = action_lm.folder if action_lm else None
    load = partial(Recognizer.load, classifier.folder, language, rescoring, precision, clips)
    recognized = work.executor.map(load, recognize, recordings, work.report)
    actions, beliefs = map(torch.cat, zip(*recognized, strict=True))
    tensors = {"actions": actions, "beliefs": beliefs, "sizes": torch.tensor(sizes)}
    save_file(tensors, work.folder / "pasts.safetensors")


@dataclass(frozen=True)
class Queries:
    """The forecasts that are asked of a forecaster, recording by recording."""

    actions: Artifact | Sequence[tuple[Action, ...]]
    """Each past's actions, or the artifact that has them."""
    training_videos: Sequence[int | None]
    """Which training video each past is also part of, if any."""
    taxonomy: Taxonomy
    protocol: ForecastSettings
    captions: Sequence[tuple[Sequence[StoredCaptions], Views]] | None = None
    features: Sequence[Seen] | None = None

    def load(self) -> list[Past]:
        pasts = [
            replace(past, training_video=video)
            for past, video in zip(self._actions(), self.training_videos, strict=True)
        ]
        if self.captions:
            pasts = [
                replace(past, captions=own)
                for past, own in zip(pasts, self._captions(), strict=True)
            ]
        if self.features:
            videos = (
                (_join(parts)["video"].clips.mean(1).numpy(), views)
                for parts, views in self.features
            )
            views = ((rows, view) for rows, views in videos for view in views)
            pasts = [
                replace(past, features=rows[view[-len(past.actions) :]])
                for past, (rows, view) in zip(pasts, views, strict=True)
            ]
        return pasts

    def _actions(self) -> Iterator[Past]:
        if not isinstance(self.actions, Artifact):
            return map(Past, self.actions)
        stored = load_file(self.actions.folder / "pasts.safetensors")
        ends = stored["sizes"].cumsum()[:-1]
        parts = (np.split(stored[name], ends) for name in ("actions", "beliefs"))
        return (
            Past(tuple(map(Action._make, actions.tolist())), beliefs=beliefs)
            for actions, beliefs in zip(*parts, strict=True)
        )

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
