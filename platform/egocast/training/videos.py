"""The rows of many videos, laid end to end."""

from collections.abc import Sequence, Sized

import torch
from torch import Tensor, nn


class VideoBounds(nn.Module):
    """Knows, on the training device, where each row's video starts and stops."""

    first: Tensor
    last: Tensor

    def __init__(self, videos: Sequence[Sized]) -> None:
        super().__init__()
        sizes = torch.tensor([len(video) for video in videos])
        stops = sizes.cumsum(0)
        self.register_buffer("first", (stops - sizes).repeat_interleave(sizes), persistent=False)
        self.register_buffer("last", (stops - 1).repeat_interleave(sizes), persistent=False)

    def forward(
        self, rows: Tensor, *, size: int, position: int | Tensor, ahead: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the (batch, size) rows around each row, and which of them lie within its video.

        A window at an edge repeats the first or last row. Its video ends no more than `ahead` on.
        """
        first, last = self.first[rows], self.last[rows]
        if ahead is not None:
            last = torch.minimum(last, rows + ahead)
        wanted = (rows - position)[:, None] + torch.arange(size, device=rows.device)
        windows = wanted.clamp(first[:, None], last[:, None])
        return windows, windows == wanted
