"""One axis order and one intensity convention for every scan."""

import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.volume import Volume

RAS = np.eye(4)


def conform(scan: Volume) -> tuple[Volume, float]:
    """The scan in RAS+ axis order, with its background at 0 and bright tissue near 1; and the divisor used.

    The voxels are not interpolated: each later step resamples once, to the grid that it needs.
    """
    scan = scan.oriented(RAS)
    sample = scan.data[::2, ::2, ::2]
    floor = np.float32(np.percentile(sample, 1))
    data = np.maximum(scan.data - floor, 0, order="C")
    if floor < 0 and np.mean(sample == 0) > 0.2:  # z-scored inside a mask: zero is the background
        data[scan.data == 0] = 0
    if not data[::2, ::2, ::2].any():
        raise UnusableScanError("the image is blank: its voxels all have one value")
    scale = bright_level(data[::2, ::2, ::2])
    data /= scale
    return scan.like(data), scale


def bright_level(data: np.ndarray) -> float:
    """The intensity of bright tissue, whatever the amount of empty space around the head."""
    return float(np.percentile(data[data >= data.mean()], 98))
