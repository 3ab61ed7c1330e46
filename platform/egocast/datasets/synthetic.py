"""A small synthetic dataset: an object is the noun, and how it moves and sounds is the verb."""

import csv
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from egocast.datasets.table import COLUMNS

FPS, WIDTH, HEIGHT, SAMPLE_RATE = 16, 320, 180, 16_000
SPLITS = ("train", "train", "train", "train", "val")
ACTIONS_PER_VIDEO = 31
ROUTINE = (
    ("lift", "box"),
    ("shake", "box"),
    ("drop", "box"),
    ("slide", "ball"),
    ("lift", "ball"),
    ("shake", "cone"),
    ("drop", "ball"),
    ("slide", "ring"),
    ("lift", "cone"),
    ("drop", "ring"),
)
SKIP_CHANCE = 0.08
TRAIL = (0.15, 0.1, 0.05)  # How far back, as shares of an action, an object's outline lingers.


def draw_dataset(folder: Path) -> None:
    """Write segments.csv and videos/, in which a routine repeats with a step skipped at times."""
    rng = np.random.default_rng(0)
    (folder / "videos").mkdir(parents=True, exist_ok=True)
    rows = []
    for number, split in enumerate(SPLITS):
        name = f"{split}_{number}"
        moves = 1 + (rng.random(ACTIONS_PER_VIDEO) < SKIP_CHANCE)
        steps = (rng.integers(len(ROUTINE)) + moves.cumsum()) % len(ROUTINE)
        lengths = rng.integers(FPS, 2 * FPS, ACTIONS_PER_VIDEO)
        script = [(*ROUTINE[step], int(n)) for step, n in zip(steps, lengths, strict=True)]
        _write_video(folder / "videos" / f"{name}.mp4", script, rng)
        for (verb, noun, length), end in zip(script, lengths.cumsum(), strict=True):
            rows.append((name, (end - length) / FPS, end / FPS, verb, noun, split))
    with (folder / "segments.csv").open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])


def _write_video(path: Path, script: list[tuple[str, str, int]], rng: np.random.Generator) -> None:
    with av.open(str(path), "w") as output:
        video = output.add_stream("libx264", FPS, {"preset": "veryfast"})
        video.width, video.height = WIDTH, HEIGHT
        audio = output.add_stream("aac", SAMPLE_RATE, layout="mono")
        for verb, noun, length in script:
            shade, offset = int(rng.integers(205, 240)), rng.uniform(-0.08, 0.08, 2)
            for phase in np.linspace(0, 1, length):
                picture = Image.new("RGB", (WIDTH, HEIGHT), (shade, shade, shade - 10))
                for lag in (*TRAIL, 0):
                    x, y = (_position(verb, phase - lag) + offset) * (WIDTH, HEIGHT)
                    _draw_object(ImageDraw.Draw(picture), noun, x, y, solid=lag == 0)
                output.mux(video.encode(av.VideoFrame.from_ndarray(np.asarray(picture))))
            samples = _sound(verb, length / FPS, rng)[None]
            sound = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
            sound.sample_rate = SAMPLE_RATE
            output.mux(audio.encode(sound))
        output.mux(video.encode())
        output.mux(audio.encode())


def _position(verb: str, phase: float) -> NDArray[np.float64]:
    paths = {
        "lift": (0.5, 0.8 - 0.6 * phase),
        "drop": (0.5, 0.2 + 0.6 * phase),
        "slide": (0.15 + 0.7 * phase, 0.7),
        "shake": (0.5 + 0.1 * np.sin(8 * np.pi * phase), 0.45),
    }
    return np.array(paths[verb])


def _draw_object(draw: ImageDraw.ImageDraw, noun: str, x: float, y: float, *, solid: bool) -> None:
    radius = 26
    colour = {"ball": "crimson", "box": "royalblue", "cone": "darkorange", "ring": "seagreen"}[noun]
    fill = colour if solid else None
    match noun:
        case "ball":
            draw.circle((x, y), radius, fill, colour)
        case "box":
            draw.regular_polygon((x, y, radius * 1.2), 4, fill=fill, outline=colour)
        case "cone":
            draw.regular_polygon((x, y, radius * 1.3), 3, fill=fill, outline=colour)
        case "ring":
            draw.circle((x, y), radius, outline=colour, width=10 if solid else 1)


def _sound(verb: str, seconds: float, rng: np.random.Generator) -> NDArray[np.float32]:
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    noise = rng.normal(size=len(time))
    sounds = {
        "lift": np.sin(2 * np.pi * (700 + 300 * time) * time),
        "drop": np.sin(2 * np.pi * (300 - 50 * time) * time),
        "slide": 0.3 * noise,
        "shake": noise * (np.sin(2 * np.pi * 8 * time) > 0.6),
    }
    return np.asarray(0.2 * sounds[verb] + 0.005 * rng.normal(size=len(time)), dtype=np.float32)
