"""From a decoded frame to the pixels that a player would show, at the size asked for."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from egocast.media.clips import FrameRequest
from egocast.media.hdr import HDR_TRANSFERS, tone_map


class Scaler:
    """Keeps its tables from frame to frame, so it serves one thread."""

    def __init__(self, request: FrameRequest) -> None:
        self.request, self.reformatter = request, VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> NDArray[np.uint8]:
        """Return (height, width, rgb). Scaling comes first, so that the rest has little to do."""
        is_sideways, across, down = _orientation(frame)
        width, height = self.request.width, self.request.height
        if is_sideways:
            width, height = height, width
        if self.request.keep_shape:
            scale = min(1, width / frame.width, height / frame.height)
            width, height = (max(1, round(scale * side)) for side in (frame.width, frame.height))
        is_hdr = frame.color_trc in HDR_TRANSFERS
        scaled = self.reformatter.reformat(
            frame, width, height, "rgb48le" if is_hdr else "rgb24", interpolation="AREA", threads=1
        ).to_ndarray()
        if is_hdr:
            scaled = tone_map(np.asarray(scaled, np.uint16), frame.color_trc)
        pixels = np.asarray(scaled, np.uint8)
        return (pixels.swapaxes(0, 1) if is_sideways else pixels)[::down, ::across]


def _orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Return whether rows become columns, and then the direction of each: a turn or a mirror."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return False, 1, 1
    (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
    is_sideways = abs(b) > abs(a)
    across, down = (c, b) if is_sideways else (a, d)
    return is_sideways, -1 if across < 0 else 1, -1 if down < 0 else 1
