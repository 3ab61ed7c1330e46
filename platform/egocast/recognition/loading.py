"""Building a classifier or an action language model from its folder."""

from pathlib import Path

from pydantic import TypeAdapter

from egocast.perception.features import Modality
from egocast.recognition.action_lm import ActionLM, ActionLMSpec
from egocast.recognition.classifier import Classifier
from egocast.recognition.copy_lm import CopyLM
from egocast.recognition.extensions import OwnRecognizer, RecognitionTask
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.paper_lms import BiLSTM, MaskedLM, NGram
from egocast.recognition.retrieval import RetrievalRecognizer, RetrievalSpec
from egocast.recognition.settings import Clips
from egocast.recognition.voting import VotingRecognizer, VotingSpec
from egocast.storage.extensions import Extension
from egocast.storage.weights import load_spec, load_weights

ClassifierSpec = MTCNSpec | VotingSpec | RetrievalSpec | RecognitionTask
CLASSIFIER_SPEC: TypeAdapter[ClassifierSpec] = TypeAdapter(ClassifierSpec)


def load_classifier(folder: Path, clips: Clips = "averaged") -> Classifier:
    match spec := load_spec(CLASSIFIER_SPEC, folder):
        case MTCNSpec():
            return load_weights(MTCN(spec, clips), folder)
        case VotingSpec():
            return load_weights(VotingRecognizer(spec), folder)
        case RetrievalSpec():
            return load_weights(RetrievalRecognizer(spec), folder)
        case RecognitionTask():
            return load_weights(OwnRecognizer(spec, Extension.saved_in(folder)), folder)


def describe_classifier(folder: Path) -> tuple[Heads, dict[Modality, int]]:
    """Return what a classifier predicts and the widths that it reads, without building it."""
    match spec := load_spec(CLASSIFIER_SPEC, folder):
        case MTCNSpec():
            return spec.heads, spec.feature_widths
        case RecognitionTask():
            return spec.heads, spec.widths
        case _:
            return spec.heads, {"video": spec.feature_width}


def load_action_lm(folder: Path) -> ActionLM:
    spec = load_spec(TypeAdapter(ActionLMSpec), folder)
    match spec.settings.kind:
        case "copy":
            return load_weights(CopyLM(spec), folder)
        case "masked":
            return load_weights(MaskedLM(spec), folder)
        case "bilstm":
            return load_weights(BiLSTM(spec), folder)
        case "ngram":
            return load_weights(NGram(spec), folder)
