"""Agreement between two segmentations on one grid."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from bids_app.image.morphology import dilated, eroded
from bids_app.schema import labels


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """Dice of two masks; NaN when both are empty."""
    total = int(first.sum()) + int(second.sum())
    return 2 * int((first & second).sum()) / total if total else float("nan")


def hd95(first: np.ndarray, second: np.ndarray, spacing: np.ndarray) -> float:
    """The larger of the two directed 95th percentiles of surface distance, in mm; NaN when a mask is empty."""
    surfaces = [own & ~eroded(own) for own in (np.pad(first, 1), np.pad(second, 1))]
    if not all(own.any() for own in surfaces):
        return float("nan")
    return max(float(np.percentile(_distances(own, other, spacing), 95)) for own, other in (surfaces, surfaces[::-1]))


def _distances(surface: np.ndarray, other: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """To the other's nearest voxel. Most lie on it or beside it, and need no search."""
    beside = dilated(other) if np.allclose(spacing, spacing[0], rtol=1e-4) else other
    known, far = np.where(other[surface & beside], 0, spacing[0]), surface & ~beside
    tree = KDTree(np.argwhere(other) * spacing, 32, compact_nodes=False, balanced_tree=False)
    return np.r_[known, tree.query(np.argwhere(far) * spacing)[0]]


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
