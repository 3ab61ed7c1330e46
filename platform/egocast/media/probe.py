"""Opening a video, and what can be known of it without decoding it all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from egocast.core.errors import LimitError, VideoError
from egocast.media.pipe import Pipe

OVERRUN_SECONDS = 0.5
MOST_PIXELS = 8192 * 8192
# A playlist, whatever it is named, would have the decoder open other files and addresses.
SELF_CONTAINED = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,dv,ivf,nut,gif,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo,mjpeg,image2,jpeg_pipe,png_pipe",
    "protocol_whitelist": "file",
}


@dataclass(frozen=True)
class VideoInfo:
    origin_seconds: float
    """The timestamp of the first frame, which is time zero."""
    duration_seconds: float
    has_sound: bool
    frame_rate: float | None = None
    """Given for a folder of frames, which have no timestamps."""


@contextmanager
def open_video(
    source: Path | Pipe, name: str | None = None
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Yield a file and its main picture track. Any failure to read it becomes a VideoError."""
    is_file = isinstance(source, Path)
    path = name or (source if is_file else "the stream")
    # An absolute path cannot be mistaken for a network address.
    opened: Any = str(source.absolute()) if isinstance(source, Path) else source
    options = SELF_CONTAINED if is_file else SELF_CONTAINED | {"analyzeduration": "500000"}
    container = None
    try:
        with av.open(opened, "r", container_options=options, metadata_errors="ignore") as container:
            tracks = [
                track
                for track in container.streams.video
                if not track.disposition & Disposition.attached_pic and track.codec_context
            ]
            if not tracks:
                raise VideoError(f"{path} holds no video track.")
            if (track := tracks[0]).width * track.height > MOST_PIXELS:
                raise LimitError(
                    f"{path} is {track.width} × {track.height}; "
                    f"the limit is {MOST_PIXELS:,} pixels."
                )
            track.codec_context.options["max_pixels"] = str(2 * MOST_PIXELS)  # It may grow midway.
            yield container, track
    except av.FFmpegError as error:
        is_foreign = container is None and not isinstance(error, OSError)
        cause = "it is not a video, or it is cut short" if is_foreign else error.strerror
        raise VideoError(f"Cannot read the video {path}: {cause}.") from error


def sound_track(container: InputContainer) -> av.AudioStream | None:
    return next((track for track in container.streams.audio if track.codec_context), None)


def probe(path: Path) -> VideoInfo:
    with open_video(path) as (container, track):
        first = next(container.decode(track), None)
        if first is None or first.pts is None or track.time_base is None:
            raise VideoError(f"{path} holds no frame with a timestamp.")
        if track.duration:
            end = (track.start_time or 0) + track.duration
        else:  # Matroska and WebM do not state a track's length.
            container.seek(0)
            packets = container.demux(track)
            end = max(
                packet.pts + (packet.duration or 0) for packet in packets if packet.pts is not None
            )
        return VideoInfo(
            origin_seconds=first.time,
            duration_seconds=round(float((end - first.pts) * track.time_base), 3),
            has_sound=sound_track(container) is not None,
        )
