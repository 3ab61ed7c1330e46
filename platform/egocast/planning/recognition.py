"""Planning the stages that recognise actions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from egocast.core.actions import Action, Labels, Taxonomy
from egocast.core.errors import EgocastError
from egocast.core.locations import Location
from egocast.evaluation.outputs import Place
from egocast.planning.features import PlannedFeatures
from egocast.planning.job import Job
from egocast.planning.origin import Origin
from egocast.planning.plan import Plan
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.checkpoints import Checkpoint
from egocast.recognition.extensions import require_recognizer
from egocast.recognition.heads import Heads
from egocast.recognition.loading import describe_classifier
from egocast.recognition.mtcn import MTCNSpec
from egocast.stages import recognition, recognizers
from egocast.stages.features import StoredFeatures
from egocast.stages.pasts import StoredRecognizer
from egocast.stages.results import RecognitionTest
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact
from egocast.storage.cache import local_file


@dataclass(frozen=True)
class PlannedRecognizer:
    features: PlannedFeatures
    stored: StoredRecognizer


def plan_recognizer(plan: Plan, features: PlannedFeatures) -> PlannedRecognizer:
    if plan.origin:
        _require_its_features(plan.origin, features)
    if plan.scored:
        classifier = plan.scored.parts["classifier"]
    elif checkpoint := plan.job.mtcn.checkpoint:
        classifier = plan.add(_import_mtcn(plan, checkpoint, features))
    else:
        classifier = plan.add(_train_classifier(plan, features.train, plan.data.train_actions))
    action_lm = None if plan.job.rescoring.kind == "none" else _plan_action_lm(plan)
    rescoring = plan.job.rescoring
    weighed = rescoring.search.model_copy(update={"weight": rescoring.language_weight})
    stored = StoredRecognizer(
        classifier, action_lm, weighed, plan.precision, plan.job.recognizer.clips
    )
    return PlannedRecognizer(features, stored)


def plan_recognition_test(plan: Plan, recognizer: PlannedRecognizer) -> RecognitionTest:
    store, rescoring, evaluated = plan.store, plan.job.rescoring, plan.data.evaluated
    scores = plan.add(
        recognition.score_segments(
            store,
            classifier=recognizer.stored.classifier,
            clips=plan.job.recognizer.clips,
            features=recognizer.features.evaluated,
            precision=plan.precision,
        )
    )
    candidates = None
    if action_lm := recognizer.stored.action_lm:
        labels = [recording.actions for recording in evaluated]
        if rescoring.neighbours == "labels":
            if not all(labels):
                raise EgocastError(
                    "rescoring.neighbours is 'labels', but the evaluated split has none."
                )
            plan.notes.append(
                "Rescoring sees the true neighbours, so the figures are an upper bound."
            )
        candidates = plan.add(
            recognition.rescore_segments(
                store,
                action_lm=action_lm,
                scores=scores,
                settings=rescoring.search,
                true_neighbours=labels if rescoring.neighbours == "labels" else None,
                precision=plan.precision,
            )
        )
    fused = recognition.fuse_scores(
        store,
        heads=_heads(plan),
        scores=scores,
        candidates=candidates,
        settings=recognizer.stored.rescoring,
    )
    return recognition_test(plan, plan.add(fused), slice(None))


def plan_language_model_test(plan: Plan) -> RecognitionTest:
    """MTCN's Table 2: guess the masked target of each whole window."""
    window = plan.job.mtcn.window
    actions = [each.actions for each in plan.data.evaluated if len(each.actions) >= window]
    if not actions:
        raise EgocastError(
            f"No evaluated video has the {window} labelled segments of a window; "
            "lower mtcn.window, or change dataset.evaluate_on."
        )
    guesses = recognition.guess_masked_actions(
        plan.store, action_lm=_plan_action_lm(plan), heads=_heads(plan), actions=actions
    )
    test = recognition_test(plan, plan.add(guesses), whole_windows(plan.job))
    return replace(test, also_apart=True)


def whole_windows(job: Job) -> slice:
    """Return the segments of a recording that have all their neighbours."""
    return slice(job.mtcn.target, job.mtcn.target + 1 - job.mtcn.window or None)


def recognition_test(plan: Plan, recognitions: Artifact, rows: slice) -> RecognitionTest:
    """`rows` says which of each recording's segments were recognised."""
    evaluated = plan.data.evaluated
    return RecognitionTest(
        recognitions,
        places=[Place(each.name, *span) for each in evaluated for span in each.spans[rows]],
        truth=[action for each in evaluated for action in each.actions[rows]],
        subsets=plan.data.dataset.subsets,
    )


def _require_its_features(origin: Origin, features: PlannedFeatures) -> None:
    _, widths = describe_classifier(origin.parts["classifier"].folder)
    for name, width in features.imported_widths.items():
        if widths.get(name, width) != width:
            raise EgocastError(
                f"features.path holds {name} features of width {width}, "
                f"but {origin.reference} was trained on {widths[name]}."
            )


def _heads(plan: Plan) -> Heads:
    if plan.scored:
        return describe_classifier(plan.scored.parts["classifier"].folder)[0]
    dataset = plan.data.dataset
    kind = plan.job.recognizer.kind
    has_one_head = kind == "retrieval" or (kind == "mtcn" and plan.job.mtcn.summary == "action")
    actions = None
    if has_one_head:
        trained = {action for video in plan.data.train_actions for action in video}
        trained |= _known_actions(plan.origin, dataset.taxonomy) if plan.origin else set()
        actions = dataset.numbered_actions or tuple(sorted(trained))
    return Heads(len(dataset.taxonomy.verbs), len(dataset.taxonomy.nouns), actions)


def _known_actions(origin: Origin, taxonomy: Taxonomy) -> set[Action]:
    heads, _ = describe_classifier(origin.parts["classifier"].folder)
    known = set()
    for action in heads.actions or ():
        with suppress(EgocastError):  # A benchmark may have no such class.
            known.add(taxonomy.find(**origin.spec.taxonomy.names(action)))
    return known


def plan_out_of_fold(plan: Plan, features: PlannedFeatures, folds: int) -> Artifact:
    """Recognise the training videos with classifiers that have not seen them."""
    classifiers = []
    for fold in range(folds):
        others = [number % folds != fold for number in range(len(features.train))]
        stored = compress(features.train, others)
        actions = compress(plan.data.train_actions, others)
        stage = _train_classifier(plan, list(stored), list(actions))
        classifiers.append(plan.add(replace(stage, name=f"fold_{fold + 1}")))
    return plan.add(
        recognition.recognize_out_of_fold(
            plan.store, classifiers=classifiers, features=features.train, precision=plan.precision
        )
    )


def _train_classifier(plan: Plan, features: Sequence[StoredFeatures], actions: Labels) -> Stage:
    job, store, taxonomy = plan.job, plan.store, plan.data.dataset.taxonomy
    heads, start = _heads(plan), plan.start("classifier")
    lessons: dict[str, Any] = {"features": features, "actions": actions, "seed": job.seed}
    match job.recognizer.kind:
        case "mtcn":
            return recognizers.train_mtcn(
                store,
                settings=job.mtcn,
                heads=heads,
                precision=plan.precision,
                start=start,
                **lessons,
            )
        case "voting":
            return recognizers.train_voting(
                store, settings=job.voting, heads=heads, start=start, **lessons
            )
        case "retrieval":
            return recognizers.train_retrieval(
                store,
                settings=job.retrieval,
                text_model=plan.models["retrieval.text_model"],
                taxonomy=taxonomy,
                heads=heads,
                precision=plan.precision,
                **lessons,
            )
    require_recognizer(extension := plan.extension(job.recognizer.kind))
    return recognizers.train_own_recognizer(
        store, extension=extension, settings=job.mtcn, taxonomy=taxonomy, start=start, **lessons
    )


def _import_mtcn(plan: Plan, checkpoint: Location, features: PlannedFeatures) -> Stage:
    if not features.imported_widths:
        raise EgocastError(
            "mtcn.checkpoint needs the features that it was trained on; set features.path."
        )
    spec = MTCNSpec(
        settings=plan.job.mtcn, heads=_heads(plan), feature_widths=features.imported_widths
    )
    Checkpoint(local_file(checkpoint)).mtcn(spec)  # One that does not fit is refused at once.
    return recognizers.import_mtcn(plan.store, spec=spec, digest=plan.store.digest(checkpoint))


def _plan_action_lm(plan: Plan) -> Artifact:
    job, store = plan.job, plan.store
    if scored := plan.scored:
        if "action_lm" not in scored.parts:
            raise EgocastError(f"{scored.reference} has no action language model to rescore with.")
        return scored.parts["action_lm"]
    spec = ActionLMSpec(
        settings=job.action_lm, heads=_heads(plan), window=job.mtcn.window, target=job.mtcn.target
    )
    if checkpoint := job.action_lm.checkpoint:
        Checkpoint(local_file(checkpoint)).action_lm(spec)
        return plan.add(
            recognizers.import_action_lm(store, spec=spec, digest=store.digest(checkpoint))
        )
    actions, start = plan.data.train_actions, plan.start("action_lm")
    return plan.add(
        recognizers.train_action_lm(
            store, spec=spec, actions=actions, seed=job.seed, precision=plan.precision, start=start
        )
    )
