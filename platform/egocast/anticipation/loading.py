"""Building a forecaster from its description and its trained parts."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from egocast.anticipation.baselines import Repeat, Retrieve, bags_of_labels
from egocast.anticipation.completion import Completer, Decoding
from egocast.anticipation.exemplars import Embed, ExemplarPool
from egocast.anticipation.forecaster import Forecaster, Past
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel, LocalLLM
from egocast.anticipation.palm import PALM
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.server import ServedLLM, ServerCompleter
from egocast.anticipation.settings import Content, ExemplarSettings
from egocast.anticipation.wording import Wording
from egocast.core.actions import Taxonomy
from egocast.core.settings import Precision, Settings
from egocast.core.windows import ForecastSettings
from egocast.perception.text import TextEncoder
from egocast.storage.pretrained import Pretrained


class TextSimilarity(Settings):
    model: Pretrained
    content: Content


class RepeatSpec(Settings):
    kind: Literal["last", "repeat"]


class RetrieveSpec(Settings):
    kind: Literal["retrieve"] = "retrieve"
    similarity: TextSimilarity | None = None
    """None compares bags of labels."""


class PALMSpec(Settings):
    kind: Literal["palm"] = "palm"
    similarity: TextSimilarity
    exemplars: ExemplarSettings
    llm: LocalLLM | ServedLLM
    is_constrained: bool
    temperature: float
    batch_size: int
    seed: int


ForecasterSpec = RepeatSpec | RetrieveSpec | PALMSpec


def load_forecaster(
    spec: ForecasterSpec,
    parts: Mapping[str, Path],
    taxonomy: Taxonomy,
    protocol: ForecastSettings,
    precision: Precision,
) -> Forecaster:
    """`parts` names the folders that the forecaster needs, by the stages that made them."""
    if isinstance(spec, RepeatSpec):
        return Repeat(protocol, last=1 if spec.kind == "last" else protocol.observed)
    pool, wording = ExemplarPool.load(parts["exemplars"]), Wording(taxonomy)
    if spec.similarity is None:
        return Retrieve(protocol, pool, partial(bags_of_labels, taxonomy))
    prompter = Prompter(wording, spec.similarity.content, protocol.length)
    embed = _text_embedding(spec.similarity.model, prompter)
    if isinstance(spec, RetrieveSpec):
        return Retrieve(protocol, pool, embed)
    decoding = Decoding(wording, protocol.length, spec.is_constrained, spec.temperature)
    complete: Completer
    if isinstance(spec.llm, ServedLLM):
        complete = ServerCompleter(spec.llm, decoding)
    else:
        complete = LocalCompleter(LanguageModel(spec.llm, precision, parts.get("lora")), decoding)
    return PALM(prompter, pool, embed, spec.exemplars, complete, protocol.futures, spec.seed)


def _text_embedding(model: Pretrained, prompter: Prompter) -> Embed:
    encoder = cache(partial(TextEncoder, model, "fp32"))  # Random exemplars never need it.

    def embed(pasts: Sequence[Past]) -> Tensor:
        # One at a time, since padding would nudge a vector according to its batch.
        return torch.cat([encoder()([prompter.describe(past)]) for past in pasts])

    return embed
