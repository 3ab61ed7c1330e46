"""Settings of the forecasters. Defaults suit a laptop."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from egocast.core.class_names import is_class_name, or_class_name
from egocast.core.settings import CommaSeparated, Dropout, Fraction, Settings
from egocast.training.recipe import Recipe, SmallRecipe, Strategy

Content = Literal["actions", "captions", "both"]
Quantization = Literal["none", "8bit", "4bit"]
MemberKind = Literal["compact", "palm", "retrieve"]
ForecasterKind = Literal["compact", "palm", "ensemble", "retrieve", "last", "repeat", "verbs"]
Member = Annotated[MemberKind | str, or_class_name(MemberKind)]

USUAL_SAMPLES = {"compact": 512, "retrieve": 128, "palm": 20}
USUAL_OWN_SAMPLES = 128


class ForecasterSettings(Settings):
    kind: Annotated[ForecasterKind | str, or_class_name(ForecasterKind)] = "compact"
    """Or your own `module:Class`. `verbs` gives each verb's probability, for `future-verbs`."""
    choose: bool = True
    """Sample many futures and choose K that cover them. Otherwise K are sampled, as in PALM."""
    samples: int | None = Field(None, ge=1, le=4096)
    """How many to choose from. Unset, 512 of `compact`, 128 of `retrieve` and 20 of `palm`."""
    members: Annotated[tuple[Member, ...], CommaSeparated] = Field(("compact",) * 3, min_length=1)
    """Whose samples `ensemble` pools. Each `compact` is trained from a seed of its own."""
    retrieve_by: Literal["labels", "text"] = "labels"
    """How `retrieve` compares pasts: as bags of labels, or with `exemplars.model` as PALM does."""
    told_share: bool = False
    """Tell `verbs` R, the share of the video that it has seen, and so how much is left."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.members if self.kind == "ensemble" else (self.kind,)

    def samples_of(self, kind: str) -> int | None:
        """A user's own forecaster, by itself, gives the K futures unless `samples` is set."""
        usual = None if is_class_name(self.kind) else USUAL_SAMPLES.get(kind, USUAL_OWN_SAMPLES)
        return (self.samples or usual) if self.choose else None


class CompactSettings(SmallRecipe):
    """An example is a run of P + Z actions, and an epoch has enough to cover the videos once."""

    USUAL_EPOCHS: ClassVar[int] = 80
    FEWEST_STEPS: ClassVar[int] = 200

    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 6e-3
    weight_decay: NonNegativeFloat = 0.5
    width: PositiveInt = 128
    """Of the recurrent state."""
    dropout: Dropout = 0.3
    """Dropout on the tokens and the states."""
    noun_dropout: Dropout = 0.15
    """The share of training actions whose noun it may copy but is not shown."""
    observed: PositiveInt | None = None
    """How many past actions it sees. More than `forecast.observed` departs from the benchmark."""
    sees: Literal["probabilities", "features", "labels"] = "probabilities"
    """What it takes of a recognised action. `features` adds the video's to the probabilities."""
    folds: PositiveInt = 2
    """It learns from recognisers that each miss one fold of videos. With 1, from true labels."""
    temperature: PositiveFloat = 0.9
    """Below 1, likely actions are sampled more often than it expects them."""


class ExemplarSettings(Settings):
    strategy: Literal["mmr", "similar", "random"] = "mmr"
    count: NonNegativeInt = 2
    """Exemplars per prompt."""
    relevance: Fraction = 0.5
    """MMR's λ: 1 takes the most similar exemplars, and less favours unlike ones."""
    model: str = "sentence-transformers/all-mpnet-base-v2"
    """The sentence encoder that says how alike two pasts are."""
    max_windows: PositiveInt | None = 10_000
    """Embed, and tune on, no more training windows than this, evenly spaced."""


class LLMSettings(Settings):
    model: str = "HuggingFaceTB/SmolLM2-135M"
    """A causal language model. With `url`, the server's name for it, unless it serves only one."""
    url: str | None = None
    """An OpenAI-compatible server to generate with, such as `http://127.0.0.1:8000/v1`."""
    tuned: bool | None = None
    """Whether to tune it with LoRA. Unset, it is tuned unless it is on a server."""
    quantization: Quantization = "none"
    prompt: Content = "actions"
    """What a prompt says of each past."""
    decoding: Literal["constrained", "free"] = "constrained"
    """Allow only the taxonomy's actions, or parse free text as the paper does."""
    temperature: NonNegativeFloat = 0.5
    """0 always takes the likeliest token."""
    context: PositiveInt | None = None
    """The most tokens of a prompt and its answer. Unset, all that the model reads."""
    batch_size: PositiveInt = 1
    """Forecasts made at once. More are quicker on a GPU, but rounding may then change an answer."""

    @property
    def is_tuned(self) -> bool:
        return self.url is None if self.tuned is None else self.tuned

    @field_validator("url")
    @classmethod
    def _url_is_plain(cls, url: str | None) -> str | None:
        if url is not None and (
            not url.startswith(("http://", "https://")) or "@" in url or "?" in url
        ):
            raise ValueError(
                "use an address such as http://127.0.0.1:8000/v1, "
                "and put any key in EGOCAST_LLM_KEY"
            )
        return url

    @model_validator(mode="after")
    def _a_server_keeps_its_own_model(self) -> Self:
        if self.url and (self.tuned or self.quantization != "none" or self.context):
            raise ValueError(
                "with url, the server decides the weights and the context; "
                "unset tuned, quantization and context"
            )
        return self


class LoRASettings(Recipe):
    USUAL_EPOCHS: ClassVar[int] = 2

    max_steps: PositiveInt | None = 500
    batch_size: PositiveInt = 2
    accumulation: PositiveInt = 2
    learning_rate: PositiveFloat = 1e-3
    rank: PositiveInt = 8
    """Of each adapter."""
    alpha: PositiveInt = 16
    """An adapter is scaled by `alpha` / `rank`."""
    dropout: Dropout = 0.0
    """Dropout on each adapter's input."""
    exemplars: NonNegativeInt = 2
    """A training prompt has up to this many, so one adapter serves any `exemplars.count`."""
    strategy: Strategy = "ddp"
    """How workers share the model: whole copies, or DeepSpeed's ZeRO stage 2 or 3."""
    gradient_checkpointing: bool = False
    """Compute activations twice instead of keeping them."""
