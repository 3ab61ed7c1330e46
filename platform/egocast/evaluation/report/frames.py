"""Small pictures of segments, to embed in a page."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from egocast.core.actions import Span
from egocast.media.clips import FrameRequest, Frames
from egocast.media.footage import Footage
from egocast.media.keyframes import quick_times
from egocast.media.sampling import sample

HEIGHT, WIDTH = 144, 256


class Moment(NamedTuple):
    video: str
    segment: int


def read_frames(
    moments: Iterable[Moment], footage: Mapping[str, Sequence[Footage]]
) -> dict[Moment, str]:
    """Return a frame of each segment as a `data:` address, if it can be read."""
    wanted, frames = set(moments), dict[Moment, str]()
    for video in {moment.video for moment in wanted} & footage.keys():
        first = 0
        for piece in footage[video]:
            spans = {
                moment: span
                for index, span in enumerate(piece.spans, start=first)
                if (moment := Moment(video, index)) in wanted
            }
            first += len(piece.spans)
            # The run is over, and no failure of a disk, a store or a decoder may lose it now.
            with suppress(Exception):
                frames.update(_read(piece, spans) if spans else ())
    return frames


def _read(piece: Footage, spans: Mapping[Moment, Span]) -> Iterator[tuple[Moment, str]]:
    moments, times = list(spans), np.array(quick_times(piece, [*spans.values()]))[:, None]
    request = FrameRequest(times, HEIGHT, WIDTH, keep_shape=True)
    for clip in sample(piece.path, piece.info, request, None):
        if isinstance(clip, Frames):
            Image.fromarray(clip.pixels[0]).save(file := io.BytesIO(), "jpeg", quality=70)
            encoded = base64.b64encode(file.getvalue()).decode()
            yield moments[clip.clip], f"data:image/jpeg;base64,{encoded}"
