"""One pass over a video that takes frames and sound by time."""

import math
from collections.abc import Iterator
from pathlib import Path

import av

from egocast.core.errors import VideoError
from egocast.media.clips import FrameRequest, Frames, Sound, SoundRequest
from egocast.media.frame_folders import sample_frames
from egocast.media.pictures import FrameClock, FramePicker
from egocast.media.probe import OVERRUN_SECONDS, VideoInfo, open_video, sound_track
from egocast.media.sounds import SoundPicker


def sample(
    path: Path, info: VideoInfo, frames: FrameRequest | None, sound: SoundRequest | None
) -> Iterator[Frames | Sound]:
    """Yield each clip as soon as it is whole, holding no more than the unfinished ones.

    A clip of sound that lies wholly outside the sound track is not yielded.
    """
    if frames and info.frame_rate:
        yield from sample_frames(path, info.frame_rate, frames)
        return
    with open_video(path) as (container, track):
        track.thread_type = "AUTO"
        clock, audible = FrameClock(track), sound_track(container)
        pictures = FramePicker(frames) if frames else None
        sounds = SoundPicker(sound, info.origin_seconds) if sound and audible else None
        pickers: dict[av.stream.Stream, FramePicker | SoundPicker] = {
            own: each for own, each in ((track, pictures), (audible, sounds)) if own and each
        }

        for packet in container.demux(*pickers):
            if not any(picker.waiting for picker in pickers.values()):
                break
            for frame in packet.decode() if pickers[packet.stream].waiting else ():
                if isinstance(frame, av.VideoFrame) and pictures:
                    yield from pictures.show(frame, clock(frame))
                elif isinstance(frame, av.AudioFrame) and sounds:
                    yield from sounds.hear(frame)
        if sounds:
            yield from sounds.flush()
            yield from sounds.give_up(math.inf)
        if pictures:
            yield from pictures.answer(clock.end_seconds + OVERRUN_SECONDS)
            if pictures.waiting:
                raise VideoError(
                    f"{path} is damaged: its frames end at {clock.end_seconds:.2f} s, "
                    f"though it claims {info.duration_seconds:.2f} s."
                )
