"""Which stages a job needs, and what each is given."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import torch

from egocast.anticipation.loading import ForecasterSpec, PALMSpec, RepeatSpec, RetrieveSpec
from egocast.core.actions import Action
from egocast.core.compute import resolve_precision
from egocast.core.errors import EgocastError
from egocast.evaluation.outputs import Cut, Place
from egocast.perception.features import Modality
from egocast.pipeline.pipeline import PipelineSpec
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.heads import Heads
from egocast.stages import anticipation, recognition, results
from egocast.stages.data import Data
from egocast.stages.features import StoredFeatures, extract_features
from egocast.stages.job import Job
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.identity import identify
from egocast.storage.pretrained import Pretrained


class SplitFeatures(NamedTuple):
    train: list[StoredFeatures]
    evaluated: list[StoredFeatures]


class Plan:
    """A job's stages in the order they run. Asking for an artifact adds the stages behind it."""

    def __init__(
        self, job: Job, data: Data, models: Mapping[str, Pretrained], store: Store
    ) -> None:
        self.job, self.data, self.models, self.store = job, data, models, store
        gpus = job.gpus_per_worker
        self.gpus_per_worker = float(torch.cuda.is_available()) if gpus is None else gpus
        self.precision = resolve_precision(job.precision, on_gpu=self.gpus_per_worker > 0)
        self.train_actions = [recording.actions for recording in data.train]
        self.stages: list[Stage] = []
        self.notes: list[str] = []
        self.evaluation = self._add(
            results.evaluate(
                store,
                taxonomy=data.taxonomy,
                recognition=self._recognition_test(),
                forecast=self._forecast_test(),
            )
        )
        self.pipeline = self._pipeline()

    @property
    def summary(self) -> str:
        train, evaluated = (
            f"{sum(len(each.segments) for each in split):,} segments of {len(split):,} video{'s' * (len(split) != 1)}"
            for split in (self.data.train, self.data.evaluated)
        )
        verbs, nouns = len(self.data.taxonomy.verbs), len(self.data.taxonomy.nouns)
        return f"{self.job.name}: {verbs} verbs and {nouns} nouns; trains on {train}, and is evaluated on {evaluated}."

    @cached_property
    def data_identity(self) -> str:
        splits = [
            [
                (each.name, each.spans, each.actions, each.path and self.store.digest(each.path))
                for each in split
            ]
            for split in (self.data.train, self.data.evaluated)
        ]
        return identify(self.data.taxonomy, splits)

    def _add(self, stage: Stage) -> Artifact:
        self.stages.append(stage)
        return stage.artifact

    @cached_property
    def _encoders(self) -> dict[Modality, Pretrained]:
        encoders: dict[Modality, Pretrained] = {}
        if "features.video_model" in self.models:
            encoders["video"] = self.models["features.video_model"]
        if "features.audio_model" in self.models:
            encoders["audio"] = self.models["features.audio_model"]
            if silent := sum(not info.has_sound for info in self.data.videos.values()):
                self.notes.append(
                    f"Audio is masked in the videos without sound: {silent} of {len(self.data.videos)}."
                )
        elif not encoders:
            raise EgocastError(
                "mtcn.modalities is 'audio', which needs features.audio_model and a training video with sound."
            )
        elif self.job.features.audio_model and self.job.mtcn.modalities == "both":
            self.notes.append("No training video has sound, so audio is masked throughout.")
        return encoders

    @cached_property
    def _features(self) -> SplitFeatures:
        stage, stored = extract_features(
            self.store,
            self.data.train + self.data.evaluated,
            self.data.videos,
            settings=self.job.features,
            encoders=self._encoders,
            precision=self.precision,
        )
        self.stages.append(stage)
        return SplitFeatures(stored[: len(self.data.train)], stored[len(self.data.train) :])

    @cached_property
    def _heads(self) -> Heads:
        taxonomy, actions = self.data.taxonomy, None
        if self.job.mtcn.summary == "action":
            actions = tuple(sorted({action for video in self.train_actions for action in video}))
        return Heads(len(taxonomy.verbs), len(taxonomy.nouns), actions)

    @cached_property
    def _mtcn(self) -> Artifact:
        return self._add(
            recognition.train_mtcn(
                self.store,
                settings=self.job.mtcn,
                heads=self._heads,
                features=self._features.train,
                actions=self.train_actions,
                seed=self.job.seed,
                precision=self.precision,
            )
        )

    @cached_property
    def _action_lm(self) -> Artifact | None:
        job = self.job
        if job.rescoring.kind == "none":
            return None
        spec = ActionLMSpec(
            settings=job.action_lm,
            heads=self._heads,
            window=job.mtcn.window,
            target=job.mtcn.target,
        )
        return self._add(
            recognition.train_action_lm(
                self.store,
                spec=spec,
                actions=self.train_actions,
                seed=job.seed,
                precision=self.precision,
            )
        )

    def _recognition_test(self) -> results.RecognitionTest:
        store, rescoring, precision = self.store, self.job.rescoring, self.precision
        mtcn, action_lm, beams = self._mtcn, self._action_lm, None
        scores = self._add(
            recognition.score_segments(
                store, mtcn=mtcn, features=self._features.evaluated, precision=precision
            )
        )
        if action_lm:
            beams = self._add(
                recognition.rescore_segments(
                    store,
                    action_lm=action_lm,
                    scores=scores,
                    beams=rescoring.beams,
                    precision=precision,
                )
            )
        weight = rescoring.weight if beams else 0
        return results.RecognitionTest(
            self._add(
                recognition.fuse(
                    store, heads=self._heads, scores=scores, beams=beams, weight=weight
                )
            ),
            places=[Place(each.name, *span) for each in self.data.evaluated for span in each.spans],
            truth=[action for each in self.data.evaluated for action in each.actions],
        )

    @cached_property
    def _exemplars(self) -> Artifact | None:
        protocol = self.job.forecast
        if not any(protocol.cuts(len(video)) for video in self.train_actions):
            return None
        return self._add(
            anticipation.embed_exemplars(
                self.store,
                model=self.models["exemplars.model"],
                taxonomy=self.data.taxonomy,
                actions=self.train_actions,
                observed=protocol.observed,
                length=protocol.length,
            )
        )

    @cached_property
    def _forecaster(self) -> tuple[ForecasterSpec, dict[str, Artifact]]:
        job, kind, text_model = self.job, self.job.forecaster.kind, self.models["exemplars.model"]
        if kind == "last" or kind == "repeat":
            return RepeatSpec(kind=kind), {}
        if self._exemplars is None:
            raise EgocastError(
                f"forecaster.kind is {kind!r}, which learns from runs of {job.forecast.observed} + "
                f"{job.forecast.length} segments, but the longest training video has "
                f"{max(map(len, self.train_actions))}; lower forecast.observed and forecast.length, "
                "or set forecaster.kind=repeat."
            )
        if kind == "retrieve":
            return RetrieveSpec(text_model=text_model), {"exemplars": self._exemplars}
        llm = self.models["llm.model"]
        lora = anticipation.tune_language_model(
            self.store,
            settings=job.lora,
            model=llm,
            taxonomy=self.data.taxonomy,
            pool=self._exemplars,
            exemplars=job.exemplars,
            seed=job.seed,
            precision=self.precision,
        )
        spec = PALMSpec(
            text_model=text_model,
            exemplars=job.exemplars,
            llm=llm,
            temperature=job.llm.temperature,
            seed=job.seed,
        )
        return spec, {"exemplars": self._exemplars, "lora": self._add(lora)}

    @cached_property
    def _pasts(self) -> Artifact | list[list[tuple[Action, ...]]]:
        protocol = self.job.forecast
        if self.job.past == "labels":
            labels = (recording.actions for recording in self.data.evaluated)
            return [
                [video[protocol.past(cut)] for cut in protocol.cuts(len(video))] for video in labels
            ]
        return self._add(
            anticipation.recognize_pasts(
                self.store,
                mtcn=self._mtcn,
                action_lm=self._action_lm,
                rescoring=self.job.rescoring,
                features=self._features.evaluated,
                observed=protocol.observed,
                length=protocol.length,
                precision=self.precision,
            )
        )

    def _forecasts(
        self, name: str, specs: Sequence[ForecasterSpec], parts: Mapping[str, Artifact]
    ) -> Artifact:
        numbers = {recording.name: number for number, recording in enumerate(self.data.train)}
        describe = anticipation.forecast if name == "forecasts" else anticipation.forecast_baselines
        return self._add(
            describe(
                self.store,
                forecasters=specs,
                parts=parts,
                pasts=self._pasts,
                training_videos=[numbers.get(recording.name) for recording in self.data.evaluated],
                taxonomy=self.data.taxonomy,
                protocol=self.job.forecast,
                precision=self.precision,
            )
        )

    def _forecast_test(self) -> results.ForecastTest | None:
        protocol, (spec, parts) = self.job.forecast, self._forecaster
        cuts, truth = [], []
        for recording in self.data.evaluated:
            actions = recording.actions
            for cut in protocol.cuts(len(recording.segments)):
                cuts.append(Cut(recording.name, cut))
                truth.append(actions[protocol.future(cut)])
        if not cuts:
            self.notes.append(
                f"Forecasts are not scored: no evaluated video has {protocol.observed} + {protocol.length} segments."
            )
            return None
        baselines: list[ForecasterSpec] = [RepeatSpec(kind="last"), RepeatSpec(kind="repeat")]
        if self._exemplars:
            baselines.append(RetrieveSpec(text_model=self.models["exemplars.model"]))
        pool = {"exemplars": self._exemplars} if self._exemplars else {}
        return results.ForecastTest(
            self._forecasts("forecasts", [spec], parts),
            self._forecasts("baselines", baselines, pool),
            cuts,
            truth,
        )

    def _pipeline(self) -> Artifact:
        job, (forecaster, parts) = self.job, self._forecaster
        spec = PipelineSpec(
            taxonomy=self.data.taxonomy,
            precision=job.precision,
            features=job.features,
            encoders=self._encoders,
            rescoring=job.rescoring,
            forecast=job.forecast,
            forecaster=forecaster,
        )
        parts = {"mtcn": self._mtcn, **parts} | (
            {"action_lm": self._action_lm} if self._action_lm else {}
        )
        return self._add(results.assemble_pipeline(self.store, spec=spec, parts=parts))
