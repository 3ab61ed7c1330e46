from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from egocast.core.errors import EgocastError
from egocast.core.progress import ignore
from egocast.media.footage import Footage
from egocast.media.probe import probe
from egocast.perception.captioner import Captioner
from egocast.perception.settings import CaptionSettings
from egocast.storage.pretrained import pin
from tests.makers import write_video

TINY = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
PICTURES = {"image_size": 32, "patch_size": 8}
TEMPLATE = (
    "{% for turn in messages %}{% for part in turn.content %}"
    "{{ '<start_of_image>' if part.type == 'image' else part.text }}{% endfor %}{% endfor %}"
)


@pytest.fixture
def footage(tmp_path):
    """A red segment and a blue one, but for their first and last frames."""
    red, blue, grey = (
        np.full((32, 48, 3), colour, np.uint8) for colour in ((220, 0, 0), (0, 0, 220), 128)
    )
    path = write_video(tmp_path / "v.mp4", [grey, *[red] * 8, grey, grey, *[blue] * 8, grey])
    return Footage(path, probe(path), ((0, 1), (1, 2)))


def test_a_real_model_describes_each_segments_middle_frame(store, footage):
    settings = CaptionSettings(question="detection")
    captioner = Captioner(pin("model", settings.model, store), settings, "fp32")
    # The third segment is all grey, as the first one's ends are.
    red, blue, grey = captioner(replace(footage, spans=(*footage.spans, (0, 0.1))), ignore)
    assert ["red" in caption.split() for caption in (red, blue, grey)] == [True, False, False]


def gemma3(tokenizer):
    marks = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<soft>",
    }
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        tokenizer.name_or_path, extra_special_tokens=marks, pad_token=tokenizer.eos_token
    )
    pictures = transformers.Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    processor = transformers.Gemma3Processor(pictures, tokenizer, TEMPLATE, image_seq_length=4)
    text = TINY | {"vocab_size": len(tokenizer), "num_key_value_heads": 2, "head_dim": 16}
    return processor, transformers.Gemma3Config(
        vision_config=TINY | PICTURES,
        text_config=text,
        mm_tokens_per_image=4,
        image_token_index=tokenizer.image_token_id,
        tie_word_embeddings=False,
    )


def blip2(tokenizer):
    pictures = transformers.BlipImageProcessorPil(size={"height": 32, "width": 32})
    processor = transformers.Blip2Processor(pictures, tokenizer, num_query_tokens=2)
    text = TINY | {
        "model_type": "opt",
        "vocab_size": len(tokenizer),
        "ffn_dim": 32,
        "word_embed_proj_dim": 32,
    }
    return processor, transformers.Blip2Config(
        vision_config=TINY | PICTURES,
        qformer_config=TINY,
        text_config=text,
        num_query_tokens=2,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )


def random_model(make, folder, store):
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        pin("model", "HuggingFaceTB/SmolLM2-135M", store).fetch()
    )
    tokenizer.pad_token = tokenizer.eos_token
    processor, config = make(tokenizer)
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return pin("model", str(folder), store)


@pytest.mark.parametrize(("make", "frames"), [(gemma3, 3), (blip2, 1)])
def test_other_architectures_answer_without_repeating_their_prompt(
    tmp_path, store, footage, make, frames
):
    model = random_model(make, tmp_path / "model", store)
    asked, prefixed = (
        Captioner(model, CaptionSettings(question=question, frames=frames, max_tokens=3), "fp32")(
            footage, ignore
        )
        for question in ("intention", "prefix")
    )
    assert len(asked) == len(prefixed) == 2
    assert all(caption and "person" not in caption for caption in asked + prefixed)


def test_a_model_for_single_pictures_refuses_several(tmp_path, store):
    with pytest.raises(EgocastError, match=r"captions\.frames=1"):
        Captioner(random_model(blip2, tmp_path, store), CaptionSettings(frames=2), "fp32")
