import statistics

import pytest
from scipy.stats import ttest_ind

import egocast
from egocast.core.errors import Problems
from egocast.planning.job_files import shipped
from egocast.sweeps.planner import Planner
from egocast.sweeps.search import Search
from egocast.sweeps.space_files import load_space
from egocast.sweeps.trials import Trial, compare


def planner(source, *overrides):
    problems = Problems()
    checked = Planner(load_space(source, overrides, problems), plan_job=None)
    checked.check(problems)
    problems.raise_if_any()
    return checked


def search(own, earlier=()):
    return Search(own.space, own.whole_numbers, seed=0, earlier=earlier, accepts=own.accepts)


@pytest.mark.parametrize("name", shipped("tune_spaces"))
def test_every_shipped_sweep_has_trials_that_differ(name):
    own = planner(name)
    tried = [str(own.settings(each.variant, each.values)) for each in search(own).proposals]
    assert len(set(tried)) == len(tried) > 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("vary.mtcn.bet=[1,2]", "mtcn.bet is not a setting .*Did you mean 'mtcn.beta'"),
        ("vary.mtcn.window=[3,4]", "mtcn.window is '4'"),
        ("mtcn.windw=3", "Did you mean 'mtcn.window'"),
        ("mtcn.beta=0.5", "beta varies it"),
        ("sweep.seed=2", "no such key. Did you mean 'seeds'"),
        ("sweep.metric=forecast/action_ed", "use one such as recognition/action_top1"),
        ("sweep.against=mtcn.beta=0.4", "no trial has that name"),
        ("rungs.mtcn.epochs=9,3", "should be rising"),
        ("vary.dataset.half=first,second", "cannot vary"),
        ("vary.mtcn.beta=null", "something to try"),
    ],
)
def test_a_wrong_sweep_is_refused_before_it_starts(override, message):
    with pytest.raises(egocast.EgocastError, match=message):
        egocast.sweep("beta", [override])


def test_a_variant_is_checked_however_late_in_the_grid_it_comes(tmp_path, monkeypatch):
    monkeypatch.setattr("egocast.sweeps.planner.MOST_CHECKED", 2)
    (tmp_path / "s.yaml").write_text(
        "job: mtcn\nmetric: recognition/action_top1\nvary: {mtcn.beta: [0.5, 1]}\n"
        "variants: {short: {mtcn.window: 3}, even: {mtcn.window: 4}}\n"
    )
    with pytest.raises(egocast.EgocastError, match=r"mtcn\.window is '4'"):
        planner(tmp_path / "s.yaml")


def test_imported_features_are_chosen_on_half_of_the_validation_videos():
    assert planner("beta").splits == ({"dataset.evaluate_on": "holdout"}, {})
    assert planner("beta", "features.path=/f").splits == (
        {"dataset.half": "first"},
        {"dataset.half": "second"},
    )


@pytest.mark.parametrize("kind", ["random", "optuna"])
def test_a_search_started_again_proposes_what_it_had_and_then_goes_on(tmp_path, kind):
    (tmp_path / "s.yaml").write_text(
        f"job: mtcn\nmetric: recognition/action_top1\nsearch: {kind}\ntrials: 80\n"
        "vary:\n  mtcn:\n    beta: {low: 0, high: 1}\n    epochs: {low: 1, high: 9, log: true}\n"
    )
    own = planner(tmp_path / "s.yaml")
    first = search(own)
    before = [next(first.proposals).values for _ in range(3)]
    again, tried = search(own, first.choices), []
    for proposal in again.proposals:
        again.tell(proposal, -abs(proposal.values["mtcn.beta"] - 0.3))
        tried.append(proposal.values)
    assert (tried[:3], len(tried)) == (before, 80)
    assert {type(each["mtcn.epochs"]) for each in tried} == {int}
    miss = statistics.median(abs(each["mtcn.beta"] - 0.3) for each in tried[30:])
    assert (miss < 0.12) == (kind == "optuna")


def test_a_range_gives_only_values_that_its_setting_takes(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "job: mtcn\nmetric: recognition/action_top1\nsearch: random\n"
        "vary:\n  mtcn.window: {low: 1, high: 7}\n"
    )
    proposals = search(planner(tmp_path / "s.yaml")).proposals
    assert sorted(each.values["mtcn.window"] for each in proposals) == [1, 3, 5, 7]


def test_a_small_space_is_not_searched_twice():
    proposals = search(planner("beta", "sweep.search=random")).proposals
    assert sorted(float(each.values["mtcn.beta"]) for each in proposals) == [0.5, 0.7, 0.8, 0.9, 1]


def test_seeds_give_a_mean_a_spread_and_welchs_test():
    scores = [0.1, 0.2, 0.3], [0.4, 0.6, 0.8]
    trials = [Trial(name, {}, status="finished") for name in "ab"]
    for trial, own in zip(trials, scores, strict=True):
        trial.record([{"m": score} for score in own], "m")
    compare(trials, trials[0])
    assert (trials[1].metrics["m"], trials[1].spread) == pytest.approx((0.6, 0.2))
    assert [each.p_value for each in trials] == [
        None,
        pytest.approx(ttest_ind(*scores, equal_var=False).pvalue),
    ]
