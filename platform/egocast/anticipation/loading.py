"""Building a forecaster from its description and its trained parts."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from egocast.anticipation.baselines import Repeat, Retrieve, bags_of_labels
from egocast.anticipation.choosing import Forecaster
from egocast.anticipation.compact import CompactSampler
from egocast.anticipation.completion import Completer, Decoding
from egocast.anticipation.exemplars import Embed, ExemplarPool
from egocast.anticipation.extensions import OwnSampler
from egocast.anticipation.forecaster import Past, Sampler
from egocast.anticipation.palm import PALM
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.server import ServedLLM, ServerCompleter
from egocast.anticipation.specs import (
    CompactSamplerSpec,
    ForecasterSpec,
    OwnSpec,
    RepeatSpec,
    RetrieveSpec,
    SamplerSpec,
    members,
)
from egocast.anticipation.wording import Wording
from egocast.core.actions import Taxonomy
from egocast.core.settings import Precision
from egocast.core.windows import ForecastSettings
from egocast.perception.text import TextEncoder
from egocast.storage.pretrained import Pretrained


def load_forecaster(
    spec: ForecasterSpec,
    parts: Mapping[str, Path],
    taxonomy: Taxonomy,
    protocol: ForecastSettings,
    precision: Precision,
) -> Forecaster:
    """`parts` names the folders that the forecaster needs, by the stages that made them."""
    specs = members(spec)
    # With no choice to make, the members take turns to give the K futures.
    turns = (len(range(at, protocol.futures, len(specs))) for at in range(len(specs)))
    samplers = [
        (_load_sampler(own, parts, taxonomy, protocol, precision), own.samples or turn)
        for own, turn in zip(specs, turns, strict=True)
        if own.samples or turn
    ]
    return Forecaster(samplers, protocol.futures, chooses=any(own.samples for own in specs))


def _load_sampler(
    spec: SamplerSpec,
    parts: Mapping[str, Path],
    taxonomy: Taxonomy,
    protocol: ForecastSettings,
    precision: Precision,
) -> Sampler:
    if isinstance(spec, RepeatSpec):
        return Repeat(protocol.length, observed=1 if spec.kind == "last" else protocol.observed)
    if isinstance(spec, CompactSamplerSpec):
        return CompactSampler(parts[spec.part], spec.temperature, spec.seed)
    if isinstance(spec, OwnSpec):
        return OwnSampler(parts[spec.part], spec.seed)
    if spec.similarity is None:
        pool = ExemplarPool.load(parts["windows"])
        return Retrieve(pool, partial(bags_of_labels, taxonomy))
    pool, wording = ExemplarPool.load(parts["exemplars"]), Wording(taxonomy)
    prompter = Prompter(wording, spec.similarity.content, protocol.length)
    embed = _text_embedding(spec.similarity.model, prompter)
    if isinstance(spec, RetrieveSpec):
        return Retrieve(pool, embed)

    decoding = Decoding(wording, protocol.length, spec.is_constrained, spec.temperature)
    complete: Completer
    if isinstance(spec.llm, ServedLLM):
        complete = ServerCompleter(spec.llm, decoding)
    else:
        # These bring in transformers, which takes seconds and which planning does without.
        from egocast.anticipation.generation import LocalCompleter
        from egocast.anticipation.llm import LanguageModel

        complete = LocalCompleter(LanguageModel(spec.llm, precision, parts.get("lora")), decoding)
    return PALM(
        prompter,
        pool,
        embed,
        spec.exemplars,
        complete,
        protocol.futures,
        spec.seed,
        spec.batch_size,
    )


def _text_embedding(model: Pretrained, prompter: Prompter) -> Embed:
    encoder = cache(partial(TextEncoder, model, "fp32"))  # Random exemplars never need it.

    def embed(pasts: Sequence[Past]) -> Tensor:
        # One at a time, since padding would nudge a vector according to its batch.
        return torch.cat([encoder()([prompter.describe(past)]) for past in pasts])

    return embed
