"""The stages that train a recogniser's models, or import them."""

from collections.abc import Sequence
from functools import partial

from egocast.core.actions import Labels, Taxonomy
from egocast.core.settings import Precision
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.checkpoints import Checkpoint
from egocast.recognition.copy_lm import CopyLMObjective
from egocast.recognition.extensions import OwnObjective
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCNSpec
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.recognition.paper_lm_training import PaperLMObjective, count_ngrams
from egocast.recognition.retrieval import RetrievalObjective
from egocast.recognition.settings import MTCNSettings, RetrievalSettings, VotingSettings
from egocast.recognition.voting import VotingObjective
from egocast.stages.features import StoredFeatures
from egocast.stages.stage import Work, stage
from egocast.stages.starts import Start, starting
from egocast.storage.cache import local_file
from egocast.storage.extensions import Extension
from egocast.storage.pretrained import Pretrained
from egocast.storage.weights import save_network


@stage("mtcn", version=2)
def train_mtcn(
    work: Work,
    *,
    settings: MTCNSettings,
    heads: Heads,
    features: Sequence[StoredFeatures],
    actions: Labels,
    seed: int,
    precision: Precision,
    start: Start | None = None,
) -> None:
    def objective() -> MTCNObjective:
        return MTCNObjective(settings, heads, [video.load() for video in features], actions)

    work.train(starting(start, objective), settings, seed, settings.precision(precision))


@stage("recognizer", version=1)
def train_own_recognizer(
    work: Work,
    *,
    extension: Extension,
    settings: MTCNSettings,
    taxonomy: Taxonomy,
    features: Sequence[StoredFeatures],
    actions: Labels,
    seed: int,
    start: Start | None = None,
) -> None:
    def objective() -> OwnObjective:
        videos = [video.load() for video in features]
        return OwnObjective(extension, settings, taxonomy, videos, actions)

    work.train(starting(start, objective), settings, seed, "fp32")


@stage("voting", version=3)
def train_voting(
    work: Work,
    *,
    settings: VotingSettings,
    heads: Heads,
    features: Sequence[StoredFeatures],
    actions: Labels,
    seed: int,
    start: Start | None = None,
) -> None:
    def objective() -> VotingObjective:
        return VotingObjective(settings, heads, [video.load() for video in features], actions)

    work.train(starting(start, objective), settings, seed, "fp32")


@stage("retrieval", version=3)
def train_retrieval(
    work: Work,
    *,
    settings: RetrievalSettings,
    text_model: Pretrained,
    taxonomy: Taxonomy,
    heads: Heads,
    features: Sequence[StoredFeatures],
    actions: Labels,
    seed: int,
    precision: Precision,
) -> None:
    def objective() -> RetrievalObjective:
        return RetrievalObjective(
            text_model, taxonomy, heads, [video.load() for video in features], actions
        )

    work.train(objective, settings, seed, precision)


@stage("action_lm", version=2)
def train_action_lm(
    work: Work,
    *,
    spec: ActionLMSpec,
    actions: Labels,
    seed: int,
    precision: Precision,
    start: Start | None = None,
) -> None:
    if spec.settings.kind == "ngram":
        count_ngrams(spec, actions, work.folder)
        return
    objective = partial(
        CopyLMObjective if spec.settings.kind == "copy" else PaperLMObjective, spec, actions
    )
    work.train(starting(start, objective), spec.settings, seed, spec.settings.precision(precision))


@stage("mtcn", version=1)
def import_mtcn(work: Work, *, spec: MTCNSpec, digest: str) -> None:
    """Convert the checkpoint that the settings name, and whose content has this digest."""
    assert spec.settings.checkpoint
    checkpoint = Checkpoint(local_file(spec.settings.checkpoint))
    save_network(checkpoint.mtcn(spec), spec, work.folder)


@stage("action_lm", version=1)
def import_action_lm(work: Work, *, spec: ActionLMSpec, digest: str) -> None:
    assert spec.settings.checkpoint
    checkpoint = Checkpoint(local_file(spec.settings.checkpoint))
    save_network(checkpoint.action_lm(spec), spec, work.folder)
