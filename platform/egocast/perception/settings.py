"""Which models turn segments into features and captions, and what they are shown."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from egocast.core.class_names import or_class_name
from egocast.core.locations import LocationSetting
from egocast.core.settings import CommaSeparated, Settings

Encoder = Annotated[str, or_class_name()]


class CaptionSettings(Settings):
    model: str = "HuggingFaceTB/SmolVLM-256M-Instruct"
    """A vision-language model."""
    question: Literal[
        "intention", "location", "detection", "action", "prediction", "interaction", "prefix"
    ] = "intention"
    """What it is asked. `prefix` has it continue "A person is"."""
    frames: PositiveInt = 1
    """Frames that it sees of each segment. One is the middle frame."""
    max_tokens: PositiveInt = 20
    """The longest caption."""
    path: LocationSetting | None = None
    """A table of `video,start,stop,caption` to use instead of the model."""


class FeatureSettings(Settings):
    video_model: Encoder = "facebook/dinov2-small"
    """An image or video backbone: a name on the Hugging Face Hub, a folder, or `module:Class`."""
    audio_model: Encoder | None = "openai/whisper-tiny"
    """An audio backbone, or null to ignore sound."""
    clips: PositiveInt = 4
    """Clips per segment. An image backbone sees one frame of each."""
    rate: float | None = Field(None, gt=0, le=60)
    """Take clips from a grid of this many a second. Unset, 4 for a detector, or else no grid."""
    clip_seconds: float = Field(1.0, ge=0.1, le=30)
    """The length of a clip of sound, or of one for a video backbone."""
    frames: int | None = Field(None, ge=2)
    """Frames per clip, for a video backbone that takes any number. Unset, its own."""
    frame_size: Annotated[tuple[PositiveInt, PositiveInt] | None, CommaSeparated] = None
    """Height and width that whole frames are scaled to. Unset, the backbone's own size."""
    path: LocationSetting | None = None
    """A folder of features to use instead of videos: HDF5 files, or an array per video."""
    window: PositiveInt | None = None
    """For an array per video: the frames that each row covers."""
    stride: PositiveInt | None = None
    """For an array per video: the frames from one row to the next."""
    frame_rate: PositiveFloat = 30
    """For an array per video: the rate at which `window` and `stride` count frames."""
