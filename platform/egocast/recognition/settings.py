"""Settings of the recognisers, action language models and rescoring. Defaults suit a laptop."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from egocast.core.class_names import or_class_name
from egocast.core.locations import LocationSetting
from egocast.core.settings import Dropout, Fraction, Precision, Settings
from egocast.training.recipe import Recipe, SmallRecipe

Clips = Literal["pooled", "together", "averaged"]
RecognizerKind = Literal["mtcn", "voting", "retrieval"]
NARROWEST_IN_BF16 = 256
USUAL_WEIGHTS = {"posterior": 0.25, "beam": 0.15}


class TransformerSettings(SmallRecipe):
    width: PositiveInt = 128
    """Of each token."""
    heads: PositiveInt = 4
    """Attention heads, which must divide `width`."""
    layers: PositiveInt = 2
    """The network's depth."""
    shared_layers: bool = False
    """Apply one layer `layers` times, as the paper does."""
    feedforward: PositiveInt = 256
    """The hidden width of each layer's feed-forward part."""
    dropout: Dropout = 0.1
    """Dropout within the layers."""
    input_dropout: Dropout = 0.1
    """Dropout on the features and tokens."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(
                f"width is {self.width}; use a multiple of {2 * self.heads} (2 x heads)"
            )
        return self


class ImportableSettings(TransformerSettings):
    checkpoint: LocationSetting | None = None
    """A checkpoint in the format of MTCN's authors, to use instead of training."""

    def precision(self, wanted: Precision) -> Precision:
        """A narrow model gains little from bf16, and a checkpoint must give its own results."""
        return "fp32" if self.width < NARROWEST_IN_BF16 or self.checkpoint else wanted


class MTCNSettings(ImportableSettings):
    USUAL_EPOCHS: ClassVar[int] = 6
    FEWEST_STEPS: ClassVar[int] = 200

    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.1
    dropout: Dropout = 0.0
    window: int = 9
    """w: how many segments are seen at once. The action language model sees as many."""
    online: bool = False
    """Recognise a window's last segment instead of its centre."""
    modalities: Literal["both", "video", "audio"] = "both"
    summary: Literal["verb_noun", "action"] = "verb_noun"
    """A summary token and head each for verb and noun, or one for the whole action."""
    positions: Literal["absolute", "relative", "fourier"] = "absolute"
    beta: Fraction = 0.9
    """β: the weight of the main loss. The auxiliary loss gets the rest."""
    mixup: NonNegativeFloat = 0.2
    """Mixup's α, or 0 for none."""
    audio_dropout: Fraction = 0.1
    """The share of training windows that lose their sound, to prepare for silent videos."""
    cut_short: Fraction = 0.1
    """The share of training windows that end early, as those of a forecast's last actions do."""
    alone: Fraction = 0.1
    """The share of training windows with no neighbours, as a stream's first action has none."""
    standardize: bool = True
    """Scale each feature to zero mean and unit variance over the training set."""
    start_from_target: bool = True
    """Add the target's own features to the summary tokens, which then need not learn to find it."""
    embedding_std: PositiveFloat = 0.5
    """The initial spread of the position, modality and summary vectors."""

    @field_validator("window")
    @classmethod
    def _window_is_odd(cls, window: int) -> int:
        if window < 1 or window % 2 == 0:
            raise ValueError("use a positive odd number, so that the window has a centre")
        return window

    @property
    def target(self) -> int:
        """The place in a window of the segment that is recognised."""
        return self.window - 1 if self.online else self.window // 2


class ActionLMSettings(ImportableSettings):
    USUAL_EPOCHS: ClassVar[int] = 16
    FEWEST_STEPS: ClassVar[int] = 200

    kind: Literal["copy", "masked", "bilstm", "ngram"] = "copy"
    """`copy` can copy a neighbour's noun, and guesses pairs. The others are the paper's."""
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 4e-3
    weight_decay: NonNegativeFloat = 0.1
    dropout: Dropout = 0.0
    scheduled_sampling: Fraction = 0.0
    """The share of training windows in which the model's own guess replaces one true action."""
    blurred: Fraction = 0.5
    """For `copy`: the share of training windows that are as unsure as a recogniser's would be."""
    noun_dropout: Dropout = 0.1
    """For `copy`: the share of training actions whose noun it may copy but is not shown."""


class VotingSettings(TransformerSettings):
    USUAL_EPOCHS: ClassVar[int] = 10
    FEWEST_STEPS: ClassVar[int] = 600

    segments: PositiveInt = 4
    """n: how many segments are classified together."""
    samples: PositiveInt = 5
    """How many votes each run of n segments casts for each of them."""


class RetrievalSettings(Recipe):
    USUAL_EPOCHS: ClassVar[int] = 3
    FEWEST_STEPS: ClassVar[int] = 200

    text_model: str = "distilbert/distilbert-base-uncased"
    """The text encoder that is tuned."""
    learning_rate: PositiveFloat = 1e-4


class RecognizerSettings(Settings):
    kind: Annotated[RecognizerKind | str, or_class_name(RecognizerKind)] = "mtcn"
    """MTCN, one of PALM's two, which use video alone, or your own `module:Class`."""
    clips: Clips = "averaged"
    """MTCN sees the mean of a segment's clips, all of them at once, or each in turn."""


class RescoringSettings(Settings):
    kind: Literal["posterior", "beam", "none"] = "posterior"
    """The language model is shown the neighbours' probabilities, or the paper's beam of guesses."""
    weight: Fraction | None = None
    """λ: the language model's weight, MTCN having the rest. Unset, 0.25, or 0.15 for `beam`."""
    beams: PositiveInt = 10
    """K: how many sequences are rescored."""
    neighbours: Literal["recognized", "labels"] = "recognized"
    """`labels` shows the language model the true neighbours, which gives an upper bound."""

    @property
    def language_weight(self) -> float:
        if self.kind == "none":
            return 0
        return USUAL_WEIGHTS[self.kind] if self.weight is None else self.weight

    @property
    def search(self) -> "RescoringSettings":
        """The settings that act before λ does."""
        beams = {"beams": self.beams} if self.kind == "beam" else {}
        return RescoringSettings.model_validate({"kind": self.kind, **beams})
