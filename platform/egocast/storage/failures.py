"""Telling the user that a disk, a server or a GPU's memory has failed, whatever met it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upath import UPath

from egocast.core.errors import EgocastError, UnavailableError, without_login
from egocast.core.locations import Location, locate

# safetensors, PyTorch and SQLite each have an error of their own for it.
FULL_DISK = ("No space left on device", "Disk quota exceeded", "disk is full")
AGAIN = "Finished work is kept, so start the same command again"
S3_SETTINGS = "check AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
IMPATIENT = {"retries": {"total_max_attempts": 2}, "connect_timeout": 3, "read_timeout": 10}


@contextmanager
def explaining_failures() -> Iterator[None]:
    try:
        yield
    except EgocastError:
        raise
    except Exception as error:
        for cause in _causes(error):
            if any(words in str(cause) for words in FULL_DISK):
                path = getattr(cause, "filename", None)
                where = f" that holds {path}" if path else ""
                raise UnavailableError(
                    f"The disk{where} is full. {AGAIN} once it has room."
                ) from error
            if "CUDA out of memory" in str(cause):
                raise EgocastError(
                    "The GPU ran out of memory; lower this stage's batch_size, "
                    "raise its accumulation, or give each worker a whole GPU."
                ) from error
            if type(cause).__module__.startswith("mlflow") and "API request to" in str(cause):
                raise UnavailableError(
                    f"MLflow failed: {without_login(str(cause))[:300]}. {AGAIN} once it answers."
                ) from None
            if type(cause).__module__.startswith(("botocore", "aiobotocore")):
                raise UnavailableError(f"S3 failed: {cause}. {AGAIN} once it answers.") from error
        raise


def reach(given: str | Path) -> Location:
    """Return the place that a user names as an argument."""
    try:
        place = locate(given)
    except ValueError as error:
        raise EgocastError(f"Cannot read {without_login(str(given))}: {error}.") from None
    require_reachable("The address", place)
    return place


def require_reachable(setting: str, place: Location, *, may_be_empty: bool = False) -> None:
    """Ask S3 without the usual patience: later, a refusal would look like a missing file."""
    if isinstance(place, Path) or place.protocol != "s3":
        return
    from botocore.exceptions import BotoCoreError

    s3 = UPath(str(place), config_kwargs=IMPATIENT).fs
    s3.retries = 1
    bucket, key, _ = s3.split_path(place.path)
    try:
        listing = s3.call_s3("list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1)
    except FileNotFoundError:
        raise EgocastError(f"{setting} is {place}, but there is no bucket {bucket}.") from None
    except (OSError, BotoCoreError) as error:
        raise UnavailableError(
            f"{setting} is {place}, which cannot be read ({error}); {S3_SETTINGS}."
        ) from error
    if not (may_be_empty or listing.get("Contents")):
        raise EgocastError(f"{setting} is {place}, but the bucket holds nothing there.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
