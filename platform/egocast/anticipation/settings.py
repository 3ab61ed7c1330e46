"""Settings of the forecasters. Defaults suit a laptop."""

from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from egocast.core.settings import Dropout, Fraction, Settings
from egocast.training.recipe import Recipe

BaselineKind = Literal["last", "repeat", "retrieve"]


class ForecasterSettings(Settings):
    kind: BaselineKind | Literal["palm"] = "palm"


class ExemplarSettings(Settings):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The sentence encoder that says how alike two pasts are."""
    count: NonNegativeInt = 1
    """Exemplars per prompt."""
    relevance: Fraction = 0.5
    """MMR's λ: 1 takes the most similar exemplars, and less favours unlike ones."""


class LLMSettings(Settings):
    model: str = "HuggingFaceTB/SmolLM2-135M"
    """A causal language model: a name on the Hugging Face Hub, or a folder."""
    temperature: NonNegativeFloat = 0.5
    """0 always takes the likeliest token."""


class LoRASettings(Recipe):
    USUAL_EPOCHS: ClassVar[int] = 2

    max_steps: PositiveInt | None = 500
    """Stop after this many batches, however many epochs that is."""
    batch_size: PositiveInt = 2
    learning_rate: PositiveFloat = 1e-3
    rank: PositiveInt = 8
    alpha: PositiveInt = 16
    dropout: Dropout = 0.0
