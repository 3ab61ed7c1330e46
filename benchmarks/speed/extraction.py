"""From a video and its segments to stored features, with the default image backbone."""

from functools import partial

import av
import numpy as np
import torch
import transformers
from safetensors.torch import save_file

from benchmarks.speed.harness import Bench
from benchmarks.speed.inputs import DEVICE, PRECISION
from benchmarks.speed.videos import camera_video, frame_indices, timings
from egocast.core.progress import ignore
from egocast.media.footage import Footage
from egocast.media.probe import probe
from egocast.perception.clips import frame_times
from egocast.perception.extraction import Extractor
from egocast.perception.settings import FeatureSettings
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin

SETTINGS, FRAMES_PER_BATCH = FeatureSettings(clips=10), 32


def rows(bench: Bench):
    spans = timings(bench)[: bench.size(20, quick=2)]
    model = pin("features.video_model", SETTINGS.video_model, Store.from_environment())
    extractor = Extractor(SETTINGS, {"video": model}, PRECISION)
    # The rival is given egocast's frame size. Its own, 224 × 224, would nearly double its work.
    size = {"height": extractor.video.height, "width": extractor.video.width}
    processor = transformers.AutoImageProcessor.from_pretrained(
        model.fetch(), size=size, do_center_crop=False
    )
    network = transformers.AutoModel.from_pretrained(model.fetch()).to(DEVICE).eval()

    def ours(path, watch):
        track = extractor.extract(Footage(path, probe(path), spans), ["video"], ignore)["video"]
        track.save(bench.folder)
        return track.clips.flatten(0, 1)

    @torch.inference_mode()
    def encode(pictures):
        tokens = network(**processor(pictures, return_tensors="pt").to(DEVICE)).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1).cpu()

    def loop(path, watch):
        indices = frame_indices(frame_times(spans, SETTINGS.clips, SETTINGS.clip_seconds, 1))
        wanted, places = np.unique(indices.ravel(), return_inverse=True)
        batch, encoded = [], []
        with av.open(path) as container:
            track = container.streams.video[0]
            track.thread_type, track.thread_count = "AUTO", bench.threads
            for index, frame in enumerate(container.decode(track)):
                if index in wanted:
                    batch.append(frame.to_ndarray(format="rgb24"))
                if len(batch) == FRAMES_PER_BATCH or index == wanted[-1]:
                    encoded.append(encode(batch))
                    batch = []
                if index == wanted[-1]:
                    break
        features = torch.cat(encoded)[places]
        save_file({"clips": features}, bench.folder / "rival.safetensors")
        return features

    for height in (480, 1080):
        path = camera_video(bench, height, max(stop for _, stop in spans))
        yield from bench.race(
            f"Video to stored features, {height}p",
            partial(ours, path),
            {"decode, processor, model loop": partial(loop, path)},
            agree=agree,
            required=2,
            aim=4,
            rounds=1,
        )


def agree(ours, theirs):
    similarity = torch.cosine_similarity(ours, theirs).min()
    assert similarity > 0.98, f"a cosine of {similarity:.3f}"
    return f"cosine at least {similarity:.3f}"
