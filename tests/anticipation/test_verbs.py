import numpy as np

from egocast.anticipation.verbs import Beginning, Lesson, forecast_verbs
from egocast.core.actions import Action, Taxonomy

TAXONOMY = Taxonomy(tuple(map(str, range(30))), ("cup",))


def doing(*verbs):
    return [Action(verb, 0) for verb in verbs]


def test_a_verb_of_the_past_is_expected_again_though_training_never_had_it():
    verbs = np.random.default_rng(0).integers(28, size=(60, 3)).tolist()
    lessons = [Lesson(Beginning(doing(*own), 9), doing(*own), at) for at, own in enumerate(verbs)]
    asked = [Beginning(doing(0, 1, 28), 9), Beginning(doing(0, 1, 29), 9)]
    first, second = forecast_verbs(lessons, asked, TAXONOMY, seed=0)
    assert set(np.argsort(-first)[:2]) == {0, 1}
    assert first[28] > second[28]
    assert first[29] < second[29]


def test_one_training_video_gives_its_own_verbs():
    lesson = Lesson(Beginning(doing(0, 1, 2), 9), doing(3, 4), video=0)
    (probabilities,) = forecast_verbs([lesson], [lesson.beginning], TAXONOMY, seed=0)
    assert np.flatnonzero(probabilities).tolist() == [3, 4]
