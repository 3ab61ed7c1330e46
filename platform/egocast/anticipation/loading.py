"""Building a forecaster from its description and its trained parts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from egocast.anticipation.baselines import Repeat, Retrieve
from egocast.anticipation.exemplars import ExemplarPool
from egocast.anticipation.forecaster import Forecaster
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.palm import PALM
from egocast.anticipation.settings import ExemplarSettings
from egocast.anticipation.wording import Wording
from egocast.core.actions import Taxonomy
from egocast.core.settings import Precision, Settings
from egocast.core.windows import ForecastSettings
from egocast.perception.text import TextEncoder
from egocast.storage.pretrained import Pretrained


class RepeatSpec(Settings):
    kind: Literal["last", "repeat"]


class RetrieveSpec(Settings):
    kind: Literal["retrieve"] = "retrieve"
    text_model: Pretrained


class PALMSpec(Settings):
    kind: Literal["palm"] = "palm"
    text_model: Pretrained
    exemplars: ExemplarSettings
    llm: Pretrained
    temperature: float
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
    wording, pool = Wording(taxonomy), ExemplarPool.load(parts["exemplars"])
    embed = TextEncoder(spec.text_model)
    if isinstance(spec, RetrieveSpec):
        return Retrieve(protocol, wording, pool, embed)
    llm = LanguageModel(spec.llm, precision, parts["lora"])
    return PALM(protocol, wording, pool, embed, spec.exemplars, llm, spec.temperature, spec.seed)
