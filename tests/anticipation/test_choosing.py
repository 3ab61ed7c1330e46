import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from egocast.anticipation.baselines import Repeat
from egocast.anticipation.choosing import Forecaster, _prefix_distances, choose_futures
from egocast.anticipation.forecaster import Past
from egocast.core.actions import Action
from egocast.evaluation.metrics import edit_distances


def futures(*words):
    return np.array([[(ord(letter), 7) for letter in word] for word in words])


def words(chosen):
    return ["".join(map(chr, future[:, 0])) for future in chosen]


def test_each_way_things_may_go_gets_a_future_and_the_likeliest_comes_first():
    samples = futures(*["wxyz"] * 3, "wxyy", *["abcd"] * 9, "abcc", "abdd", *["mmmm"] * 2)
    assert words(choose_futures(samples, 3)) == ["abcd", "wxyz", "mmmm"]


def test_a_future_that_was_never_sampled_is_found_if_it_is_closer():
    assert words(choose_futures(futures("Xbcd", "aXcd", "abXd", "abcX"), 1)) == ["abcd"]


def test_fewer_distinct_samples_than_futures_are_repeated_last():
    chosen = words(choose_futures(futures("ab", "cd", "ab", "ab"), 4))
    assert (chosen[:2], set(chosen)) == (["ab", "cd"], {"ab", "cd"})
    assert words(choose_futures(futures("a"), 2)) == ["a", "a"]


def test_chosen_futures_are_closer_to_new_samples_than_sampled_ones_are():
    odds = 0.6 ** np.arange(12) / (0.6 ** np.arange(12)).sum()
    seen, new = np.random.default_rng(0).choice(12, (2, 200, 10, 2), p=odds)

    def distance(given):
        return edit_distances([given] * len(new), new)["action_ed"]

    assert distance(choose_futures(seen, 5)) < distance(seen[:5]) - 0.05


@given(st.integers(0, 10_000), st.sampled_from([1, 2, 7, 8, 70]))
def test_the_table_holds_the_distance_between_any_two_beginnings(seed, length):
    rng = np.random.default_rng(seed)
    ours, theirs = rng.integers(3, size=(2, 2, length))
    first, second = rng.integers(length + 1, size=2)
    assert _prefix_distances(ours, theirs)[first, second, 1, 0] == Levenshtein.distance(
        ours[1, :first].tolist(), theirs[0, :second].tolist()
    )


def test_an_ensemble_chooses_among_the_samples_of_all_its_members():
    a, b = Action(0, 0), Action(1, 1)
    pooled = Forecaster([(Repeat(2, observed=1), 3), (Repeat(2, observed=2), 5)], 2, chooses=True)
    assert pooled([Past((a, b))])[0].actions == ((a, b), (b, b))
