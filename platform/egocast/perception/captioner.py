"""Describing segments in words, with a vision-language model (PALM, section 3.2)."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from egocast.core.compute import DTYPES, current_device
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.media.clips import FrameRequest, Frames
from egocast.media.footage import Footage
from egocast.media.sampling import sample
from egocast.perception.backbones import loading
from egocast.perception.clips import frame_times
from egocast.perception.settings import CaptionSettings
from egocast.storage.pretrained import Pretrained

# Each question, and the start of its answer, which keeps a small chat model to the point.
QUESTIONS = {
    "prefix": ("What does it show?", "A person is"),
    "location": ("Where is the person?", "The person is in"),
    "detection": ("Which objects can be seen?", "The picture shows"),
    "action": ("What is the person doing?", "The person is"),
    "prediction": ("What will the person do next?", "Next, the person will"),
    "interaction": ("Which objects is the person handling?", "The person is handling"),
    "intention": ("What is the person trying to do with their hands?", "The person is trying to"),
}
LONGEST_SIDE = 512
FRAMES_PER_BATCH = 8


@dataclass(frozen=True)
class Captions:
    texts: tuple[str, ...]

    def save(self, folder: Path) -> None:
        (folder / "captions.json").write_text(json.dumps(self.texts))

    @classmethod
    def load(cls, folder: Path) -> "Captions":
        return cls(tuple(json.loads((folder / "captions.json").read_text())))


class Captioner:
    def __init__(self, model: Pretrained, settings: CaptionSettings, precision: Precision) -> None:
        import transformers

        self.settings, self.device, self.dtype = settings, current_device(), DTYPES[precision]
        with loading(model, "a vision-language model") as folder:
            self.processor: Any = transformers.AutoProcessor.from_pretrained(folder)
            self.network: Any = transformers.AutoModelForImageTextToText.from_pretrained(
                folder, dtype=self.dtype
            )
            self.network.to(self.device).eval()
            self.is_chat = bool(self.processor.chat_template)
            if settings.frames > 1 and not self.is_chat:
                raise ValueError("it takes one picture at a time, so set captions.frames=1")
        # Tiles of a frame would cost many times as much, for detail that a caption has no use for.
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False

    def __call__(self, footage: Footage, report: Report) -> list[str]:
        """Return the model's own words about each segment, without the opening that it is given."""
        count = self.settings.frames
        times = frame_times(footage.spans, count, 0, 1).reshape(-1, count)
        request = FrameRequest(times, LONGEST_SIDE, LONGEST_SIDE, keep_shape=True)
        clips = (
            clip
            for clip in sample(footage.path, footage.info, request, None)
            if isinstance(clip, Frames)
        )
        captions: dict[int, str] = {}
        while batch := list(itertools.islice(clips, max(1, FRAMES_PER_BATCH // count))):
            pictures = [[Image.fromarray(frame) for frame in clip.pixels] for clip in batch]
            captions |= zip((clip.clip for clip in batch), self._describe(pictures), strict=True)
            report(Update(advance=len(batch)))
        return [captions[segment] for segment in range(len(footage.spans))]

    @torch.inference_mode()
    def _describe(self, pictures: list[list[Image.Image]]) -> list[str]:
        images = pictures if self.is_chat else [picture for (picture,) in pictures]
        inputs = self.processor(
            images=images,
            text=[self._prompt()] * len(pictures),
            add_special_tokens=not self.is_chat,  # A chat template has them already.
            return_tensors="pt",
        )
        tokens = self.network.generate(
            **inputs.to(self.device, self.dtype),
            max_new_tokens=self.settings.max_tokens,
            do_sample=False,
        )
        # Some models hand their prompt back before the answer, and some do not.
        prompt = self.processor.decode(inputs["input_ids"][0], skip_special_tokens=True)
        answers = (
            text.removeprefix(prompt)
            for text in self.processor.batch_decode(tokens, skip_special_tokens=True)
        )
        return [" ".join(answer.split()).partition(". ")[0].rstrip(".") for answer in answers]

    def _prompt(self) -> str:
        question, opening = QUESTIONS[self.settings.question]
        if not self.is_chat:
            return (
                opening if self.settings.question == "prefix" else f"Question: {question} Answer:"
            )
        asked = [{"type": "image"}] * self.settings.frames + [
            {"type": "text", "text": f"This is a first-person view. {question}"}
        ]
        turns = [
            {"role": "user", "content": asked},
            {"role": "assistant", "content": [{"type": "text", "text": opening}]},
        ]
        return str(self.processor.apply_chat_template(turns, continue_final_message=True))
