"""Runs the pipeline job, and scores a sliding-window detector on the same features beside its own.

Windows of 0.5 to 32 s are rated by boosted trees, from how much action they hold and how they
differ from their surroundings. Its threshold is chosen on training videos. What it finds goes
through the same suppression and the same recogniser.

    python benchmarks/sliding_windows.py [KEY=VALUE ...]
"""

import sys

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

import egocast
from egocast.api.checking import plan_job
from egocast.detection.detector import Detection, merge, overlaps
from egocast.evaluation.detection import Instance, detection_metrics
from egocast.planning.features import plan_features
from egocast.planning.recognition import plan_recognizer

LENGTHS_SECONDS = 0.5 * 2 ** np.arange(0, 6.5, 0.5)
THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55)

metrics = egocast.run("pipeline", sys.argv[1:], inline=True, quiet=True).metrics
plan = plan_job("pipeline", sys.argv[1:])
planned = plan_recognizer(plan, plan_features(plan))
dense, recognizer = planned.features.dense, planned.stored.load()
training = list(zip(plan.data.train, dense.train, strict=True))[:: 1 + len(dense.train) // 60]


def rows_of(stored):
    """Return the video's rows, and the middle of the time that each covers."""
    track = stored.load()["video"]
    times = dense.grid.seconds(range(len(track.clips))) - track.window_seconds / 2
    return track.clips[:, 0].numpy(), times


def described(stored):
    """Return every window, and what the trees are told of it."""
    rows, times = rows_of(stored)
    starts = [np.arange(0, times[-1], max(0.25, each / 4)) for each in LENGTHS_SECONDS]
    start, length = np.concatenate(starts), np.repeat(LENGTHS_SECONDS, list(map(len, starts)))
    both = np.column_stack([actionness.predict_proba(rows)[:, 1], rows])
    sums = np.pad(both.cumsum(0), ((1, 0), (0, 0)))

    def mean(first, last):
        low = times.searchsorted(start + first * length).clip(0, len(rows) - 1)
        high = np.maximum(times.searchsorted(start + last * length), low + 1)
        return (sums[high] - sums[low]) / (high - low)[:, None]

    parts = [mean(-0.5, 0), mean(0, 0.5), mean(0.5, 1), mean(1, 1.5), mean(0, 1)]
    changes = [np.linalg.norm(parts[a] - parts[b], axis=1) for a in range(5) for b in range(a)]
    sizes = [np.linalg.norm(part, axis=1) for part in parts]
    clues = np.column_stack([length, *(part[:, 0] for part in parts), *changes, *sizes])
    return np.column_stack([start, start + length]), clues


def best_overlaps(windows, spans):
    return np.max([overlaps(span, windows) for span in spans], 0)


def detected(windows, scores, threshold):
    kept = merge(windows[scores >= threshold], scores[scores >= threshold])
    return sorted(Detection(tuple(span), score) for span, score in kept)


def f1_of_spans(threshold):
    hits = total = 0
    for recording, (windows, scores) in zip(checked, rated, strict=True):
        found = [each.span for each in detected(windows, scores, threshold)]
        hits += (best_overlaps(recording.spans, found) > 0.5).sum() if found else 0
        total += len(found) + len(recording.spans)
    return 2 * hits / total


rows, is_action = [], []
for recording, stored in training:
    own, times = rows_of(stored)
    start, stop = np.array(recording.spans).T
    rows.append(own)
    is_action.append(((times[:, None] >= start) & (times[:, None] < stop)).any(1))
actionness = LogisticRegression(max_iter=1000).fit(np.concatenate(rows), np.concatenate(is_action))

lessons = [(*described(stored), recording.spans) for recording, stored in training[::2]]
trees = HistGradientBoostingRegressor(random_state=0).fit(
    np.concatenate([clues for _, clues, _ in lessons]),
    np.concatenate([best_overlaps(windows, spans) for windows, _, spans in lessons]),
)
checked = [recording for recording, _ in training[1::2]]
rated = [
    (own, trees.predict(clues)) for own, clues in (described(each) for _, each in training[1::2])
]
threshold = max(THRESHOLDS, key=f1_of_spans)

found, truth = [], []
for recording, stored in zip(plan.data.evaluated, dense.evaluated, strict=True):
    truth += [Instance(recording.name, each.span, each.action) for each in recording.segments]
    windows, clues = described(stored)
    if detections := detected(windows, trees.predict(clues), threshold):
        features = dense.grid.cut(
            stored.load(), [each.span for each in detections], plan.job.features.clips
        )
        found += Instance.recognized(
            recording.name, detections, recognizer.recognize(features, len(detections))
        )
baseline = detection_metrics(found, truth)

print(f"{'':<18} {'detector':>9} {'windows':>9}  (above {threshold})")
for name, value in baseline.items():
    print(f"{name:<18} {metrics[f'detection/{name}']:>9.4f} {value:>9.4f}")
print(f"With the true segments, action top-1 is {metrics['recognition/action_top1']:.4f}.")
