"""What describes a forecaster, apart from its trained parts."""

from typing import Literal

from egocast.anticipation.server import ServedLLM
from egocast.anticipation.settings import Content, ExemplarSettings, Quantization
from egocast.core.settings import Settings
from egocast.storage.pretrained import Pretrained


class LocalLLM(Settings):
    model: Pretrained
    quantization: Quantization = "none"
    context: int | None = None


class TextSimilarity(Settings):
    model: Pretrained
    content: Content


class _Sampling(Settings):
    samples: int | None = None
    """How many futures the K are chosen from. None gives K as they come."""


class RepeatSpec(_Sampling):
    kind: Literal["last", "repeat"]


class RetrieveSpec(_Sampling):
    kind: Literal["retrieve"] = "retrieve"
    similarity: TextSimilarity | None = None
    """None compares bags of labels."""


class CompactSamplerSpec(_Sampling):
    kind: Literal["compact"] = "compact"
    part: str
    temperature: float
    seed: int


class PALMSpec(_Sampling):
    kind: Literal["palm"] = "palm"
    similarity: TextSimilarity
    exemplars: ExemplarSettings
    llm: LocalLLM | ServedLLM
    is_constrained: bool
    temperature: float
    batch_size: int
    seed: int


class OwnSpec(_Sampling):
    kind: Literal["own"] = "own"
    part: str
    seed: int


SamplerSpec = RepeatSpec | RetrieveSpec | CompactSamplerSpec | PALMSpec | OwnSpec


class EnsembleSpec(Settings):
    kind: Literal["ensemble"] = "ensemble"
    members: tuple[SamplerSpec, ...]


ForecasterSpec = SamplerSpec | EnsembleSpec


def members(spec: ForecasterSpec) -> tuple[SamplerSpec, ...]:
    return spec.members if isinstance(spec, EnsembleSpec) else (spec,)


def has_large_models(spec: ForecasterSpec) -> bool:
    """Whether it runs a pretrained model or a user's, which may gain from a GPU or more cores."""
    return any(
        isinstance(own, OwnSpec) or (isinstance(own, RetrieveSpec | PALMSpec) and own.similarity)
        for own in members(spec)
    )
