import pytest
import torch

from egocast.recognition.dropout import Dropout


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_it_drops_its_share_and_keeps_the_mean(share):
    torch.manual_seed(0)
    kept = Dropout(share)(torch.ones(301, 333))
    assert kept.unique().tolist() == pytest.approx([0, 1 / (1 - share)])
    assert (kept == 0).float().mean() == pytest.approx(share, abs=0.005)


def test_its_draws_follow_pytorchs_generator():
    def twice():
        torch.manual_seed(0)
        return [Dropout(0.5)(torch.ones(99)).tolist() for _ in range(2)]

    first, second = twice()
    assert first != second
    assert twice() == [first, second]
