"""One axis order and one intensity convention for every scan."""

import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.volume import Volume, in_c_order

RAS = np.eye(4)


def conform(scan: Volume) -> tuple[Volume, float]:
    """The scan in RAS+ axis order, with its background at 0 and bright tissue near 1; and the divisor used.

    The voxels are not interpolated: each later step resamples once, to the grid that it needs.
    """
    scan = scan.oriented(RAS)
    data = in_c_order(scan.data, np.float32, copy=True)
    floor, fill = _floor_and_fill(data[::2, ::2, ::2])
    if fill > floor:
        data[data == fill] = floor
    data -= np.float32(floor)
    data.clip(min=0, out=data)
    if not data[::2, ::2, ::2].any():
        raise UnusableScanError("the image is blank: its voxels all have one value")
    scale = bright_level(data[::2, ::2, ::2])
    data /= scale
    return scan.like(data), scale


def bright_level(data: np.ndarray) -> float:
    """The intensity of bright tissue, whatever the amount of empty space around the head."""
    usual = np.minimum(data, np.percentile(data[data > 0], 99.5))  # a few extreme voxels must not set the mean
    return float(np.percentile(usual[usual >= min(usual.mean(), usual.max())], 98))


def _floor_and_fill(sample: np.ndarray) -> tuple[float, float]:
    """The value that stands for no signal, and the one that fills the background.

    They differ when a scan was z-scored inside a mask, which leaves the background amid the brain's values.
    """
    faces = np.concatenate([sample.take([0, -1], axis).ravel() for axis in range(3)])
    fill = float(np.percentile(faces, 50, method="nearest"))
    signal = sample[sample != fill]
    if not 0 < signal.size < 0.8 * sample.size:
        floor = float(np.percentile(sample, 1))
        return floor, floor
    lowest, low, high = np.percentile(signal, [0.01, 10, 99])
    return float(lowest - 0.03 * (high - lowest)) if fill - low > 0.15 * (high - low) else fill, fill
