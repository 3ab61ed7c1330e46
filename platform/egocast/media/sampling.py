"""One pass over a video that takes frames and sound by time."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any, Protocol

import av

from egocast.core.errors import VideoError
from egocast.core.locations import Location
from egocast.media.clips import FrameRequest, Frames, Sound, SoundRequest
from egocast.media.clock import LONGEST_STEP_BACK_SECONDS, FrameClock
from egocast.media.frame_folders import sample_frames
from egocast.media.pictures import FramePicker
from egocast.media.probe import OVERRUN_SECONDS, VideoInfo, open_video, sound_track
from egocast.media.remote import PASS_BYTES
from egocast.media.skimming import IrregularError, Skimmer
from egocast.media.sounds import SoundPicker

THREADS = min(8, os.cpu_count() or 1)
# These have an index of their keyframes. MPEG-TS has none, so its gaps are read, but not decoded.
SEEKABLE = ("mov", "matroska")
# A seek lands early, since sound is stored only roughly beside its picture.
SHORTEST_JUMP_SECONDS, RUN_UP_SECONDS = 5, 2
# A stream that was cut begins and ends with part of a packet, which is a moment's silence.
MOST_LOST_SOUND_PACKETS = 4


class Reader(Protocol):
    """Takes the packets of one track."""

    @property
    def next_seconds(self) -> float:
        """The earliest time whose packets it still needs, or infinity."""

    def read(self, packet: Any) -> Iterator[Frames | Sound]: ...

    def finish(self) -> Iterator[Frames | Sound]: ...


def sample(
    path: Location,
    info: VideoInfo,
    frames: FrameRequest | None,
    sound: SoundRequest | None,
    threads: int = THREADS,
) -> Iterator[Frames | Sound]:
    """Yield each clip once it is whole, holding little more than the unfinished ones.

    Each kind comes in order of time. A clip wholly outside the sound track is not yielded.
    """
    if info.frame_rate:
        yield from sample_frames(path, info.frame_rate, frames, threads) if frames else ()
        return
    pictures = FramePicker(frames) if frames else None
    sounds = SoundPicker(sound, info.origin_seconds) if sound and info.has_sound else None
    try:
        yield from _pass(path, info, pictures, sounds, threads, skims=True)
    except IrregularError:
        yield from _pass(path, info, pictures, sounds, threads, skims=False)
    if pictures and pictures.waiting:
        raise VideoError(
            f"{path} is damaged: it has no frame at {pictures.next_seconds:.2f} s, "
            f"though it claims {info.duration_seconds:.2f} s."
        )


def _pass(
    path: Location,
    info: VideoInfo,
    pictures: FramePicker | None,
    sounds: SoundPicker | None,
    threads: int,
    *,
    skims: bool,
) -> Iterator[Frames | Sound]:
    """Answer whatever is still waiting."""
    with open_video(path, block_bytes=PASS_BYTES) as (container, track), ExitStack() as stack:
        clock, readers = FrameClock(track), dict[av.stream.Stream, Reader]()
        clock.origin_seconds = info.origin_seconds
        if pictures and skims:
            readers[track] = stack.enter_context(closing(Skimmer(track, clock, pictures, threads)))
        elif pictures:
            readers[track] = _EveryFrame(path, track, clock, pictures, threads)
        if sounds and (audible := sound_track(container)):
            readers[audible] = _EverySound(sounds)
        seeks, sought = skims and container.format.name.startswith(SEEKABLE), -math.inf

        for packet in container.demux(*readers) if readers else ():
            if (reader := readers[packet.stream]).next_seconds < math.inf:
                yield from reader.read(packet)
            target = min(each.next_seconds for each in readers.values()) - RUN_UP_SECONDS
            if target == math.inf:
                break
            if seeks and packet.pts is not None:
                reached = packet.pts * float(packet.time_base) - info.origin_seconds
                if target > max(reached, sought) + SHORTEST_JUMP_SECONDS:
                    container.seek(clock.stamp(sought := target), stream=track)
                    if isinstance(skimmer := readers.get(track), Skimmer):
                        skimmer.jump()
        for each in readers.values():
            yield from each.finish()


class _EveryFrame:
    """Decodes a track from its start, which works for any that can be played."""

    def __init__(
        self,
        path: Location,
        track: av.VideoStream,
        clock: FrameClock,
        pictures: FramePicker,
        threads: int,
    ) -> None:
        track.thread_type, track.thread_count = "AUTO", threads
        self.path, self.clock, self.pictures = path, clock, pictures
        self.seconds = 0.0

    @property
    def next_seconds(self) -> float:
        return self.pictures.next_seconds

    def read(self, packet: "av.Packet[av.VideoStream]") -> Iterator[Frames]:
        for frame in packet.decode():
            before, seconds = self.seconds, self.clock(frame)
            if seconds < before - LONGEST_STEP_BACK_SECONDS:
                raise VideoError(
                    f"The timestamps of {self.path} start again after {before:.2f} s, as when "
                    "files are joined end to end; `ffmpeg -i IN -c copy OUT.mp4` mends that."
                )
            self.seconds = seconds
            yield from self.pictures.show(frame, seconds)

    def finish(self) -> Iterator[Frames]:
        yield from self.pictures.answer(self.clock.end_seconds + OVERRUN_SECONDS)


class _EverySound:
    def __init__(self, sounds: SoundPicker) -> None:
        self.sounds, self.lost = sounds, 0

    @property
    def next_seconds(self) -> float:
        return self.sounds.next_seconds

    def read(self, packet: "av.Packet[av.AudioStream]") -> Iterator[Sound]:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            frames, self.lost = [], self.lost + 1
            if self.lost > MOST_LOST_SOUND_PACKETS:
                raise
        for frame in frames:
            yield from self.sounds.hear(frame)

    def finish(self) -> Iterator[Sound]:
        yield from self.sounds.flush()
        yield from self.sounds.give_up(math.inf)
