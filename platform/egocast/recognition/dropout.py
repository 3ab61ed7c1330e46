"""Dropout that is quick on a CPU, where PyTorch's own takes a quarter of a training step."""

import numpy as np
import torch
from torch import Tensor, nn

LEVELS = 2**16


class Dropout(nn.Dropout):
    """Spends 16 random bits on a unit. They are seeded by PyTorch, whose state is all there is."""

    def forward(self, units: Tensor) -> Tensor:
        if not (self.training and self.p and units.is_cpu):
            return super().forward(units)
        generator, count = np.random.SFC64(int(torch.randint(2**62, ()))), units.numel()
        levels = generator.random_raw(count // 4 + 1).view(np.uint16)[:count]
        kept = torch.from_numpy((levels >= int(self.p * LEVELS)).view(np.uint8))
        return units * kept.view(units.shape).to(units.dtype).mul_(1 / (1 - self.p))
