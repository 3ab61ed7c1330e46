"""Loading Hugging Face models quietly, with errors that name the model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egocast.core.errors import EgocastError
from egocast.storage.pretrained import Pretrained


@contextmanager
def loading(model: Pretrained, role: str) -> Iterator[Path]:
    """Yield a model's folder. A failure in the block means that it cannot play this role."""
    import transformers  # Planning imports this module, and should not wait for it.

    # Unused task heads are the rule here, and their tables would bury the progress bars.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield model.fetch()
    except (
        ImportError,
        OSError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RuntimeError,
    ) as error:
        cause = str(error).strip().partition("\n")[0]
        raise EgocastError(f"Cannot use {model.name} as {role}: {cause}") from error
