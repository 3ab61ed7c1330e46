"""Which encoders turn segments into features, and what they are shown."""

from pydantic import Field, PositiveFloat, PositiveInt

from egocast.core.settings import AbsolutePath, Settings


class FeatureSettings(Settings):
    video_model: str = "facebook/dinov2-small"
    """An image or video backbone: a name on the Hugging Face Hub, or a folder."""
    audio_model: str | None = "openai/whisper-tiny"
    """An audio backbone, or null to ignore sound."""
    clips: PositiveInt = 4
    """Clips per segment. An image backbone sees one frame of each."""
    clip_seconds: float = Field(1.0, ge=0.1, le=30)
    frame_size: tuple[PositiveInt, PositiveInt] | None = None
    """Height and width that whole frames are scaled to. Unset, the backbone's own size."""
    path: AbsolutePath | None = None
    """A folder of features to use instead of videos: HDF5 files, or an array per video."""
    window: PositiveInt | None = None
    """For an array per video: the frames that each row covers."""
    stride: PositiveInt | None = None
    """For an array per video: the frames from one row to the next."""
    frame_rate: PositiveFloat = 30
    """For an array per video: the rate at which `window` and `stride` count frames."""
