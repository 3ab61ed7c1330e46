"""Small videos, datasets and feature files for the tests."""

import csv
import json
from fractions import Fraction

import av
import h5py
import numpy as np

RATE = 16_000
GREY_PER_FRAME = 6


def write_video(
    path,
    frames,
    *,
    times=None,
    fps=10,
    sound=None,
    sound_start=0,
    rotation=0,
    lossless=False,
    options=None,
):
    """Write RGB frames, at `times` in seconds if given, with mono `sound` at 16 kHz."""
    path.parent.mkdir(parents=True, exist_ok=True)
    times = np.arange(len(frames)) / fps if times is None else times
    with av.open(str(path), "w", options=options) as output:
        video = output.add_stream(
            "libx264", fps, {"crf": "0" if lossless else "10", "preset": "veryfast"}
        )
        video.height, video.width, _ = frames[0].shape
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            video.set_display_rotation(rotation)
        audio = (
            None
            if sound is None
            else output.add_stream("pcm_s16le" if lossless else "aac", RATE, layout="mono")
        )
        for pixels, seconds in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels)
            frame.pts, frame.time_base = round(1000 * seconds), Fraction(1, 1000)
            output.mux(video.encode(frame))
        output.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(sound[None].astype("f4"), "fltp", "mono")
            frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
            frame.pts = round(sound_start * RATE)
            output.mux(audio.encode(frame))
            output.mux(audio.encode())
    return path


def counting_frames(count):
    """Frames whose grey level tells their number."""
    return [
        np.full((32, 48, 3), GREY_PER_FRAME * number % 256, np.uint8) for number in range(count)
    ]


def frame_number(pixels):
    return round(pixels.mean() / GREY_PER_FRAME)


def tone(hertz, seconds):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


PITCHES = {"lift": 1500, "turn on, slowly": 300}
COLOURS = {"cup": (220, 30, 30), "NA": (30, 200, 30), "007": (30, 30, 220)}
ROUTINE = [("lift", "cup"), ("turn on, slowly", "cup"), ("lift", "NA"), ("turn on, slowly", "007")]


def write_routine(path, script):
    """A second for each action, in which the colour is the noun and the pitch is the verb."""
    frames = [
        np.full((32, 48, 3), COLOURS[noun], np.uint8) for _, noun in script for _ in range(10)
    ]
    write_video(path, frames, sound=np.concatenate([tone(PITCHES[verb], 1) for verb, _ in script]))


def write_dataset(folder, splits=("train", "train", "val"), length=8):
    rows = [("video", "start", "stop", "verb", "noun", "split")]
    for number, split in enumerate(splits):
        script = [ROUTINE[(number + step) % len(ROUTINE)] for step in range(length)]
        write_routine(folder / "videos" / f"v{number}.mp4", script)
        rows += [(f"v{number}", at, at + 1, *label, split) for at, label in enumerate(script)]
    write_csv(folder / "segments.csv", rows)
    return folder


def write_epic100(folder, *, width=16, clips=3, length=12):
    """Annotations in EPIC-KITCHENS-100's format, with features that give the labels away."""
    rng = np.random.default_rng(0)
    for part, count in (("verb", 97), ("noun", 300)):
        names = [("id", "key"), *((number, f"{part}{number}") for number in range(count))]
        write_csv(folder / f"EPIC_100_{part}_classes.csv", names)
        write_csv(folder / f"EPIC_100_tail_{part}s.csv", [(part,), (2,)])
    write_csv(
        folder / "EPIC_100_unseen_participant_ids_validation.csv", [("participant_id",), ("P09",)]
    )
    header = [
        "narration_id",
        "video_id",
        "start_timestamp",
        "stop_timestamp",
        "stop_frame",
        "verb_class",
        "noun_class",
    ]
    splits = [
        ("train", "train", ["P01_01", "P01_02", "P02_01"]),
        ("val", "validation", ["P01_11", "P09_01"]),
        ("test", "test_timestamps", ["P01_101"]),
    ]
    (folder / "features").mkdir()
    for split, table, videos in splits:
        rows = [header]
        with h5py.File(folder / "features" / f"{split}.hdf5", "w") as file:
            for video, at in ((video, at) for video in videos for at in range(length)):
                verb, noun = rng.integers(3), rng.integers(4)
                times = (f"00:00:{at:02}.00", f"00:00:{at + 1:02}.00", 50 * (at + 1))
                rows.append([f"{video}_{at}", video, *times, verb, noun])
                for group, label in (("visual", noun), ("audio", verb)):
                    features = np.eye(width)[label] + 0.1 * rng.normal(size=(clips, width))
                    file[f"{group}_features/{video}_{at}"] = features.astype("f4")
        write_csv(
            folder / f"EPIC_100_{table}.csv", [row[:5] if split == "test" else row for row in rows]
        )
    return folder


def write_ego4d(folder, length=30):
    """Annotations in Ego4D's format: a clip per split, whose actions overlap, listed backwards."""
    taxonomy = {
        "verbs": ["take_(pick,_grab)", "put_(place)"],
        "nouns": ["bat_(sports)", "bat_(tool)", "pot"],
    }
    (folder / "fho_lta_taxonomy.json").write_text(json.dumps(taxonomy))
    for split in ("train", "val", "test"):
        clips = [
            {
                "clip_uid": f"{split}-clip",
                "video_uid": f"{split}-video",
                "clip_parent_start_sec": 2,
                "action_idx": at,
            }
            | {"action_clip_start_sec": at / 10, "action_clip_end_sec": (at + 2) / 10}
            | ({} if split == "test" else {"verb_label": at % 2, "noun_label": at % 3})
            for at in reversed(range(length))
        ]
        name = "test_unannotated" if split == "test" else split
        (folder / f"fho_lta_{name}.json").write_text(json.dumps({"clips": clips}))
    return folder
