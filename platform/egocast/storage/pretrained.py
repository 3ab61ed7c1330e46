"""Pretrained models, named on the Hugging Face Hub or kept in a folder."""

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import disable_progress_bars, tqdm

from egocast.core.errors import EgocastError
from egocast.storage.artifacts import Store
from egocast.storage.hub_errors import explained
from egocast.storage.identity import identify

DESCRIPTIONS = ["*.json", "*.txt", "*.model", "*.jinja"]
WEIGHTS, OLDER_WEIGHTS = "*model*.safetensors", "pytorch_model*.bin"
OTHER_RUNTIMES = ["onnx/*", "openvino/*", "original/*"]


@dataclass(frozen=True)
class Pretrained:
    """A model pinned to exact weights."""

    name: str
    revision: str
    """A Hub commit, or the digest of a folder's files."""
    is_folder: bool = False

    def fetch(self) -> Path:
        """Return the model's folder, downloading what the cache lacks."""
        if self.is_folder:
            if _folder_revision(Path(self.name), Store.from_environment()) != self.revision:
                raise EgocastError(
                    f"The model folder {self.name} has changed or gone; put it back."
                )
            return Path(self.name)
        with explained(f"A model is {self.name!r}", self.name):
            folder = self._download(DESCRIPTIONS, quietly=True)
            if not any(folder.glob(OLDER_WEIGHTS)):
                self._download([WEIGHTS], quietly=any(folder.glob(WEIGHTS)))
            if not any(folder.glob(WEIGHTS)):
                self._download([OLDER_WEIGHTS], quietly=any(folder.glob(OLDER_WEIGHTS)))
            if not _has_weights(folder):  # Offline, the Hub's client gives whatever is there.
                raise LocalEntryNotFoundError("It has no weights.")
        return folder

    def _download(self, patterns: list[str], *, quietly: bool) -> Path:
        with disable_progress_bars() if quietly else nullcontext():
            folder = hub.snapshot_download(
                self.name,
                revision=self.revision,
                allow_patterns=patterns,
                ignore_patterns=OTHER_RUNTIMES,
                tqdm_class=_PassingBar,
            )
        return Path(str(folder))


def pin(setting: str, model: str, store: Store) -> Pretrained:
    """Pin a folder, `owner/name` or `owner/name@revision`, and make sure that it can be had.

    The cached revision is preferred to the Hub's newest, so that a job that has run once runs the
    same again, offline too.
    """
    folder = Path(os.path.expanduser(model))
    if (folder / "config.json").is_file():
        return Pretrained(str(folder.absolute()), _folder_revision(folder, store), is_folder=True)
    subject, (name, _, wanted) = f"{setting} is {model!r}", model.partition("@")
    with explained(subject, name):
        config = hub.try_to_load_from_cache(name, "config.json", revision=wanted or None)
        if not isinstance(config, str):
            with disable_progress_bars():
                config = hub.hf_hub_download(name, "config.json", revision=wanted or None)
        snapshot = Path(config).parent
        if not _has_weights(snapshot):
            _ask_for_weights(subject, name, snapshot.name)
    return Pretrained(name, revision=snapshot.name)


def _has_weights(folder: Path) -> bool:
    return any(folder.glob(WEIGHTS)) or any(folder.glob(OLDER_WEIGHTS))


def _ask_for_weights(subject: str, name: str, revision: str) -> None:
    """A gated model may show its config.json to all, so ask about its weights too."""
    weights = filter_repo_objects(
        hub.list_repo_files(name, revision=revision),
        allow_patterns=[WEIGHTS, OLDER_WEIGHTS],
        ignore_patterns="*/*",
    )
    if (first := next(weights, None)) is None:
        raise EgocastError(f"{subject}, which has no weights for PyTorch; name another model.")
    hub.get_hf_file_metadata(hub.hf_hub_url(name, first, revision=revision))


def _folder_revision(folder: Path, store: Store) -> str:
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = (name for name in names if not any(part.startswith(".") for part in name.parts))
    return identify([(name.as_posix(), store.digest(folder / name)) for name in visible])


class _PassingBar(tqdm):
    """A download's bar that is gone once the download is."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False})  # type: ignore[no-untyped-call]
