"""One modality's features of all training videos, read a batch at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor

from egocast.core.compute import current_device
from egocast.perception.features import Features, Modality, Track

# Beyond this a CPU reads the videos' own files, whose pages all workers share.
MOST_BYTES_COPIED = 2**30
SHARE_OF_GPU = 0.4


class FeatureTable:
    """The videos' rows end to end. They stay on the training device if they fit there."""

    def __init__(self, tracks: Sequence[Track | None], lengths: Sequence[int]) -> None:
        """A video with no track has rows that are not present."""
        device = current_device()
        _, self.num_clips, self.width = next(each for each in tracks if each).clips.shape
        blank = torch.zeros(self.num_clips, self.width)
        whole = [
            track or Track(blank.expand(length, -1, -1), torch.zeros(length, dtype=torch.bool))
            for track, length in zip(tracks, lengths, strict=True)
        ]
        self.present = torch.cat([track.present for track in whole]).to(device)
        self.blocks = [track.clips for track in whole]
        self.starts = torch.tensor([0, *lengths]).cumsum(0)
        room = (
            MOST_BYTES_COPIED
            if device.type == "cpu"
            else SHARE_OF_GPU * torch.cuda.mem_get_info()[0]
        )
        self.is_resident = sum(lengths) * blank.nbytes <= room
        if self.is_resident:
            joined = torch.empty(sum(lengths), *blank.shape, device=device)
            for rows, block in zip(joined.split(list(lengths)), self.blocks, strict=True):
                rows.copy_(block)
            self.blocks = [joined]

    def read(self, rows: Tensor, clips: Tensor | slice = slice(None)) -> Tensor:
        """Return the given clip of each of (batch, window) rows, or all their clips."""
        if self.is_resident:
            return self.blocks[0][rows, clips]
        flat = rows.flatten().cpu()
        videos = torch.searchsorted(self.starts, flat, right=True) - 1
        runs, sizes = (each.tolist() for each in videos.unique_consecutive(return_counts=True))
        wanted = (
            [clips] * len(runs) if isinstance(clips, slice) else clips.flatten().cpu().split(sizes)
        )
        parts = zip(runs, (flat - self.starts[videos]).split(sizes), wanted, strict=True)
        read = torch.cat([self.blocks[video][own, clip] for video, own, clip in parts])
        return read.view(*rows.shape, *read.shape[1:]).to(rows.device)


def feature_tables(
    videos: Sequence[Features], lengths: Sequence[int]
) -> dict[Modality, FeatureTable]:
    """Return a table for each modality that any video has, video before audio."""
    names = sorted({name for video in videos for name in video}, reverse=True)
    return {name: FeatureTable([video.get(name) for video in videos], lengths) for name in names}
