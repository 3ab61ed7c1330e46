"""The errors that a user can fix, and a way to report many of them at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

MOST_PROBLEMS_SHOWN = 50
LOGIN = re.compile(r"(?<=://)(?:[^\s/:@]*:\S*|[^\s/]*)@|(?<=[?&;]password=)[^\s&;]*", re.I)


class EgocastError(Exception):
    """A mistake in a job's settings, files or models. The message names the cause."""


class VideoError(EgocastError):
    """A video cannot be read."""


class LimitError(EgocastError):
    """An input is beyond a stated limit."""


class UnavailableError(EgocastError):
    """A server or a disk that the work depends on has failed."""


class Problems:
    """Collects mistakes, so that a user can fix all of them in one go."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self.kind: type[EgocastError] = EgocastError

    def add(self, message: str) -> None:
        self.messages.append(message)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Record an EgocastError from the block and carry on after it."""
        try:
            yield
        except EgocastError as error:
            self.add(str(error))
            self.kind = LimitError if isinstance(error, LimitError) else self.kind

    def raise_if_any(self) -> None:
        messages = list(dict.fromkeys(self.messages))
        if len(messages) == 1:
            raise self.kind(messages[0])
        if messages:
            lines = [f"  - {message}" for message in messages[:MOST_PROBLEMS_SHOWN]]
            if len(messages) > MOST_PROBLEMS_SHOWN:
                lines.append(f"  ... and {len(messages) - MOST_PROBLEMS_SHOWN} more")
            raise self.kind("\n".join([f"{len(messages)} problems:", *lines]))


def some(names: Sequence[str], most: int = 3) -> str:
    """Return the first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the closest choice, or nothing if none is close."""
    closest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {closest[0]!r}?" if closest else ""


def without_login(text: str) -> str:
    """Remove the user and password from each address."""
    return LOGIN.sub("", text)
