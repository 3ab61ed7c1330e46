import torch

from egocast.core.compute import quick_fp32


def test_quick_fp32_loses_no_precision_and_leaves_pytorch_as_it_was():
    torch.manual_seed(0)
    square, before = torch.randn(256, 256), torch.backends.mkldnn.matmul.fp32_precision
    with quick_fp32():
        product = square @ square
    assert (product - square.double() @ square.double()).abs().max() < 1e-3  # bf16 is off by 0.1.
    assert torch.backends.mkldnn.matmul.fp32_precision == before
