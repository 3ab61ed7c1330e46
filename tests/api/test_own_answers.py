"""What a user's own class answers is checked, since a wrong shape would be scored in silence."""

import numpy as np
import pytest

from egocast.anticipation.extensions import ForecastTask, OwnSampler, fit_forecaster
from egocast.anticipation.forecaster import Past
from egocast.core.actions import Action
from egocast.core.errors import EgocastError
from egocast.perception.extensions import OwnAudioEncoder, OwnVideoEncoder
from egocast.recognition.extensions import OwnRecognizer, RecognitionTask
from egocast.storage.extensions import Extension

CLASSES = {"verbs": ("cut", "wash"), "nouns": ("cup", "leek", "pan")}


@pytest.fixture
def own(tmp_path, store):
    def pin(method, answer, base="object"):
        (tmp_path / "own.py").write_text(
            f"import numpy as np, torch\nclass Own({base}):\n"
            "    def __init__(self, *task): super().__init__()\n"
            f"    def {method}(self, given, *more): return {answer}\n"
        )
        return Extension.pin("own:Own", [tmp_path], store)

    return pin


@pytest.fixture
def sampler(own, tmp_path):
    def make(answer):
        (folder := tmp_path / "fitted").mkdir()
        task = ForecastTask(**CLASSES, observed=2, length=4)
        fit_forecaster(own("sample", answer), task, [], 0, folder)
        return OwnSampler(folder, seed=0)

    return make


def test_a_module_is_given_tensors(own):
    encoder = OwnAudioEncoder(
        own("forward", "given.unfold(1, 4, 4).sum(2)", "torch.nn.Module"), 0.001
    )
    assert encoder(np.ones((1, 16), np.float32)).tolist() == [[4] * 4]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("None", "gave a NoneType"),
        ("given", r"gave \(2, 1, 4, 4, 3\) for clips of"),
        ("np.full((2, 3), np.nan)", "NaN"),
        ("1 / 0", r"failed as it encoded clips \(own\.py, line 4\): ZeroDivisionError"),
    ],
)
def test_an_encoder_s_wrong_answer_is_named(own, answer, message):
    with pytest.raises(EgocastError, match=message):
        OwnVideoEncoder(own("__call__", answer), (4, 4), None)


def test_a_recogniser_s_wrong_answer_is_named(own):
    task = RecognitionTask(**CLASSES, widths={"video": 4}, clips=1, window=1, target=0)
    with pytest.raises(EgocastError, match=r"gave \(2, 5\); .* \(2, 2\) and \(2, 3\)"):
        OwnRecognizer(task, own("forward", "torch.zeros(2, 5)", "torch.nn.Module"))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("[given]", r"gave \(1, 1, 2\) of int64; give 2 futures of 4"),
        ("[given * 4, given]", "unequal sizes"),
        ("[[('cut', 'cup')] * 4] * 2", "pairs of ids"),
        ("[[(1, 3)] * 4] * 2", r"gave the action \(1, 3\), but there are 2 verbs and 3 nouns"),
    ],
)
def test_a_forecaster_s_wrong_answer_is_named(sampler, answer, message):
    with pytest.raises(EgocastError, match=message):
        sampler(answer)([Past((Action(0, 0),))], 2)


def test_a_forecast_is_the_same_in_any_order_whatever_generator_it_uses(sampler):
    sample = sampler("torch.randint(2, (5, 4, 2)).numpy() ^ np.random.randint(2, size=(5, 4, 2))")
    pasts = [Past((Action(0, noun),)) for noun in range(3)]
    forwards, backwards = (
        [own.futures.tolist() for own in sample(each, 5)] for each in (pasts, pasts[::-1])
    )
    assert forwards == backwards[::-1]
    assert forwards[0] != forwards[1]
