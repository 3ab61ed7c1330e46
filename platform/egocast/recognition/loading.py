"""Building a classifier or an action language model from its folder."""

from pathlib import Path

from pydantic import TypeAdapter

from egocast.recognition.action_lm import ActionLM, ActionLMSpec
from egocast.recognition.classifier import Classifier
from egocast.recognition.copy_lm import CopyLM
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.paper_lms import BiLSTM, MaskedLM, NGram
from egocast.recognition.retrieval import RetrievalRecognizer, RetrievalSpec
from egocast.recognition.settings import Clips
from egocast.recognition.voting import VotingRecognizer, VotingSpec
from egocast.storage.weights import load_spec, load_weights

CLASSIFIER_SPEC: TypeAdapter[MTCNSpec | VotingSpec | RetrievalSpec] = TypeAdapter(
    MTCNSpec | VotingSpec | RetrievalSpec
)


def load_classifier(folder: Path, clips: Clips = "averaged") -> Classifier:
    match spec := load_spec(CLASSIFIER_SPEC, folder):
        case MTCNSpec():
            return load_weights(MTCN(spec, clips), folder)
        case VotingSpec():
            return load_weights(VotingRecognizer(spec), folder)
        case RetrievalSpec():
            return load_weights(RetrievalRecognizer(spec), folder)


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
