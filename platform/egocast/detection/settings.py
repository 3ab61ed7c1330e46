"""Settings of the detector. Defaults suit a laptop."""

from typing import ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from egocast.core.settings import Dropout
from egocast.training.recipe import SmallRecipe


class DetectionSettings(SmallRecipe):
    """An example is a stretch of video, and an epoch has enough to cover the videos once."""

    USUAL_EPOCHS: ClassVar[int] = 10
    FEWEST_STEPS: ClassVar[int] = 500

    enabled: bool = True
    """Whether a pipeline learns to find segments itself."""
    threshold: float = Field(0.3, ge=0.01, le=1)
    """How sure it must be of a segment. Lower finds more actions, and more that are not."""
    batch_size: PositiveInt = 4
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.1
    width: PositiveInt = 128
    """Channels of each layer."""
    input_dropout: Dropout = 0.2
    """Dropout on the features."""
