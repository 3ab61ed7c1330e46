"""Clips whose frames carry their own time, in every form that people have them."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np

from egocast.media.clips import FrameRequest
from egocast.media.probe import probe
from egocast.media.sampling import sample

SIZE, BITS, FPS = 64, 16, 25
OPTIONS = {
    "libx264": {"preset": "veryfast", "x264-params": "b-adapt=0:scenecut=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none:min-keyint=5"},
    "libvpx-vp9": {"deadline": "realtime"},
    "libsvtav1": {"preset": "12", "svtav1-params": "lp=1"},
    "mpeg2video": {"bf": "2"},
    "mpeg4": {"bf": "2"},
}


def clock_face(tick):
    """A number as a square of black and white tiles."""
    bits = (tick >> np.arange(BITS) & 1).reshape(4, 4).astype(np.uint8)
    return (255 * bits).repeat(SIZE // 4, 0).repeat(SIZE // 4, 1)[..., None].repeat(3, 2)


def read_clock(pixels):
    return int(
        (pixels.reshape(4, len(pixels) // 4, 4, -1).mean((1, 3)).ravel() > 127)
        @ (1 << np.arange(BITS))
    )


def add_pictures(output, codec="libx264", pix_fmt="yuv420p", options=None, **attributes):
    options = {"g": "10", "threads": "1"} | OPTIONS.get(codec, {}) | (options or {})
    track = output.add_stream(codec, FPS, options, width=SIZE, height=SIZE, pix_fmt=pix_fmt)
    for name, value in attributes.items():
        setattr(track.codec_context, name, value)
    return track


def encode(track, pictures, ticks):
    packets = []
    for picture, tick in zip(pictures, ticks, strict=True):
        is_frame = isinstance(picture, av.VideoFrame)
        frame = picture if is_frame else av.VideoFrame.from_ndarray(picture)
        frame.pts, frame.time_base = tick, Fraction(1, FPS)
        packets += track.encode(frame)
    return packets + track.encode()


def write_clock(*arguments, **options):
    """As root, SVT-AV1 gives its thread real-time priority for good, so it gets one of its own."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_write_clock, *arguments, **options).result()


def _write_clock(path, ticks, *, start=0, container_options=None, **pictures):
    """A frame for each of `ticks`, which count twenty-fifths of a second from `start`."""
    with av.open(path, "w", options=container_options) as output:
        track = add_pictures(output, **pictures)
        output.mux(encode(track, map(clock_face, ticks), [start + tick for tick in ticks]))
    return path


def pixels_at(path, seconds, size=16):
    request = FrameRequest(np.array(seconds, float)[:, None], size, size)
    clips = {each.clip: each.pixels[0] for each in sample(path, probe(path), request, None)}
    return [clips[number] for number in range(len(seconds))]


def ticks_at(path, seconds):
    return [read_clock(pixels) for pixels in pixels_at(path, seconds)]
