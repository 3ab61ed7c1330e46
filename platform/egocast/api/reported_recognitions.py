"""What a run's report shows of its recognitions."""

from collections import Counter
from itertools import accumulate, chain, groupby
from statistics import fmean

from egocast.core.windows import context_windows
from egocast.evaluation.report.attention import Attention, Neighbour, Window
from egocast.evaluation.report.classes import Classes
from egocast.evaluation.report.examples import PLACES, choose_examples
from egocast.evaluation.report.frames import Moment
from egocast.evaluation.report.timelines import Block, Timeline
from egocast.evaluation.tables import PARTS
from egocast.planning.plan import Plan
from egocast.recognition.recognitions import Recognitions
from egocast.stages.detection import load_detections
from egocast.stages.results import RecognitionTest

WINDOWS_AT = (1 / 3, 2 / 3)


class ReportedRecognitions:
    def __init__(self, plan: Plan, test: RecognitionTest) -> None:
        self.plan, self.places, self.truth = plan, test.places, test.truth
        recognitions = Recognitions.load(test.recognitions.folder)
        self.given, self.weights = recognitions.actions, recognitions.attention
        sizes = {name: len([*own]) for name, own in groupby(each.video for each in test.places)}
        self.rows = {
            video: slice(end - size, end)
            for (video, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True)
        }

    def baseline(self) -> dict[str, float]:
        """Return the top-1 of always naming training's commonest verb, noun or action."""
        trained = list(chain.from_iterable(self.plan.data.train_actions))
        if not (trained and self.truth):
            return {}
        metrics = {}
        for part, ids in zip(PARTS, (slice(1), slice(1, 2), slice(2)), strict=True):
            ((commonest, _),) = Counter(action[ids] for action in trained).most_common(1)
            hits = (action[ids] == commonest for action in self.truth)
            metrics[f"baseline/commonest/{part}_top1"] = fmean(hits)
        return metrics

    def classes(self) -> dict[str, Classes]:
        if not self.truth:
            return {}
        taxonomy = self.plan.data.dataset.taxonomy
        true_verbs, true_nouns = zip(*self.truth, strict=True)
        verbs, nouns = zip(*self.given, strict=True)
        return {
            "verb": Classes.compare(true_verbs, verbs, taxonomy.verbs),
            "noun": Classes.compare(true_nouns, nouns, taxonomy.nouns),
        }

    def timelines(self) -> list[tuple[str, Timeline]]:
        """Of many videos the shorter half, which would show little, is passed over."""
        wrong = [
            own != true for own, true in zip(self.given, self.truth or self.given, strict=True)
        ]
        longest = sorted(self.rows.items(), key=lambda pair: pair[1].start - pair[1].stop)
        rivals = longest[: max(len(PLACES), len(longest) // 2)]
        chosen = choose_examples({video: fmean(wrong[rows]) for video, rows in rivals})
        test, timelines = self.plan.detection_test, []
        found = load_detections(test.detections) if test else []
        for video, title in chosen.items():
            rows = self.rows[video]
            spans = [(place.start_seconds, place.stop_seconds) for place in self.places[rows]]
            detected = [Block(each.span, each.action) for each in found if each.video == video]
            timeline = Timeline.draw(
                video, spans, self.truth[rows], self.given[rows], detected if test else None
            )
            timelines.append((title, timeline))
        return timelines

    def attention(self) -> Attention | None:
        if self.weights is None or self.weights.shape[-1] == 1:
            return None
        weights, target, windows = self.weights.float().numpy(), self.plan.job.mtcn.target, []
        for row in sorted({int(share * len(self.given)) for share in WINDOWS_AT}):
            video = self.places[row].video
            first, actions = self.rows[video].start, (self.truth or self.given)[self.rows[video]]
            around = context_windows(
                row - first, len(actions) - 1, size=weights.shape[-1], position=target
            )
            neighbours = [
                Neighbour(Moment(video, at), actions[at], own)
                for at, own in zip(around.tolist(), weights[row, -1].T.tolist(), strict=True)
            ]
            windows.append(Window(neighbours, self.given[row]))
        return Attention.summarize(weights, self.plan.job.modalities, target, windows)
