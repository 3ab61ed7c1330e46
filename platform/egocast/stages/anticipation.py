"""The stages that train a forecaster and apply it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from pydantic import TypeAdapter
from torch import Tensor

from egocast.anticipation.exemplars import ExemplarPool, embed_pasts, training_windows
from egocast.anticipation.forecaster import Forecast, Forecaster, Past
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.loading import ForecasterSpec, PALMSpec, RepeatSpec, load_forecaster
from egocast.anticipation.lora import LoRAObjective
from egocast.anticipation.settings import ExemplarSettings, LoRASettings
from egocast.anticipation.wording import Wording
from egocast.core.actions import Action, Taxonomy
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import ForecastSettings
from egocast.perception.text import TextEncoder
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import RescoringSettings
from egocast.stages.executor import InlineExecutor
from egocast.stages.features import StoredFeatures
from egocast.stages.recognition import Labels
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact
from egocast.storage.pretrained import Pretrained
from egocast.training.loop import fit

PASTS_PER_BATCH = 256
PASTS = TypeAdapter(list[list[tuple[Action, ...]]])
FORECASTS = TypeAdapter(dict[str, list[Forecast]])


@stage("exemplars", version=1)
def embed_exemplars(
    work: Work,
    *,
    model: Pretrained,
    taxonomy: Taxonomy,
    actions: Labels,
    observed: int,
    length: int,
) -> None:
    protocol, wording = ForecastSettings(observed=observed, length=length), Wording(taxonomy)
    videos = [training_windows(video, protocol) for video in actions]
    pasts = [window.past for video in videos for window in video]

    def embed(encoder: TextEncoder, batch: Sequence[Sequence[Action]], report: Report) -> Tensor:
        vectors = embed_pasts(encoder, wording, batch)
        report(Update(advance=len(batch)))
        return vectors

    model.fetch()
    work.report(Update(total=len(pasts)))
    batches = [pasts[at : at + PASTS_PER_BATCH] for at in range(0, len(pasts), PASTS_PER_BATCH)]
    ExemplarPool(
        pasts=torch.tensor(pasts),
        futures=torch.tensor([window.future for video in videos for window in video]),
        videos=torch.repeat_interleave(torch.tensor([len(video) for video in videos])),
        embeddings=torch.cat(
            work.executor.map(partial(TextEncoder, model), embed, batches, work.report)
        ),
    ).save(work.folder)


@stage("lora", version=1)
def tune_language_model(
    work: Work,
    *,
    settings: LoRASettings,
    model: Pretrained,
    taxonomy: Taxonomy,
    pool: Artifact,
    exemplars: ExemplarSettings,
    seed: int,
    precision: Precision,
) -> None:
    def objective() -> LoRAObjective:
        llm = LanguageModel(model, precision)
        return LoRAObjective(
            settings, llm, Wording(taxonomy), ExemplarPool.load(pool.folder), exemplars
        )

    model.fetch()
    train = partial(fit, objective, work.folder, recipe=settings, seed=seed, precision=precision)
    work.executor.train(train, work.report)


@stage("pasts", version=1)
def recognize_pasts(
    work: Work,
    *,
    mtcn: Artifact,
    action_lm: Artifact | None,
    rescoring: RescoringSettings,
    features: Sequence[StoredFeatures],
    observed: int,
    length: int,
    precision: Precision,
) -> None:
    """Recognise each forecast's past again, from nothing later than its last segment."""
    protocol = ForecastSettings(observed=observed, length=length)

    def recognize(
        recognizer: Recognizer, video: StoredFeatures, report: Report
    ) -> list[tuple[Action, ...]]:
        pasts = [protocol.past(cut) for cut in protocol.cuts(video.num_segments)]
        recognized = recognizer.recognize_pasts(video.load(), pasts) if pasts else []
        report(Update(advance=len(pasts)))
        return recognized

    work.report(Update(total=sum(len(protocol.cuts(video.num_segments)) for video in features)))
    load = partial(
        Recognizer.load, mtcn.folder, action_lm.folder if action_lm else None, rescoring, precision
    )
    pasts = work.executor.map(load, recognize, features, work.report)
    (work.folder / "pasts.json").write_bytes(PASTS.dump_json(pasts))


@dataclass(frozen=True)
class Queries:
    """The forecasts that are asked of a forecaster."""

    pasts: Artifact | Sequence[Sequence[tuple[Action, ...]]]
    """Each recording's pasts, or the artifact that has them."""
    training_videos: Sequence[int | None]
    """Which training video each recording is also part of, if any."""
    taxonomy: Taxonomy
    protocol: ForecastSettings
    precision: Precision

    def load(self) -> list[Past]:
        pasts = self.pasts
        if isinstance(pasts, Artifact):
            pasts = PASTS.validate_json((pasts.folder / "pasts.json").read_bytes())
        videos = zip(pasts, self.training_videos, strict=True)
        return [Past(actions, number) for video, number in videos for actions in video]


def _forecast(
    work: Work,
    queries: Queries,
    forecasters: Sequence[ForecasterSpec],
    parts: Mapping[str, Artifact],
) -> None:
    pasts = queries.load()
    folders = {name: part.folder for name, part in parts.items()}
    work.report(Update(total=len(pasts) * len(forecasters)))
    forecasts: dict[str, list[Forecast]] = {}
    for spec in forecasters:
        if isinstance(spec, PALMSpec):
            spec.llm.fetch()
        load = partial(
            load_forecaster, spec, folders, queries.taxonomy, queries.protocol, queries.precision
        )
        # Starting a worker would take longer than repeating every past.
        executor = InlineExecutor() if isinstance(spec, RepeatSpec) else work.executor
        forecasts[spec.kind] = executor.map(load, _ask, pasts, work.report)
    (work.folder / "forecasts.json").write_bytes(FORECASTS.dump_json(forecasts))


forecast = stage("forecasts", version=1)(_forecast)
forecast_baselines = stage("baselines", version=1)(_forecast)


def load_forecasts(artifact: Artifact) -> dict[str, list[Forecast]]:
    """Return each kind of forecaster's answers."""
    return FORECASTS.validate_json((artifact.folder / "forecasts.json").read_bytes())


def _ask(forecaster: Forecaster, past: Past, report: Report) -> Forecast:
    answer = forecaster(past)
    report(Update(advance=1))
    return answer
