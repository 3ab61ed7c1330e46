"""The stages that prepare a forecaster."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from egocast.anticipation.baselines import bags_of_labels
from egocast.anticipation.compact import CompactSpec
from egocast.anticipation.compact_training import CompactObjective
from egocast.anticipation.exemplars import ExemplarPool, TrainingWindows
from egocast.anticipation.extensions import ForecastTask, fit_forecaster
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.settings import Content, LoRASettings
from egocast.anticipation.specs import LocalLLM, TextSimilarity
from egocast.anticipation.wording import Wording
from egocast.core.actions import Labels, Taxonomy
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.perception.text import TextEncoder
from egocast.stages.captions import StoredCaptions, load_captions
from egocast.stages.features import StoredFeatures
from egocast.stages.recognition import load_beliefs
from egocast.stages.stage import Work, stage
from egocast.stages.starts import Start, starting
from egocast.storage.artifacts import Artifact
from egocast.storage.extensions import Extension
from egocast.storage.files import pack, unpack
from egocast.training.objective import Objective

TEXTS_PER_BATCH = 256


@stage("exemplars", version=2)
def embed_exemplars(
    work: Work,
    *,
    similarity: TextSimilarity,
    taxonomy: Taxonomy,
    actions: Labels,
    captions: Sequence[StoredCaptions],
    observed: int,
    length: int,
    most: int | None,
    precision: Precision,
) -> None:
    windows = TrainingWindows.cut(
        actions, list(map(load_captions, captions)), observed=observed, length=length, most=most
    )
    described = list(
        map(Prompter(Wording(taxonomy), similarity.content, length).describe, windows.pasts())
    )
    # Equal pasts get one and the same vector, and texts of a length pad least.
    texts = sorted(dict.fromkeys(described), key=len)

    def embed(encoder: TextEncoder, batch: Sequence[str], report: Report) -> Tensor:
        vectors = encoder(batch)
        report(Update(advance=len(batch)))
        return vectors

    work.report(Update(total=len(texts)))
    batches = [texts[at : at + TEXTS_PER_BATCH] for at in range(0, len(texts), TEXTS_PER_BATCH)]
    vectors = torch.cat(
        work.executor.map(
            partial(TextEncoder, similarity.model, precision), embed, batches, work.report
        )
    )
    rows = {text: row for row, text in enumerate(texts)}
    ExemplarPool(windows, vectors[[rows[text] for text in described]]).save(work.folder)


@stage("windows", version=1)
def index_windows(
    work: Work, *, taxonomy: Taxonomy, actions: Labels, observed: int, length: int
) -> None:
    """Make the pool that retrieval by labels draws on."""
    windows = TrainingWindows.cut(actions, [], observed=observed, length=length)
    ExemplarPool(windows, bags_of_labels(taxonomy, windows.pasts())).save(work.folder)


@stage("lora", version=4)
def tune_language_model(
    work: Work,
    *,
    settings: LoRASettings,
    llm: LocalLLM,
    content: Content,
    taxonomy: Taxonomy,
    exemplars: Artifact,
    seed: int,
    precision: Precision,
    adapter: Artifact | None = None,
) -> None:
    """Training starts from the `adapter`, if there is one."""

    def objective() -> Objective:
        # These bring in transformers, which takes seconds and which planning does without.
        from egocast.anticipation.llm import LanguageModel, import_peft
        from egocast.anticipation.lora import LoRAObjective

        pool = ExemplarPool.load(exemplars.folder)
        prompter = Prompter(Wording(taxonomy), content, pool.windows.length)
        tuning = LoRAObjective(settings, LanguageModel(llm, precision), prompter, pool)
        if adapter:
            weights = load_file(adapter.folder / "adapter_model.safetensors")
            import_peft().set_peft_model_state_dict(tuning.network, weights)
        return tuning

    work.train(objective, settings, seed, precision, settings.strategy)


@stage("compact", version=2)
def train_compact(
    work: Work,
    *,
    spec: CompactSpec,
    actions: Labels,
    recognitions: Artifact | None,
    features: Sequence[StoredFeatures],
    seed: int,
    start: Start | None = None,
) -> None:
    def objective() -> CompactObjective:
        tracks = [video.load()["video"] for video in features]
        return CompactObjective(
            spec, actions, load_beliefs(recognitions) if recognitions else None, tracks
        )

    work.train(starting(start, objective), spec.settings, seed, "fp32")


@stage("forecaster", version=2)
def fit_own_forecaster(
    work: Work, *, extension: Extension, task: ForecastTask, actions: Labels, seed: int
) -> None:
    def fit(_: None, videos: Labels, report: Report) -> dict[str, bytes]:
        """The worker may be on another node, so its files come back as bytes."""
        with tempfile.TemporaryDirectory() as scratch:
            fit_forecaster(extension, task, videos, seed, folder := Path(scratch))
            return pack(folder)

    (files,) = work.executor.map(lambda: None, fit, [actions], work.report)
    unpack(files, work.folder)
