import numpy as np
import pytest
import torch

from egocast.core.actions import Action, Taxonomy
from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import Subsets
from egocast.datasets.egotopo import read_egotopo
from egocast.evaluation.metrics import accuracies, edit_distances, verb_precisions, verb_shares
from egocast.evaluation.outputs import Place, write_recognitions
from egocast.evaluation.questions import future_verb_questions
from egocast.evaluation.submissions import Supervision, write_epic100_submission
from egocast.recognition.heads import Heads
from egocast.recognition.recognitions import Recognitions
from tests.makers import read_csv


def prefers_low_numbers(count, verbs=7, nouns=2):
    heads = Heads(verbs, nouns)
    logits = torch.cat([-torch.arange(verbs), -2.5 * torch.arange(nouns)])
    return Recognitions.from_scores(heads, heads.normalize(logits.expand(count, -1)))


def test_accuracies_worked_out_by_hand():
    # The five best actions are (0, 0), (1, 0), (2, 0), (0, 1) and (3, 0).
    truth = [Action(0, 0), Action(0, 1), Action(4, 0), Action(6, 0)]
    subsets = Subsets(tail_verbs=(6,), tail_nouns=(1,), unseen_videos=("b",))
    metrics = accuracies(prefers_low_numbers(4), truth, ["b", "a", "a", "b"], subsets)
    assert metrics == pytest.approx(
        {"verb_top1": 2 / 4, "noun_top1": 3 / 4, "action_top1": 1 / 4}
        | {"verb_top5": 3 / 4, "noun_top5": 1, "action_top5": 2 / 4}
        | {"verb_mean_class": 1 / 3, "noun_mean_class": 1 / 2, "action_mean_class": 1 / 4}
        | {"unseen/verb_top1": 1 / 2, "unseen/noun_top1": 1, "unseen/action_top1": 1 / 2}
        | {"tail/verb_top1": 0, "tail/noun_top1": 0, "tail/action_top1": 0}
    )


def test_the_closest_future_is_taken_apart_for_verbs_nouns_and_actions():
    truth = (Action(0, 5), Action(1, 6))
    right_verbs, right_nouns = (Action(0, 5), Action(1, 9)), (Action(8, 5), Action(8, 6))
    distances = edit_distances([[right_verbs, right_nouns]], [truth])
    assert [distances[f"{part}_ed"] for part in ("verb", "noun", "action")] == [0, 0, 0.5]


def test_a_swap_costs_two_edits_in_the_official_scorer_and_one_in_the_papers_words():
    first, second = Action(0, 0), Action(1, 1)
    distances = edit_distances([[(second, first)]], [(first, second)])
    assert (distances["action_ed"], distances["action_damerau"]) == (1, 0.5)


def test_a_verb_is_scored_by_how_often_it_is_sampled():
    cut, wash = Action(0, 0), Action(1, 0)
    shares = verb_shares([[(cut, cut), (cut, wash)], [(wash, wash), (wash, cut)]], num_verbs=3)
    assert shares.tolist() == [[0.75, 0.25, 0], [0.25, 0.75, 0]]
    # Cutting is ranked rightly and washing wrongly. The third verb never happens, and is left out.
    assert verb_precisions(shares, [(cut, wash), (cut,)], frequent_verbs=[0]) == {
        "map_all": 0.75,
        "map_freq": 1,
        "map_rare": 0.5,
    }


@pytest.mark.parametrize(("name", "cuts", "expected"), [("ek55", 172, 0.124), ("egtea", 60, 0.495)])
def test_a_constant_guess_has_its_known_precision_on_egotopo(shared_data, name, cuts, expected):
    folder = shared_data / "egotopo" / name
    dataset = read_egotopo(folder, folder, Problems())
    truths = [
        [recording.actions[index] for index in question.future]
        for recording in dataset.splits["val"]
        for question in future_verb_questions(recording)
    ]
    assert len(truths) == cuts
    constant = np.zeros((cuts, len(dataset.taxonomy.verbs)))
    assert round(verb_precisions(constant, truths, ())["map_all"], 3) == expected


def test_users_text_stays_text(tmp_path):
    taxonomy = Taxonomy(("=1+1", "b"), ("-", "d"))
    write_recognitions(tmp_path / "r.csv", [(Place("-aB3_x", 0, 1), Action(0, 0), 1)], taxonomy)
    (row,) = read_csv(tmp_path / "r.csv")
    assert (row["video"], row["verb"], row["noun"]) == ("-aB3_x", "'=1+1", "-")


@pytest.mark.parametrize(
    ("ids", "verbs", "message"),
    [
        (["a", "a"], 97, "a would repeat"),
        (["a", "b", "c"], 97, "each of 3 segments"),
        (["a", "b"], 96, "97 verb scores"),
    ],
)
def test_a_submission_is_checked_before_it_is_written(tmp_path, ids, verbs, message):
    with pytest.raises(EgocastError, match=message):
        write_epic100_submission(
            tmp_path / "s.zip", ids, prefers_low_numbers(2, verbs, 300), Supervision(2, 3, 3)
        )
    assert not (tmp_path / "s.zip").exists()
