"""The registered pipeline that a job scores or fine-tunes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from egocast.anticipation.specs import LocalLLM, PALMSpec, RetrieveSpec, members
from egocast.pipeline.pipeline import PipelineSpec, read_spec
from egocast.planning.inheriting import is_same_data
from egocast.planning.job import Job
from egocast.storage.artifacts import Artifact
from egocast.storage.extensions import Extension
from egocast.storage.pretrained import Pretrained
from egocast.storage.subfolders import Subfolder


@dataclass(frozen=True)
class Origin:
    reference: str
    """`NAME:VERSION`."""
    artifact: Artifact
    settings: Mapping[str, object]
    """Those of the job that trained it, by their dotted keys."""

    @cached_property
    def spec(self) -> PipelineSpec:
        return read_spec(self.artifact.folder)

    @cached_property
    def parts(self) -> dict[str, Artifact]:
        names = sorted(each.name for each in self.artifact.folder.iterdir() if each.is_dir())
        return {name: Subfolder(self.artifact, name) for name in names}

    def is_trained_on(self, job: Job) -> bool:
        return is_same_data(job, self.settings)

    def models(self, job: Job) -> dict[str, Pretrained]:
        """Return those of its models and classes that the job keeps, keyed as a plan's are."""
        spec, settings = self.spec, job.flat()
        models = {f"features.{name}_model": model for name, model in spec.encoders.items()}
        if spec.captioner:
            models["captions.model"] = spec.captioner.model
        for member in members(spec.forecaster):
            if isinstance(member, RetrieveSpec | PALMSpec) and member.similarity:
                models["exemplars.model"] = member.similarity.model
            if isinstance(member, PALMSpec) and isinstance(member.llm, LocalLLM):
                models["llm.model"] = member.llm.model
        models = {key: own for key, own in models.items() if settings[key] == self.settings[key]}

        for name, part in self.parts.items():
            if Extension.is_saved_in(part.folder):
                saved = Extension.saved_in(part.folder)
                portable = replace(saved, files=Subfolder(self.artifact, f"{name}/source"))
                models |= {key: portable for key, own in models.items() if own == saved}
                models[saved.name] = portable
        return models
