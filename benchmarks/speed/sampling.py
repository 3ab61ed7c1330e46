"""Taking ten clips from each segment, scaled for an encoder."""

import sys
from functools import partial
from importlib import import_module

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from benchmarks.speed.harness import Bench
from benchmarks.speed.videos import FPS, camera_video, frame_indices, frame_numbers, timings
from egocast.media.clips import FrameRequest
from egocast.media.probe import probe
from egocast.media.sampling import sample
from egocast.perception.clips import frame_times

CLIPS, CLIP_SECONDS, SIDE = 10, 1.0, 224
FRAMES_PER_CALL = 256
SEEKING = "PyAV, a seek per clip"


def rows(bench: Bench):
    segments = timings(bench)
    batched = {
        name: rival
        for name, rival in (("decord", with_decord), ("torchcodec", with_torchcodec))
        if _loads(name)
    }
    everyone = {SEEKING: with_seeks} | batched
    count = bench.size(20, quick=2)
    first, sparse = segments[:count], segments[::10][:count]
    for work, spans, frames, height, b_frames, rivals in (
        ("10 clips a segment, 480p", first, 16, 480, 2, everyone),
        ("10 clips a segment, 1080p", first, 16, 1080, 2, everyone),
        ("10 clips a segment, 480p without B-frames", first, 16, 480, 0, batched),
        ("10 frames a segment, 1080p", first, 1, 1080, 2, batched),
        ("every tenth segment of 9 minutes, 480p", sparse, 16, 480, 2, batched),
    ):
        if not rivals:
            continue
        path = camera_video(bench, height, max(stop for _, stop in spans), b_frames)
        given = path, frame_times(spans, CLIPS, CLIP_SECONDS, frames), bench.threads
        yield from bench.race(
            f"Sampling {work}",
            partial(with_egocast, *given),
            {name: partial(rival, *given) for name, rival in rivals.items()},
            agree=agree,
            required={SEEKING: 4} | dict.fromkeys(batched, 1.1),
            aim=dict.fromkeys(batched, 2),
            rounds=1,
        )


def with_egocast(path, seconds, threads, watch):
    clips = sample(path, probe(path), FrameRequest(seconds, SIDE, SIDE), None, threads)
    taken = {each.clip: digest(each.pixels) for each in clips}
    return np.concatenate([taken[clip] for clip in range(len(seconds))])


def with_seeks(path, seconds, threads, watch):
    taken, reformatter = [], VideoReformatter()
    with av.open(path) as container:
        track = container.streams.video[0]
        track.thread_type, track.thread_count = "AUTO", threads
        for clip in frame_indices(seconds).tolist():
            container.seek(round(clip[0] / FPS / track.time_base), stream=track)
            frames = {}
            for frame in container.decode(track):
                if (index := round(frame.time * FPS)) in clip:
                    frames[index] = reformatter.reformat(
                        frame, SIDE, SIDE, "rgb24", interpolation="AREA", threads=1
                    ).to_ndarray()
                if index >= clip[-1]:
                    break
            taken.append(digest(np.stack([frames[index] for index in clip])))
    return np.concatenate(taken)


def with_decord(path, seconds, threads, watch):
    from decord import VideoReader

    reader = VideoReader(str(path), width=SIDE, height=SIDE, num_threads=threads)
    return in_batches(seconds, lambda indices: reader.get_batch(indices).asnumpy())


def with_torchcodec(path, seconds, threads, watch):
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    decoder = VideoDecoder(
        path,
        dimension_order="NHWC",
        num_ffmpeg_threads=threads,
        seek_mode="approximate",  # Which spares it a scan of the file.
        transforms=[Resize((SIDE, SIDE))],
    )
    return in_batches(seconds, lambda indices: decoder.get_frames_at(indices).data.numpy())


def in_batches(seconds, read):
    """Ask for each frame once and in order, which is the quickest way to use either library."""
    indices, places = np.unique(frame_indices(seconds).ravel(), return_inverse=True)
    calls = np.split(indices, range(FRAMES_PER_CALL, len(indices), FRAMES_PER_CALL))
    return np.concatenate([digest(read(each.tolist())) for each in calls])[places]


def digest(frames):
    """Return each frame's number, and then a sample of its pixels."""
    return np.column_stack(
        [frame_numbers(frames), frames[:, 16::32, 16::32].reshape(len(frames), -1)]
    )


def agree(ours, theirs):
    assert np.array_equal(ours[:, 0], theirs[:, 0]), "the frames differ"
    distance = np.abs(ours - theirs)[:, 1:].mean()
    assert distance < 4, f"pixels are {distance:.1f} levels apart"
    return f"same frames, {distance:.1f} levels apart" if distance else "same pixels"


def _loads(library):
    sys.path.append(f"{sys.prefix}/rivals")  # Where `make bench` puts them.
    try:
        import_module(library)
    except (ImportError, OSError, RuntimeError) as error:
        print(f"{library} is left out: {str(error).splitlines()[0]}", file=sys.stderr)
        return False
    return True
