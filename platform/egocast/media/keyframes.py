"""Moments that are quick to decode."""

from collections.abc import Sequence

from egocast.core.actions import Span
from egocast.media.footage import Footage
from egocast.media.probe import open_video
from egocast.media.sampling import SEEKABLE

# The share of a span, at either end, that may well show its neighbour.
MARGIN = 0.1


def quick_times(footage: Footage, spans: Sequence[Span]) -> list[float]:
    """Return for each span the time of a keyframe well within it, or else its middle."""
    times = [(start + stop) / 2 for start, stop in spans]
    if footage.info.frame_rate:
        return times
    with open_video(footage.path) as (container, track):
        origin, tick = footage.info.origin_seconds, track.time_base
        if not (tick and container.format.name.startswith(SEEKABLE)):
            return times
        for number, (start, stop) in enumerate(spans):
            first, last = start + MARGIN * (stop - start), stop - MARGIN * (stop - start)
            for latest in (times[number], last):
                container.seek(int((origin + latest) / tick), stream=track)
                stamp = next(container.demux(track)).pts
                if stamp is not None and first <= (key := float(stamp * tick) - origin) <= last:
                    times[number] = key
                    break
    return times
