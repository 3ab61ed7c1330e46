"""Why the Hugging Face Hub does not give a model, and what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager

import huggingface_hub as hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from egocast.core.errors import EgocastError

NO_FOLDER = "is neither a folder with a config.json nor"
GIVE_TOKEN = "set HF_TOKEN or run `hf auth login`"


@contextmanager
def explained(subject: str, name: str) -> Iterator[None]:
    """Turn a failure in the block into one message, which starts with `subject`."""
    try:
        yield
    except (OSError, errors.HFValidationError, errors.EntryNotFoundError, httpx.HTTPError) as error:
        # The client reports whatever stopped it as a file that is not in the cache.
        is_wrapped = isinstance(error, errors.LocalEntryNotFoundError)
        cause = (error.__cause__ or error) if is_wrapped else error
        raise EgocastError(f"{subject}, which {_reason(cause, name)}.") from error


def _reason(error: BaseException, name: str) -> str:
    said = str(error).strip().partition("\n")[0].rstrip(".")
    if isinstance(error, errors.HFValidationError):
        return f"{NO_FOLDER} a name such as owner/model"
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return _refusal(error, name)
    if isinstance(error, OSError) and error.filename:
        return f"cannot be kept in {constants.HF_HUB_CACHE} ({error.strerror}); set HF_HOME"
    why = "HF_HUB_OFFLINE is set" if constants.is_offline_mode() else f"the Hub fails ({said})"
    return (
        f"is not in {constants.HF_HUB_CACHE}, and {why}; run `egocast fetch` with this job on a "
        "machine that is online, and share or copy its HF_HOME"
    )


def _refusal(error: errors.HfHubHTTPError, name: str) -> str:
    has_token = hub.get_token() is not None
    accept = f"accept its terms at {constants.ENDPOINT}/{name}"
    match error:
        case _ if has_token and error.response.status_code == 401:
            return f"the Hub does not give, since it refuses the token here; {GIVE_TOKEN} anew"
        case errors.GatedRepoError() if has_token:
            return f"is gated; {accept} with the account of the token here"
        case errors.GatedRepoError():
            return f"is gated, and there is no token here; {accept}, then {GIVE_TOKEN}"
        case errors.RepositoryNotFoundError() if has_token:
            return f"{NO_FOLDER} a model on the Hub that the token here can see"
        case errors.RepositoryNotFoundError():
            return f"{NO_FOLDER} a public model on the Hub; for a private one, {GIVE_TOKEN}"
        case errors.RevisionNotFoundError():
            return "names a revision that the model does not have"
        case errors.EntryNotFoundError():
            return "is not a model for the transformers library; name another"
        case _:
            said = error.server_message or error.response.reason_phrase
            return f"the Hub refuses to give: {said.rstrip('.')}"
