"""Opening a video, and what can be known of it without decoding it all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from egocast.core.errors import LimitError, VideoError
from egocast.core.locations import Location
from egocast.media.clock import FrameClock
from egocast.media.pipe import Pipe
from egocast.media.remote import GLANCE_BYTES, open_remote

OVERRUN_SECONDS = 0.5
MOST_PIXELS, MOST_HOURS = 8192 * 8192, 48
DECODER_LIMITS = {"max_pixels": str(2 * MOST_PIXELS)}  # Frames may grow midway.
TAIL_SECONDS = 2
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
    source: Location | Pipe, name: str | None = None, *, block_bytes: int = GLANCE_BYTES
) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Yield a file and its main picture track.

    A failure to decode it becomes a VideoError. A bucket's failure to deliver it stays as it is.
    """
    path = name or ("the stream" if isinstance(source, Pipe) else source)
    options, container = SELF_CONTAINED, None
    try:
        with ExitStack() as stack:
            opened: Any
            if isinstance(source, Pipe):
                opened, options = source, options | {"analyzeduration": "500000"}
            elif isinstance(source, Path):
                opened = str(source.absolute())  # Which cannot be mistaken for a network address.
            else:
                opened = stack.enter_context(open_remote(source, block_bytes))
            container = stack.enter_context(
                av.open(opened, "r", container_options=options, metadata_errors="ignore")
            )
            yield container, _picture_track(container, str(path))
    except av.FFmpegError as error:
        is_foreign = container is None and not isinstance(error, OSError)
        cause = "it is not a video, or it is cut short" if is_foreign else error.strerror
        raise VideoError(f"Cannot read the video {path}: {cause}.") from error


def sound_track(container: InputContainer) -> av.AudioStream | None:
    tracks = [track for track in container.streams.audio if track.codec_context]
    return max(tracks, key=_is_default, default=None)


def probe(path: Location) -> VideoInfo:
    with open_video(path) as (container, track):
        first = next(container.decode(track), None)
        if first is None or first.pts is None:
            raise VideoError(f"{path} holds no frame with a timestamp.")
        clock = FrameClock(track)
        clock(first)
        seconds = max(clock.end_seconds, _end_seconds(container, track, clock))
        if seconds > 3600 * MOST_HOURS:
            raise LimitError(
                f"{path} lasts {seconds / 3600:,.0f} hours; the limit is {MOST_HOURS}."
            )
        return VideoInfo(
            origin_seconds=clock.origin_seconds or 0.0,
            duration_seconds=round(seconds, 3),
            has_sound=sound_track(container) is not None,
        )


def _picture_track(container: InputContainer, name: str) -> av.VideoStream:
    """Choose as a player would, passing over cover pictures and stills."""
    tracks = [
        track
        for track in container.streams.video
        if not track.disposition & Disposition.attached_pic and track.codec_context
    ]
    if not tracks:
        raise VideoError(f"{name} holds no video track.")
    track = max(tracks, key=lambda track: (track.frames != 1, _is_default(track)))
    if track.width * track.height > MOST_PIXELS:
        raise LimitError(
            f"{name} is {track.width} × {track.height}; the limit is {MOST_PIXELS:,} pixels."
        )
    track.codec_context.options = dict(DECODER_LIMITS)
    return track


def _is_default(track: av.stream.Stream) -> bool:
    return bool(track.disposition & Disposition.default)


def _end_seconds(container: InputContainer, track: av.VideoStream, clock: FrameClock) -> float:
    """Go by the last frames. A header may give no length, or a wrong one, or that of the sound."""
    start, length = track.start_time or 0, track.duration or 0
    if length and container.format.name.startswith("mov"):  # FFmpeg has checked it by the index.
        return clock.seconds(start + length)
    stated = length * clock.tick_seconds or (container.duration or 0) / av.time_base
    for seconds in (max(0, stated - TAIL_SECONDS), 0):
        with suppress(av.error.PermissionError):  # FFmpeg's word for a place that it cannot find.
            container.seek(clock.stamp(seconds), stream=track)
        if end := max(map(clock.packet_end_seconds, container.demux(track))):
            break
    return end
