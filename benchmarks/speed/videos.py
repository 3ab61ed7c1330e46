"""Videos of a simulated scene, coded as a camera codes them, and EPIC's timings for them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_image

from benchmarks.speed.harness import Bench
from benchmarks.speed.inputs import epic
from egocast.media.pictures import TOLERANCE_SECONDS

CACHE = Path.home() / ".cache" / "egocast-bench"
FPS, LOOP_FRAMES, NUMBER_BITS = Fraction(60_000, 1001), 240, 8
# Width and bits a second, by height.
FORMS = {480: (854, 3_000_000), 1080: (1920, 16_000_000)}


def timings(bench: Bench):
    """Return the segments of the first validation video."""
    return [each.span for each in epic(bench).splits["val"][0].segments]


def camera_video(bench: Bench, height: int, seconds: float, b_frames: int = 2) -> Path:
    """Return a video of at least this length, which repeats four seconds that are coded once."""
    loop = CACHE / f"{height}p-{b_frames}b.mp4"
    if not loop.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        _write_loop(loop.with_suffix(".part"), height, b_frames).rename(loop)
    path = bench.folder / loop.name
    with av.open(path, "w") as output:
        for turn in range(1 + int(seconds * FPS / LOOP_FRAMES)):
            with av.open(loop) as source:
                original = source.streams.video[0]
                if not turn:
                    track = output.add_stream_from_template(original)
                shift = turn * round(LOOP_FRAMES / FPS / original.time_base)
                for packet in source.demux():
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = track
                        output.mux(packet)
    return path


def frame_indices(seconds):
    """Return the frames on screen at these times, for rivals that count frames."""
    shown = np.arange(2 + int(seconds.max() * FPS)) * FPS.denominator * (1 / FPS.numerator)
    return np.searchsorted(shown - TOLERANCE_SECONDS, seconds, "right") - 1


def frame_numbers(frames):
    """Read the number within the loop from the bars at the top of (frames, height, width, rgb)."""
    width = frames.shape[2]
    bars = frames[:, 1, (np.arange(NUMBER_BITS) * 2 + 1) * width // (2 * NUMBER_BITS), 1]
    return (bars > 127) @ (1 << np.arange(NUMBER_BITS))


def _write_loop(path: Path, height: int, b_frames: int) -> Path:
    """A photograph through a swaying, noisy camera: H.264 with a keyframe every 30 frames."""
    width, bit_rate = FORMS[height]
    photograph, rng = Image.fromarray(load_sample_image("china.jpg")), np.random.default_rng(0)
    coding = f"keyint=30:scenecut=0:bframes={b_frames}:b-adapt=0:b-pyramid=none"
    with av.open(path, "w", "mp4") as output:
        options = {"preset": "veryfast", "x264-params": coding}
        track = output.add_stream("libx264", FPS, options, width=width, height=height)
        track.bit_rate = bit_rate
        for number in range(LOOP_FRAMES):
            phase = 2 * np.pi * number / LOOP_FRAMES
            view = photograph.rotate(
                4 * np.sin(3 * phase),
                Image.Resampling.BILINEAR,
                translate=(50 * np.sin(phase), 30 * np.sin(2 * phase)),
            ).resize((width, height), Image.Resampling.BILINEAR, (80, 78, 560, 348))
            noise = rng.integers(-4, 5, (height, width, 1), np.int16)
            pixels = (np.asarray(view) + noise).clip(0, 255).astype(np.uint8)
            bars = np.arange(width) * NUMBER_BITS // width
            pixels[: height // 20] = 255 * (number >> bars & 1)[:, None]
            output.mux(track.encode(av.VideoFrame.from_ndarray(pixels)))
        output.mux(track.encode())
    return path
