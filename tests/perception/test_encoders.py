import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from egocast.core.errors import EgocastError
from egocast.core.progress import ignore
from egocast.media.footage import Footage
from egocast.media.probe import probe
from egocast.perception.audio import AudioEncoder
from egocast.perception.clips import clip_spans, frame_times
from egocast.perception.extraction import Extractor
from egocast.perception.settings import FeatureSettings
from egocast.perception.video import VideoEncoder
from egocast.storage.pretrained import pin
from tests.makers import counting_frames, tone, write_video

TINY = {
    "hidden_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
PICTURES = {"image_size": 32, "patch_size": 16}
VISUAL = {
    "vit": (transformers.ViTConfig(**TINY, **PICTURES), 1),
    "resnet": (transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]), 1),
    "clip": (transformers.CLIPConfig(text_config=TINY, vision_config=TINY | PICTURES), 1),
    "videomae": (transformers.VideoMAEConfig(**TINY, **PICTURES, num_frames=4), 4),
    "timesformer": (transformers.TimesformerConfig(**TINY, **PICTURES, num_frames=4), 4),
    "vivit": (transformers.VivitConfig(**TINY, image_size=32, num_frames=4), 4),
    "vjepa2": (
        transformers.VJEPA2Config(
            hidden_size=24,
            num_hidden_layers=1,
            num_attention_heads=2,
            crop_size=32,
            frames_per_clip=4,
            pred_num_hidden_layers=1,
        ),
        4,
    ),
}
AUDIBLE = {
    "ast": (
        transformers.ASTConfig(**TINY, max_length=128),
        lambda: transformers.ASTFeatureExtractor(max_length=128),
    ),
    "wav2vec2": (
        transformers.Wav2Vec2Config(**TINY, conv_dim=[8] * 7, num_conv_pos_embedding_groups=2),
        lambda: transformers.Wav2Vec2FeatureExtractor(),
    ),
}


@pytest.fixture
def footage(tmp_path):
    """Three seconds, whose sound stops half-way."""
    path = write_video(tmp_path / "v.mp4", counting_frames(30), sound=tone(440, 1.5))
    return Footage(path, probe(path), ((0, 0.4), (0.5, 2), (2, 3)))


def save_random_model(config, folder):
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


@pytest.mark.parametrize(("config", "frames"), VISUAL.values(), ids=VISUAL)
def test_image_and_video_backbones_are_chosen_by_name(tmp_path, store, footage, config, frames):
    save_random_model(config, tmp_path / "model")
    statistics = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (tmp_path / "model" / "preprocessor_config.json").write_text(json.dumps(statistics))
    model = pin("model", str(tmp_path / "model"), store)
    extractor = Extractor(FeatureSettings(clips=2), {"video": model}, "fp32")
    track = extractor.extract(footage, ["video"], ignore)["video"]
    assert extractor.video.frames == frames
    assert track.clips.shape[:2] == (3, 2)
    assert not torch.allclose(track.clips[0], track.clips[2])


@pytest.mark.parametrize(("config", "make_extractor"), AUDIBLE.values(), ids=AUDIBLE)
def test_audio_backbones_are_chosen_by_name_and_silence_is_masked(
    tmp_path, store, footage, config, make_extractor
):
    save_random_model(config, tmp_path / "model")
    make_extractor().save_pretrained(tmp_path / "model")
    model = pin("model", str(tmp_path / "model"), store)
    track = Extractor(FeatureSettings(clips=2), {"audio": model}, "fp32").extract(
        footage, ["audio"], ignore
    )["audio"]
    assert track.clips.shape == (3, 2, 24)
    assert track.present.tolist() == [True, True, False]


def test_dino_features_equal_those_of_its_own_processor(store):
    model = pin("model", "facebook/dinov2-small", store)
    pixels = np.random.default_rng(0).integers(255, size=(126, 224, 3), dtype=np.uint8)
    processor = transformers.AutoImageProcessor.from_pretrained(model.fetch())
    inputs = processor(pixels, do_resize=False, do_center_crop=False, return_tensors="pt")
    tokens = transformers.AutoModel.from_pretrained(model.fetch())(**inputs).last_hidden_state[0]
    features = VideoEncoder(model, None, "fp32")(pixels[None, None])[0]
    torch.testing.assert_close(
        features, torch.cat([tokens[0], tokens[1:].mean(0)]), atol=1e-3, rtol=1e-3
    )


def test_whisper_hears_each_clip_alone(store):
    encoder = AudioEncoder(pin("model", "openai/whisper-tiny", store), 1.0, "fp32")
    low, high = tone(300, 1).astype("f4"), tone(2000, 1).astype("f4")
    together = encoder(np.stack([low, high]))
    torch.testing.assert_close(together[0], encoder(low[None])[0], atol=1e-4, rtol=1e-4)
    assert (together[0] - together[1]).abs().max() > 0.1


def test_a_model_of_the_wrong_kind_is_named(store):
    with pytest.raises(
        EgocastError, match="Cannot use openai/whisper-tiny as an image or video backbone"
    ):
        VideoEncoder(pin("model", "openai/whisper-tiny", store), None, "fp32")


@given(st.floats(0, 1000), st.floats(0.01, 100), st.integers(1, 10), st.sampled_from([1, 16]))
def test_no_clip_reaches_outside_its_segment(start, length, clips, frames):
    segment = [(start, start + length)]
    for times in (clip_spans(segment, clips, 1.0), frame_times(segment, clips, 1.0, frames)):
        assert start - 1e-9 <= times.min() <= times.max() <= start + length + 1e-9
