"""Random fields that cost a patch next to nothing."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from scipy import fft, ndimage

from bids_app.training.augment import Rng

PERIOD = 160  # voxels


def texture(rng: Rng, shape: Sequence[int], sigma: float) -> torch.Tensor:
    """Standard normal noise, smoothed over `sigma` voxels. Each `sigma` keeps a large field, of which this is a cut."""
    starts = rng.integers(PERIOD - np.array(shape) + 1)
    return _field(sigma)[*map(slice, starts, starts + shape)] * float(rng.choice((-1, 1)))


def ramp(values: torch.Tensor, low: float, high: float) -> torch.Tensor:
    """0 at `low`, 1 at `high`, and flat beyond them."""
    return ((values - low) / (high - low)).clamp_(0, 1)


@cache
def _field(sigma: float) -> torch.Tensor:
    white = np.random.default_rng(round(100 * sigma)).standard_normal((PERIOD,) * 3, np.float32)
    field = fft.irfftn(ndimage.fourier_gaussian(fft.rfftn(white), sigma, PERIOD))
    return torch.from_numpy((field - field.mean()) / field.std()).float()
