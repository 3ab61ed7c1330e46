"""The captions stage."""

from collections.abc import Sequence
from functools import partial

from egocast.core.progress import Report
from egocast.core.settings import Precision
from egocast.media.footage import Footage
from egocast.perception.captioner import Captioner, Captions
from egocast.perception.settings import CaptionSettings
from egocast.stages.per_video import VideoTask, footage_identity, per_video_stage
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.pretrained import Pretrained

VERSION = 2

StoredCaptions = Artifact | tuple[str, ...]
"""Where one recording's captions will be, or the captions themselves if they were imported."""


def load_captions(stored: StoredCaptions) -> tuple[str, ...]:
    return Captions.load(stored.folder).texts if isinstance(stored, Artifact) else stored


def caption_segments(
    store: Store,
    recordings: Sequence[Sequence[Footage]],
    *,
    settings: CaptionSettings,
    model: Pretrained,
    precision: Precision,
) -> tuple[Stage, list[StoredCaptions]]:
    shared = (
        VERSION,
        model.revision,
        settings.question,
        settings.frames,
        settings.max_tokens,
        precision,
    )
    artifacts = [
        store.artifact("captions", *shared, footage_identity(store, each)) for each in recordings
    ]
    tasks = [
        VideoTask(pieces, sum(len(each.spans) for each in pieces), {"captions": artifact})
        for pieces, artifact in zip(recordings, artifacts, strict=True)
    ]
    load = partial(Captioner, model, settings, precision)
    return per_video_stage("captions", tasks, load, _caption), list(artifacts)


def _caption(
    captioner: Captioner, pieces: Sequence[Footage], _: Sequence[str], report: Report
) -> dict[str, Captions]:
    return {
        "captions": Captions(
            tuple(text for footage in pieces for text in captioner(footage, report))
        )
    }
