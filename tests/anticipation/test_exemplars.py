import numpy as np
import torch

from egocast.anticipation.baselines import Repeat, Retrieve, bags_of_labels
from egocast.anticipation.choosing import Forecaster
from egocast.anticipation.exemplars import Exemplar, ExemplarPool, TrainingWindows
from egocast.anticipation.forecaster import Past
from egocast.core.actions import Action, Taxonomy

A, B, C, D = (Action(verb, 0) for verb in range(4))
# Two windows of the first video and one each of two others, at these angles to the query.
WINDOWS = TrainingWindows.cut([[A, A, B], [C, C], [B], [D, D]], [], observed=1, length=1)
ANGLES = torch.tensor([0.0, 10, 30, -40]).deg2rad()
POOL = ExemplarPool(WINDOWS, torch.stack([ANGLES.cos(), ANGLES.sin()], 1))
QUERY = torch.tensor([[1.0, 0.001]])


def chosen(excluded_video=None, **options):
    return POOL.choose(QUERY, [excluded_video], **options)[0]


def test_no_window_spans_two_videos_and_captions_stay_with_their_segments(tmp_path):
    windows = TrainingWindows.cut(
        [[A, B], [B], [C, D, A]], [["a", "b"], ["b"], ["c", "d", "a"]], observed=2, length=1
    )
    ExemplarPool(windows, torch.ones(1, 2)).save(tmp_path)
    loaded = ExemplarPool.load(tmp_path).windows
    assert (len(loaded), loaded[0]) == (
        1,
        Exemplar(Past((C, D), ("c", "d"), training_video=2), (A,)),
    )


def test_relevance_trades_similarity_for_variety():
    assert chosen(prompts=1, count=2, relevance=1) == [[0, 1]]
    assert chosen(prompts=1, count=2, relevance=0.3) == [[0, 3]]


def test_prompts_share_no_exemplar_until_the_pool_runs_out():
    assert chosen(prompts=3, count=2, relevance=1) == [[0, 1], [2, 3], [0, 1]]
    drawn = POOL.draw(np.random.default_rng(0), None, prompts=2, count=2)
    assert sorted(drawn[0] + drawn[1]) == [0, 1, 2, 3]


def test_a_video_never_draws_on_itself():
    assert chosen(prompts=1, count=3, relevance=1, excluded_video=0) == [[2, 3]]
    assert sorted(POOL.draw(np.random.default_rng(0), 0, prompts=1, count=3)[0]) == [2, 3]


def test_the_baselines():
    def futures(sampler):
        return Forecaster([(sampler, 2)], 2, chooses=False)([Past((A, B))])[0].actions

    assert futures(Repeat(length=3, observed=1)) == ((B, B, B),) * 2
    assert futures(Repeat(length=3, observed=2)) == ((A, B, A),) * 2

    def embed(pasts):
        return bags_of_labels(Taxonomy(tuple("abcd"), ("cup",)), pasts)

    windows = TrainingWindows.cut(
        [[C, D, A, A, A], [A, C, B, B, B], [A, B, C, C, C]], [], observed=2, length=3
    )
    retrieve = Retrieve(ExemplarPool(windows, embed(windows.pasts())), embed)
    assert futures(retrieve) == ((C, C, C), (B, B, B))
