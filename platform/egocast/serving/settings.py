"""Settings of a deployment."""

from pydantic import PositiveFloat, PositiveInt

from egocast.core.settings import Fraction, Settings

USUAL_HOST, USUAL_PORT = "127.0.0.1", 8000


class ServingSettings(Settings):
    max_gigabytes: PositiveFloat = 32
    """Of an upload, or of a whole stream."""
    max_hours: PositiveFloat = 12
    """Of a video or a stream."""
    max_streams: PositiveInt = 16
    """Open at once."""
    max_videos: PositiveInt = 64
    """Being uploaded, waiting or being read at once."""
    max_forecasts: PositiveInt = 256
    """Waiting or being made at once."""
    max_replicas: PositiveInt | None = None
    """Of each model. Unset, as many as the cores or the GPUs allow."""
    gpus_per_replica: Fraction | None = None
    """For each pretrained model. Unset, a sixth if there is a GPU, so that two versions fit one."""
