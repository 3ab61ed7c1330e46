"""Showing high dynamic range as an ordinary screen would, after ITU-R BT.2100 and BT.2408."""

import numpy as np
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

Light = NDArray[np.float32]

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
WHITE_NITS, HLG_PEAK_NITS, PQ_PEAK_NITS = 203, 1000, 10_000
# Light up to this share of white is kept as it is, and all that is brighter fits into the rest.
KNEE = 0.6
SCREEN_GAMMA = 2.4
WIDEST_LEVEL = 255 * 256  # What FFmpeg makes of a full signal in 16 bits.
BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(pixels: NDArray[np.uint16], transfer: int) -> NDArray[np.uint8]:
    """Turn (height, width, rgb) in BT.2020's colours, as PQ or HLG, into BT.709's."""
    signal = np.divide(pixels, WIDEST_LEVEL, dtype=np.float32)
    nits = _pq_nits(signal) if transfer == ColorTrc.SMPTE2084 else _hlg_nits(signal)
    light = (nits @ BT2020_TO_BT709.T / WHITE_NITS).clip(0)
    # A pixel's channels are dimmed together, which keeps its hue.
    peak = light.max(-1, keepdims=True).clip(KNEE)
    light *= (1 - (1 - KNEE) ** 2 / (peak + 1 - 2 * KNEE)) / peak
    return np.asarray(np.rint(255 * light ** (1 / SCREEN_GAMMA)), np.uint8)


def _pq_nits(signal: Light) -> Light:
    root = signal ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)
    return np.asarray(PQ_PEAK_NITS * ratio ** (1 / 0.1593017578125))


def _hlg_nits(signal: Light) -> Light:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.asarray(HLG_PEAK_NITS * scene * (scene @ BT2020_LUMINANCE)[..., None] ** 0.2)
