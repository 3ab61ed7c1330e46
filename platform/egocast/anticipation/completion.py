"""What PALM asks of a language model, wherever that runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from egocast.anticipation.wording import Wording


@dataclass(frozen=True)
class Decoding:
    wording: Wording
    length: int
    """How many actions an answer has."""
    is_constrained: bool
    temperature: float


class Request(NamedTuple):
    prompts: Sequence[str]
    """Ever shorter forms of one prompt. The first that fits is used."""
    seed: int


class Completion(NamedTuple):
    text: str
    shortened: bool


class Completer(Protocol):
    def __call__(self, requests: Sequence[Request], /) -> list[Completion]: ...
