"""Putting FLAIR intensities on one scale, on which normal tissue is near 1.

`nyul` matches percentiles to the training set's (Nyúl et al. 2000), as Korfiatis et al. do. A tumour moves the upper
percentiles, so `wm` matches the level and spread of normal-appearing tissue, which a tumour hardly moves. `mode`
matches only the level, for a network that goes on to measure the white matter itself.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import interpolate, ndimage

from bids_app.errors import UnusableScanError

PERCENTILES = (1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 99)
SPREAD = 0.08  # a usual median distance from the mode
DARKEST = 0.02  # since 0 stands for outside the brain


def normal_level(values: np.ndarray) -> float:
    """The mode of a brain's intensities, which is that of its white matter and the grey matter that resembles it."""
    low, high = np.percentile(values, (25, 75))
    counts, edges = np.histogram(values, 900, (2 * low - high, 2 * high - low))
    peak = ndimage.gaussian_filter1d(counts.astype(float), 80).argmax()
    return float(edges[peak : peak + 2].mean())


def learn_landmarks(brains: Iterable[np.ndarray]) -> dict[str, float]:
    """The mean of each percentile once the outer two are aligned, in units of the median."""
    own = np.array([np.percentile(values, PERCENTILES) / np.median(values) for values in brains])
    low, high = own[:, :1], own[:, -1:]
    standard = low.mean() + ((own - low) / (high - low)).mean(axis=0) * (high - low).mean()
    return {f"p{percentile}": float(level) for percentile, level in zip(PERCENTILES, standard, strict=True)}


def standardise(image: np.ndarray, values: np.ndarray, form: str, landmarks: Mapping[str, float]) -> np.ndarray:
    """Map an image by the statistics of `values`, its intensities inside the brain."""
    own, first = np.unique(np.percentile(values, PERCENTILES), return_index=True)
    if len(own) < len(PERCENTILES) / 2:
        raise UnusableScanError("the brain has almost no contrast. It may be a mask")
    if form == "mode":
        return (image / np.float32(normal_level(values))).clip(min=DARKEST)
    if form == "wm":
        level = normal_level(values)
        return (1 + (image - level) * float(SPREAD / np.median(np.abs(values - level)))).clip(min=DARKEST)
    standard = np.array([landmarks[f"p{percentile}"] for percentile in PERCENTILES])[first]
    return interpolate.make_interp_spline(own, standard, k=1)(image).clip(min=DARKEST).astype(np.float32)
