"""Binary morphology."""

import numpy as np
from scipy import ndimage


def largest_component(mask: np.ndarray) -> np.ndarray:
    components, count = ndimage.label(mask)
    return components == 1 + np.bincount(components[mask])[1:].argmax() if count else mask


def filled(mask: np.ndarray) -> np.ndarray:
    """The mask with its cavities filled."""
    return ~largest_component(np.pad(~mask, 1, constant_values=True))[1:-1, 1:-1, 1:-1]


def eroded(mask: np.ndarray) -> np.ndarray:
    """The voxels whose six neighbours are all in the mask. The array wraps around."""
    core = mask.copy()
    for axis in range(3):
        inner, whole = np.moveaxis(core, axis, 0), np.moveaxis(mask, axis, 0)
        inner[1:] &= whole[:-1]
        inner[:-1] &= whole[1:]
        inner[[0, -1]] &= whole[[-1, 0]]
    return core


def grown(mask: np.ndarray, voxels: int) -> np.ndarray:
    """Dilated by a cube of side 2 × voxels + 1. The reach doubles at each step, which SciPy's filter cannot do."""
    mask = mask.copy()
    for axis in range(3):
        view, reach = np.moveaxis(mask, axis, 0), 0
        while step := min(reach + 1, voxels - reach):
            view[step:] |= view[:-step]
            view[:-step] |= view[step:]
            reach += step
    return mask


def dilated(mask: np.ndarray) -> np.ndarray:
    return ~eroded(~mask)


def large_components(mask: np.ndarray, voxels: float) -> np.ndarray:
    """Those of more than this size. Voxels that share a corner are connected."""
    components, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    return (np.bincount(components[mask], minlength=1) > voxels)[components]
