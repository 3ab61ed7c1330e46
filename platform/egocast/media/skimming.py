"""Decoding only the frames that are asked for, and those that they are built from.

Packets tell when their frames are shown before any is decoded. So the packets from one keyframe to
the next are gathered, cut down to what is needed, and decoded on a thread while others are read.
"""

import io
import math
from bisect import bisect_left
from collections import deque
from collections.abc import Container, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TypeAlias

import av
import numpy as np
from numpy.typing import NDArray

from egocast.media.clips import FrameRequest, Frames
from egocast.media.clock import FrameClock
from egocast.media.pictures import TOLERANCE_SECONDS, FramePicker
from egocast.media.probe import DECODER_LIMITS, OVERRUN_SECONDS
from egocast.media.scaling import Scaler

# Containers that give every packet its time, and codecs that can start afresh at a keyframe.
CONTAINERS = ("mov", "matroska", "mpegts")
CODECS = ("h264", "hevc", "vp8", "vp9", "av1", "mpeg2video", "mjpeg")
MOST_PACKETS_HELD = 1000

Packet: TypeAlias = "av.Packet[av.VideoStream]"
Shown = list[tuple[NDArray[np.uint8], float]]
"""Frames in order, each with the time until which it is on screen."""


class IrregularError(Exception):
    """The frames of this track cannot be foretold from its packets, so all must be decoded."""


class Skimmer:
    def __init__(
        self, track: av.VideoStream, clock: FrameClock, pictures: FramePicker, threads: int
    ) -> None:
        name = track.codec_context.codec.canonical_name
        if not track.container.format.name.startswith(CONTAINERS) or name not in CODECS:
            raise IrregularError
        self.clock, self.pictures, self.threads = clock, pictures, threads
        self.times, self.planned = [*sorted(time for time, _ in pictures.waiting), math.inf], 0
        self.group: list[Packet] = []
        # The next keyframe, and the frames that are shown before it but are built from it.
        self.leading: list[Packet] = []
        self.pending: deque[Future[Shown]] = deque()
        self.pool, self.idle = ThreadPoolExecutor(threads), SimpleQueue[_Decoder]()
        for _ in range(threads):
            self.idle.put(_Decoder(track, pictures.request))

    @property
    def next_seconds(self) -> float:
        return self.times[self.planned]

    def read(self, packet: Packet) -> Iterator[Frames]:
        if not packet.size:
            return
        if packet.pts is None or len(self.group) + len(self.leading) > MOST_PACKETS_HELD:
            raise IrregularError
        if self.leading and (packet.is_keyframe or packet.pts > _stamp(self.leading[0])):
            self._close_group()
        if not packet.is_keyframe:
            if self.group:  # Nothing can be decoded before the first keyframe.
                (self.leading or self.group).append(packet)
        elif self._is_spliced(packet):
            raise IrregularError
        else:
            (self.leading if self.group else self.group).append(packet)
        yield from self._collect(leave=2 * self.threads)

    def jump(self) -> None:
        """The packets that follow come from another place."""
        self.group, self.leading = [], []

    def finish(self) -> Iterator[Frames]:
        if self.leading:
            self._close_group()
        if self.group:
            end_seconds = max(map(self.clock.packet_end_seconds, self.group))
            self._plan(self.group, end_seconds + OVERRUN_SECONDS)
        yield from self._collect(leave=0)

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)

    def _is_spliced(self, key: Packet) -> bool:
        """Whether the coding changes at this keyframe, time goes back, or an editor has cut."""
        return (
            key.has_sidedata("new_extradata")
            or bool(self.group and _stamp(key) <= _stamp(self.group[0]))
            or (key.is_discard and self._starts_answering(key) > 0)
        )

    def _close_group(self) -> None:
        key = self.leading[0]
        self._plan(self.group + self.leading, self._starts_answering(key))
        self.group, self.leading = [key], []

    def _plan(self, packets: list[Packet], end_seconds: float) -> None:
        """Have the frames decoded that answer the times from the first packet's until this one."""
        if self.next_seconds >= end_seconds:
            return
        if self.next_seconds < self._starts_answering(packets[0]):
            raise IrregularError
        shown = sorted((each for each in packets if not each.is_discard), key=_stamp)
        ends = [min(self._starts_answering(each), end_seconds) for each in shown[1:]]
        wanted = {}
        for packet, end in zip(shown, [*ends, end_seconds], strict=False):
            if self.next_seconds < end:
                wanted[_stamp(packet)], self.planned = end, bisect_left(self.times, end)
        while packets and packets[-1].pts not in wanted:
            packets.pop()
        self.pending.append(self.pool.submit(self._decode, packets, wanted))

    def _starts_answering(self, packet: Packet) -> float:
        return self.clock.seconds(_stamp(packet)) - TOLERANCE_SECONDS

    def _collect(self, leave: int) -> Iterator[Frames]:
        while len(self.pending) > leave:
            for pixels, until_seconds in self.pending.popleft().result():
                yield from self.pictures.answer_with(pixels, until_seconds)

    def _decode(self, packets: list[Packet], wanted: dict[int, float]) -> Shown:
        decoder = self.idle.get()
        try:
            made = dict(decoder.decode(packets, wanted))
        except av.FFmpegError as error:
            raise IrregularError from error
        finally:
            self.idle.put(decoder)
        if list(made) != list(wanted):
            raise IrregularError
        return list(zip(made.values(), wanted.values(), strict=True))


class _Decoder:
    def __init__(self, track: av.VideoStream, request: FrameRequest) -> None:
        # Only a copy of the track knows its rotation and colours, and only an output makes copies.
        with av.open(io.BytesIO(), "w", "null") as nowhere:
            self.codec = nowhere.add_stream_from_template(track, opaque=True).codec_context
        self.codec.options, self.codec.thread_count = dict(DECODER_LIMITS), 1
        self.codec.open()  # AV1's decoder reads `skip_frame` now, and never again.
        self.scale = Scaler(request)

    def decode(
        self, packets: list[Packet], wanted: Container[int]
    ) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        """Start afresh at a keyframe, and yield the wanted frames with their timestamps."""
        self.codec.flush_buffers()
        for packet in (*packets, None):
            self.codec.skip_frame = "NONREF" if packet and packet.pts not in wanted else "DEFAULT"
            for frame in self.codec.decode(packet):
                if frame.is_corrupt or frame.interlaced_frame:  # It may lack its second field.
                    raise IrregularError
                if frame.pts is not None and frame.pts in wanted:
                    yield frame.pts, self.scale(frame)


def _stamp(packet: Packet) -> int:
    return packet.pts or 0
