"""From a track's timestamps to seconds since its first frame."""

import av

LONGEST_STEP_BACK_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 600


class FrameClock:
    """Tells when each of a track's frames comes on screen, counting from the first."""

    def __init__(self, track: av.VideoStream, start_seconds: float = 0) -> None:
        self.end_seconds, self.frame_seconds = start_seconds, 1 / float(track.guessed_rate or 30)
        self.origin_seconds: float | None = None
        self.tick_seconds = float(track.time_base or 0)
        # AVI says only when to decode, and these codecs hand each frame over a little later.
        self.is_timed = track.container.format.name != "avi" or track.name not in ("h264", "hevc")
        self.delay_ticks = 0.0
        if not self.is_timed:
            self.delay_ticks = (
                track.codec_context.reorder_depth * self.frame_seconds / self.tick_seconds
            )

    def __call__(self, frame: av.VideoFrame) -> float:
        stamp: float | None = frame.pts if self.is_timed else frame.dts
        if stamp is not None:
            stamp -= self.delay_ticks
        if self.origin_seconds is None:
            self.origin_seconds = (stamp or 0) * self.tick_seconds - self.end_seconds
        seconds = self.end_seconds if stamp is None else self.seconds(stamp)
        self.end_seconds = seconds + self._length_seconds(frame.duration)
        return seconds

    def follow_on(self, frame: av.VideoFrame, end_seconds: float) -> float:
        """Like a call, but timestamps that start afresh, as a restarted camera's do, follow on."""
        jump = self(frame) - end_seconds
        if -LONGEST_STEP_BACK_SECONDS < jump < LONGEST_PAUSE_SECONDS:
            return end_seconds + jump
        self.origin_seconds = (self.origin_seconds or 0) + jump
        self.end_seconds -= jump
        return end_seconds

    def packet_end_seconds(self, packet: "av.Packet[av.VideoStream]") -> float:
        """Return when a frame that is not yet decoded will leave the screen, or 0 if unknown."""
        stamp = packet.pts if self.is_timed else packet.dts
        return 0 if stamp is None else self.seconds(stamp) + self._length_seconds(packet.duration)

    def seconds(self, stamp: float) -> float:
        return stamp * self.tick_seconds - (self.origin_seconds or 0)

    def stamp(self, seconds: float) -> int:
        return round((seconds + (self.origin_seconds or 0)) / self.tick_seconds)

    def _length_seconds(self, ticks: int | None) -> float:
        return (ticks or 0) * self.tick_seconds or self.frame_seconds
