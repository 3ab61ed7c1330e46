"""The stages that work out each forecast's past, and ask a forecaster what follows it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import TypeAdapter

from egocast.anticipation.forecaster import Forecast, Forecaster, Past
from egocast.anticipation.loading import ForecasterSpec, PALMSpec, RepeatSpec, load_forecaster
from egocast.core.actions import Action, Taxonomy
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import ForecastSettings
from egocast.perception.features import Track
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.stages.captions import StoredCaptions, load_captions
from egocast.stages.executor import InlineExecutor
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact

PASTS_PER_BATCH = 256
PASTS = TypeAdapter(list[list[tuple[Action, ...]]])
FORECASTS = TypeAdapter(dict[str, list[Forecast]])

Views = Sequence[Sequence[int]]
"""For each forecast of a recording, the rows of its features or captions that may be seen."""


@stage("pasts", version=1)
def recognize_pasts(
    work: Work,
    *,
    classifier: Artifact,
    action_lm: Artifact | None,
    clips: Clips,
    rescoring: RescoringSettings,
    recordings: Sequence[tuple[Sequence[StoredFeatures], Views]],
    observed: int,
    precision: Precision,
) -> None:
    """Recognise each forecast's past again, from nothing but what that forecast may see."""

    def recognize(
        recognizer: Recognizer, recording: tuple[Sequence[StoredFeatures], Views], report: Report
    ) -> list[tuple[Action, ...]]:
        parts, views = [part.load() for part in recording[0]], recording[1]
        features = {name: Track.join([part[name] for part in parts]) for name in parts[0]}
        recognized = recognizer.recognize_pasts(features, views, observed)
        report(Update(advance=len(views)))
        return recognized

    work.report(Update(total=sum(len(views) for _, views in recordings)))
    load = partial(
        Recognizer.load,
        classifier.folder,
        action_lm.folder if action_lm else None,
        rescoring,
        precision,
        clips,
    )
    pasts = work.executor.map(load, recognize, recordings, work.report)
    (work.folder / "pasts.json").write_bytes(PASTS.dump_json(pasts))


@dataclass(frozen=True)
class Queries:
    """The forecasts that are asked of a forecaster, recording by recording."""

    actions: Artifact | Sequence[Sequence[tuple[Action, ...]]]
    """Each past's actions, or the artifact that has them."""
    captions: Sequence[tuple[Sequence[StoredCaptions], Views]] | None
    training_videos: Sequence[int | None]
    """Which training video each recording is also part of, if any."""
    taxonomy: Taxonomy
    protocol: ForecastSettings

    def load(self) -> list[Past]:
        actions, pasts = self.actions, []
        if isinstance(actions, Artifact):
            actions = PASTS.validate_json((actions.folder / "pasts.json").read_bytes())
        for number, (own, video) in enumerate(zip(actions, self.training_videos, strict=True)):
            captions: list[tuple[str, ...]] = [()] * len(own)
            if self.captions:
                parts, views = self.captions[number]
                texts = [text for part in parts for text in load_captions(part)]
                captions = [
                    tuple(texts[row] for row in view[-self.protocol.observed :]) for view in views
                ]
            pasts += [Past(*past, video) for past in zip(own, captions, strict=True)]
        return pasts


def _forecast(
    work: Work,
    queries: Queries,
    forecasters: Sequence[ForecasterSpec],
    parts: Mapping[str, Artifact],
    precision: Precision,
) -> None:
    pasts, folders = queries.load(), {name: part.folder for name, part in parts.items()}
    work.report(Update(total=len(pasts) * len(forecasters)))
    forecasts: dict[str, list[Forecast]] = {}
    for spec in forecasters:
        size = spec.batch_size if isinstance(spec, PALMSpec) else PASTS_PER_BATCH

        # With no model to run, a worker would take longer to start than the work does.
        executor = (
            InlineExecutor()
            if isinstance(spec, RepeatSpec) or spec.similarity is None
            else work.executor
        )
        load = partial(
            load_forecaster, spec, folders, queries.taxonomy, queries.protocol, precision
        )
        batches = [pasts[at : at + size] for at in range(0, len(pasts), size)]
        forecasts[spec.kind] = [
            each for batch in executor.map(load, _ask, batches, work.report) for each in batch
        ]
        if shortened := sum(each.shortened for each in forecasts[spec.kind]):
            prompts = len(pasts) * queries.protocol.futures
            work.report(
                Update(
                    note=f"{shortened:,} of {prompts:,} prompts lost exemplars to fit the context."
                )
            )
    (work.folder / "forecasts.json").write_bytes(FORECASTS.dump_json(forecasts))


forecast = stage("forecasts", version=1)(_forecast)
forecast_baselines = stage("baselines", version=1)(_forecast)


def load_forecasts(artifact: Artifact) -> dict[str, list[Forecast]]:
    """Return each kind of forecaster's answers."""
    return FORECASTS.validate_json((artifact.folder / "forecasts.json").read_bytes())


def _ask(forecaster: Forecaster, pasts: Sequence[Past], report: Report) -> list[Forecast]:
    answers = forecaster(pasts)
    report(Update(advance=len(pasts)))
    return answers
