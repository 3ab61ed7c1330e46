"""Finding the features that were made elsewhere."""

from collections.abc import Mapping, Sequence

from egocast.core.actions import Recording
from egocast.core.errors import EgocastError, Problems
from egocast.perception.array_features import VideoArray, find_in_arrays
from egocast.perception.features import Modality
from egocast.perception.hdf5_features import SegmentArrays, find_in_hdf5
from egocast.perception.settings import FeatureSettings

Source = SegmentArrays | VideoArray


def find_features(
    settings: FeatureSettings, recordings: Sequence[Recording], modalities: Sequence[Modality]
) -> Sequence[Mapping[Modality, Source]]:
    """Return where each recording's features are. Every missing one is named in the error."""
    folder, problems = settings.path, Problems()
    if folder is None or not folder.is_dir():
        raise EgocastError(f"features.path is {folder}, which is not a folder.")
    files = sorted(
        (path for path in folder.rglob("*") if not path.name.startswith(".")),
        key=str,
    )
    found: Sequence[Mapping[Modality, Source]]
    if tables := [path for path in files if path.suffix in (".hdf5", ".h5")]:
        found = find_in_hdf5(tables, recordings, modalities, problems)
    elif arrays := [path for path in files if path.suffix in (".npy", ".pt")]:
        found = (
            find_in_arrays(arrays, recordings, settings, problems) if "video" in modalities else []
        )
    else:
        raise EgocastError(f"features.path is {folder}, which holds no .hdf5, .npy or .pt file.")
    problems.raise_if_any()
    if not any(found):
        raise EgocastError(
            f"{folder} holds no {' or '.join(modalities)} features; change mtcn.modalities."
        )
    sources = [(name, source) for video in found for name, source in video.items()]
    first = dict(reversed(sources))
    for name, source in sources:
        for other in (first[name], sources[0][1]):
            if source.shape[0] != other.shape[0] or source.shape[1] != first[name].shape[1]:
                problems.add(
                    f"{source.path} has {name} features of shape {source.shape}, but {other.path} "
                    f"has {other.shape}; all need as many clips, and each modality one width."
                )
                break
    problems.raise_if_any()
    return found
