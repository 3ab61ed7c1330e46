import pytest
import torch

from egocast.core.actions import Action
from egocast.core.errors import EgocastError, Problems
from egocast.core.windows import context_windows
from egocast.perception.features import Track
from egocast.planning.job_files import load_job
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.checkpoints import Checkpoint
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.paper_lms import MaskedLM
from egocast.recognition.settings import ActionLMSettings, MTCNSettings
from tests.recognition import reference

EPIC = Heads(97, 300)
EGTEA = Heads(3, 2, tuple(Action(verb, noun) for verb in range(3) for noun in range(2)))


def load_recogniser(path, heads, widths, **settings):
    checkpoint = Checkpoint(path)
    settings = checkpoint.mtcn_settings(MTCNSettings(checkpoint=path, **settings))
    return checkpoint.mtcn(MTCNSpec(settings=settings, heads=heads, feature_widths=widths))


def scores(model, clips):
    features = {
        name: Track(each, torch.ones(len(each), dtype=torch.bool)) for name, each in clips.items()
    }
    windows = context_windows([1], 5, size=9, position=4)
    return model.score(features, windows, "bf16").scores[0], windows[0]


def test_at_the_papers_sizes_the_parameter_counts_are_the_authors():
    job = load_job("mtcn-epic100", [], Problems())
    recogniser = MTCN(
        MTCNSpec(settings=job.mtcn, heads=EPIC, feature_widths={"video": 2304, "audio": 2304})
    )
    language_model = MaskedLM(ActionLMSpec(settings=job.action_lm, heads=EPIC, window=9, target=4))
    assert sum(weight.numel() for weight in recogniser.parameters()) == 5_724_045
    assert sum(weight.numel() for weight in language_model.parameters()) == 1_883_789


def test_an_epic_checkpoint_follows_the_papers_equations_with_all_clips_together(tmp_path):
    state = reference.recogniser_state(classes={"verb": 97, "noun": 300})
    model = load_recogniser(
        reference.save(state, tmp_path / "av.pyth"), EPIC, {"video": 16, "audio": 16}
    )
    model.clips = "together"
    video, audio = torch.randn(2, 6, 10, 16)
    ours, window = scores(model, {"video": video, "audio": audio})
    logits = reference.recogniser_logits(
        state, ["verb", "noun"], {"visual": video[window], "audio": audio[window]}
    )
    torch.testing.assert_close(
        ours, torch.cat([head.log_softmax(-1) for head in logits]), atol=1e-4, rtol=0
    )


def test_an_egtea_checkpoint_follows_them_with_its_clips_averaged(tmp_path):
    state = reference.recogniser_state(classes={"action": 6}, modalities=["visual"])
    model = load_recogniser(reference.save(state, tmp_path / "v.pyth"), EGTEA, {"video": 16})
    video = torch.randn(6, 3, 16)
    ours, window = scores(model, {"video": video})
    logits = [
        reference.recogniser_logits(state, ["action"], {"visual": clip})[0]
        for clip in video[window].split(1, 1)
    ]
    torch.testing.assert_close(ours, torch.stack(logits).mean(0).log_softmax(-1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("heads", "tables"), [(EPIC, ["verb_encoder", "noun_encoder"]), (EGTEA, ["encoder"])]
)
def test_a_language_model_checkpoint_gives_the_pseudo_log_likelihood(tmp_path, heads, tables):
    state = reference.language_state(classes=dict(zip(tables, heads.sizes, strict=True)))
    checkpoint = Checkpoint(reference.save(state, tmp_path / "lm.pyth"))
    settings = checkpoint.action_lm_settings(ActionLMSettings())
    model = checkpoint.action_lm(ActionLMSpec(settings=settings, heads=heads, window=5, target=2))
    sequences = torch.randint(2, (8, 5, len(tables)))
    sequences[1, :4] = sequences[0, :4]  # Alike once their last action is masked.
    expected = torch.zeros(len(sequences))
    for row, labels in enumerate(sequences):
        for place in range(5):
            masked = labels.clone()
            masked[place] = torch.tensor(heads.sizes)
            logits = reference.language_logits(state, tables, masked)[place].split(heads.sizes)
            expected[row] += sum(
                head.log_softmax(-1)[label]
                for head, label in zip(logits, labels[place], strict=True)
            )
    torch.testing.assert_close(model.log_likelihood(sequences), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("heads", "width", "settings", "message"),
    [
        (EPIC, 16, {"window": 5}, "is for a window of 9, but mtcn.window is 5"),
        (EPIC, 128, {}, "takes video features of width 16, but these have width 128"),
        (EPIC, 16, {"width": 512}, "has mtcn.width=32, but the job sets 512"),
        (
            Heads(125, 352),
            16,
            {},
            r"heads of \[97, 300\] classes, but the dataset needs \[125, 352\]",
        ),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_named(tmp_path, heads, width, settings, message):
    path = reference.save(
        reference.recogniser_state(classes={"verb": 97, "noun": 300}), tmp_path / "av.pyth"
    )
    with pytest.raises(EgocastError, match=message):
        load_recogniser(path, heads, {"video": width, "audio": width}, **settings)


def test_a_file_that_is_no_checkpoint_is_named(tmp_path):
    (tmp_path / "page.pyth").write_text("<html>a download that went wrong</html>")
    with pytest.raises(EgocastError, match=r"page\.pyth is not a torch\.save dictionary"):
        Checkpoint(tmp_path / "page.pyth")
