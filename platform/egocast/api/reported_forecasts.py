"""The forecasts that a run's report shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egocast.core.actions import Action
from egocast.core.windows import evenly_spaced
from egocast.evaluation.metrics import verb_shares
from egocast.evaluation.outputs import Cut
from egocast.evaluation.report.examples import choose_examples
from egocast.evaluation.report.frames import Moment
from egocast.evaluation.report.futures import Example, Line, Seen, distance, future_line, verb_lines
from egocast.planning.plan import Plan
from egocast.stages.captions import load_captions
from egocast.stages.forecasting import load_forecasts
from egocast.stages.pasts import load_pasts

MOST_RANKED, MOST_SEEN = 500, 8


def forecast_examples(plan: Plan) -> list[Example]:
    if not (test := plan.forecast_test):
        return []
    taxonomy, (answers,) = plan.data.dataset.taxonomy, load_forecasts(test.forecasts)[0].values()
    is_ranked = test.truth and not test.asks_for_verbs
    distances = {
        row: _closest(answers[row], test.truth[row])[0] if is_ranked else 0
        for row in evenly_spaced(len(test.cuts), MOST_RANKED)
    }
    chosen = choose_examples(distances)
    pasts = enumerate(load_pasts(plan["pasts"]) if "pasts" in plan else ())
    recognized = {row: past.actions for row, past in pasts if row in chosen}
    baselines, examples = load_forecasts(test.baselines)[0] if test.baselines else {}, []
    for row, title in chosen.items():
        truth, own = test.truth[row] if test.truth else (), answers[row]
        if test.asks_for_verbs:
            scores = own if own.ndim == 1 else verb_shares(own[None], len(taxonomy.verbs))[0]
            lines = verb_lines(scores.tolist(), truth, taxonomy)
        else:
            rivals = {kind: baselines[kind][row] for kind in sorted(baselines)}
            lines = _future_lines(plan, own, truth, rivals)
        examples.append(Example(title, _past(plan, test.cuts[row], recognized.get(row)), lines))
    return examples


def _future_lines(
    plan: Plan, futures: NDArray[Any], truth: Sequence[Action], rivals: Mapping[str, NDArray[Any]]
) -> list[Line]:
    taxonomy, first = plan.data.dataset.taxonomy, _actions(futures[0])
    if not truth:
        return [future_line("first future", first, (), taxonomy)]
    closest = _closest(futures, truth)[1]
    shown = {f"closest of {len(futures)}": closest} if closest != first else {}
    shown["first future"] = first
    if rivals:
        kind = min(rivals, key=lambda kind: _closest(rivals[kind], truth)[0])
        shown[f"baseline {kind}"] = _closest(rivals[kind], truth)[1]
    return [
        future_line("happened", truth, (), taxonomy),
        *(future_line(title, own, truth, taxonomy) for title, own in shown.items()),
    ]


def _past(plan: Plan, cut: Cut, recognized: Sequence[Action] | None) -> list[Seen]:
    data = plan.data
    number = len(data.train) + [each.name for each in data.evaluated].index(cut.video)
    made = [own for stage in plan.stages if stage.name == "captions" for own in stage.artifacts]
    captions = load_captions(stored[number]) if (stored := data.captions or made) else ()
    labels, end = data.recordings[number].actions, cut.last_observed + 1
    count = min(end, MOST_SEEN, plan.job.observed, len(recognized) if recognized else end)
    return [
        Seen(
            Moment(cut.video, at),
            labels[at] if labels else None,
            recognized[at - end] if recognized else None,
            captions[at] if captions else "",
        )
        for at in range(end - count, end)
    ]


def _closest(futures: NDArray[np.integer], truth: Sequence[Action]) -> tuple[float, list[Action]]:
    rated = ((distance(future, truth), future) for future in map(_actions, futures))
    return min(rated, key=lambda pair: pair[0])


def _actions(ids: NDArray[np.integer]) -> list[Action]:
    return list(map(Action._make, ids.tolist()))
