"""Planning the stages that recognise actions."""

from dataclasses import dataclass

from egocast.core.errors import EgocastError
from egocast.evaluation.outputs import Place
from egocast.planning.features import PlannedFeatures
from egocast.planning.plan import Plan
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.checkpoints import Checkpoint
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCNSpec
from egocast.stages import recognition, recognizers
from egocast.stages.results import RecognitionTest
from egocast.storage.artifacts import Artifact


@dataclass(frozen=True)
class PlannedRecognizer:
    features: PlannedFeatures
    classifier: Artifact
    action_lm: Artifact | None


def plan_recognizer(plan: Plan, features: PlannedFeatures) -> PlannedRecognizer:
    classifier = _plan_classifier(plan, features)
    action_lm = None if plan.job.rescoring.kind == "none" else _plan_action_lm(plan)
    return PlannedRecognizer(features, classifier, action_lm)


def plan_recognition_test(plan: Plan, recognizer: PlannedRecognizer) -> RecognitionTest:
    store, rescoring, evaluated = plan.store, plan.job.rescoring, plan.data.evaluated
    scores = plan.add(
        recognition.score_segments(
            store,
            classifier=recognizer.classifier,
            clips=plan.job.recognizer.clips,
            features=recognizer.features.evaluated,
            precision=plan.precision,
        )
    )
    beams = None
    if recognizer.action_lm:
        labels = [recording.actions for recording in evaluated]
        if rescoring.neighbours == "labels":
            if not all(labels):
                raise EgocastError(
                    "rescoring.neighbours is 'labels', but the evaluated split has none."
                )
            plan.notes.append(
                "Rescoring sees the true neighbours, so the figures are an upper bound."
            )
        beams = plan.add(
            recognition.rescore_segments(
                store,
                action_lm=recognizer.action_lm,
                scores=scores,
                beams=rescoring.beams,
                true_neighbours=labels if rescoring.neighbours == "labels" else None,
                precision=plan.precision,
            )
        )
    weight = rescoring.weight if beams else 0
    fused = recognition.fuse(store, heads=_heads(plan), scores=scores, beams=beams, weight=weight)
    return _test(plan, plan.add(fused), slice(None))


def plan_language_model_test(plan: Plan) -> RecognitionTest:
    """MTCN's Table 2: guess the masked target of each whole window."""
    window, target = plan.job.mtcn.window, plan.job.mtcn.target
    actions = [each.actions for each in plan.data.evaluated if len(each.actions) >= window]
    if not actions:
        raise EgocastError(
            f"No evaluated video has the {window} labelled segments of a window; "
            "lower mtcn.window, or change dataset.evaluate_on."
        )
    guesses = recognition.guess_masked_actions(
        plan.store, action_lm=_plan_action_lm(plan), heads=_heads(plan), actions=actions
    )
    return _test(plan, plan.add(guesses), slice(target, target + 1 - window or None))


def _test(plan: Plan, recognitions: Artifact, rows: slice) -> RecognitionTest:
    """`rows` says which of each recording's segments were recognised."""
    evaluated = plan.data.evaluated
    return RecognitionTest(
        recognitions,
        places=[Place(each.name, *span) for each in evaluated for span in each.spans[rows]],
        truth=[action for each in evaluated for action in each.actions[rows]],
        subsets=plan.data.dataset.subsets,
    )


def _heads(plan: Plan) -> Heads:
    dataset = plan.data.dataset
    kind = plan.job.recognizer.kind
    has_one_head = kind == "retrieval" or (kind == "mtcn" and plan.job.mtcn.summary == "action")
    actions = None
    if has_one_head:
        trained = {action for video in plan.data.train_actions for action in video}
        actions = dataset.numbered_actions or tuple(sorted(trained))
    return Heads(len(dataset.taxonomy.verbs), len(dataset.taxonomy.nouns), actions)


def _plan_classifier(plan: Plan, features: PlannedFeatures) -> Artifact:
    job, actions = plan.job, plan.data.train_actions
    match job.recognizer.kind:
        case "mtcn":
            return _plan_mtcn(plan, features)
        case "voting":
            return plan.add(
                recognizers.train_voting(
                    plan.store,
                    settings=job.voting,
                    heads=_heads(plan),
                    features=features.train,
                    actions=actions,
                    seed=job.seed,
                )
            )
        case "retrieval":
            return plan.add(
                recognizers.train_retrieval(
                    plan.store,
                    settings=job.retrieval,
                    text_model=plan.models["retrieval.text_model"],
                    taxonomy=plan.data.dataset.taxonomy,
                    heads=_heads(plan),
                    features=features.train,
                    actions=actions,
                    seed=job.seed,
                    precision=plan.precision,
                )
            )


def _plan_mtcn(plan: Plan, features: PlannedFeatures) -> Artifact:
    settings = plan.job.mtcn
    if settings.checkpoint:
        if not features.imported_widths:
            raise EgocastError(
                "mtcn.checkpoint needs the features that it was trained on; set features.path."
            )
        spec = MTCNSpec(
            settings=settings, heads=_heads(plan), feature_widths=features.imported_widths
        )
        # One that does not fit is refused before any work.
        Checkpoint(settings.checkpoint).mtcn(spec)
        return plan.add(
            recognizers.import_mtcn(
                plan.store, spec=spec, digest=plan.store.digest(settings.checkpoint)
            )
        )
    return plan.add(
        recognizers.train_mtcn(
            plan.store,
            settings=settings,
            heads=_heads(plan),
            features=features.train,
            actions=plan.data.train_actions,
            seed=plan.job.seed,
            precision=plan.precision,
        )
    )


def _plan_action_lm(plan: Plan) -> Artifact:
    job, store = plan.job, plan.store
    spec = ActionLMSpec(
        settings=job.action_lm, heads=_heads(plan), window=job.mtcn.window, target=job.mtcn.target
    )
    if checkpoint := job.action_lm.checkpoint:
        Checkpoint(checkpoint).action_lm(spec)
        return plan.add(
            recognizers.import_action_lm(store, spec=spec, digest=store.digest(checkpoint))
        )
    actions = plan.data.train_actions
    return plan.add(
        recognizers.train_action_lm(
            store, spec=spec, actions=actions, seed=job.seed, precision=plan.precision
        )
    )
