"""Agreement between two segmentations on one grid."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from bids_app.schema import labels


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Dice of two masks; NaN when both are empty."""
    total = int(first.sum()) + int(second.sum())
    return 2 * int((first & second).sum()) / total if total else float("nan")


def hd95(first: np.ndarray, second: np.ndarray, spacing: np.ndarray) -> float:
    """The larger of the two directed 95th percentiles of surface distance, in mm; NaN when a mask is empty."""
    surfaces = [np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in (first, second)]
    if not all(map(len, surfaces)):
        return float("nan")
    return max(float(np.percentile(KDTree(to).query(points)[0], 95)) for points, to in (surfaces, surfaces[::-1]))


def mean_dice(first: np.ndarray, second: np.ndarray, ids: Iterable[int]) -> float:
    """The mean over the labels that either map has."""
    either = (first > 0) | (second > 0)
    first, second = first[either], second[either]
    return float(np.nanmean([dice(first == number, second == number) for number in ids]))


def class_dice(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Dice of two maps of the anatomy network's classes, in which left and right are one."""
    return {
        "cortex": dice(first == labels.CORTEX, second == labels.CORTEX),
        "wm": dice(np.isin(first, labels.CEREBRAL_WHITE), np.isin(second, labels.CEREBRAL_WHITE)),
        "subcortical": mean_dice(first, second, (labels.CLASS[name] for name in labels.SUBCORTICAL)),
    }
