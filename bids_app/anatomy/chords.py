"""Cortical thickness as Park et al. measure it: the shortest chord through each cortex voxel.

The paper does not list its 173 directions, so these are spread evenly over a hemisphere.
"""

import numpy as np

from bids_app.image.jit import jit
from bids_app.volume import Volume

DIRECTIONS = 173
MAX_CHORD_MM = 6.0
STEP_MM = 0.5


def shortest_chords(cortex: Volume) -> Volume:
    """Millimetres in each voxel of a cortex mask, and 0 elsewhere."""
    steps = np.arange(1, round(MAX_CHORD_MM / STEP_MM))
    voxels = np.rint(directions()[:, None] * STEP_MM * steps[:, None] / cortex.grid.spacing).astype(np.int64)
    padded = np.ascontiguousarray(np.pad(cortex.data, np.abs(voxels).max()))
    chords = np.zeros(cortex.data.shape, np.float32)
    offsets = voxels @ np.array(padded.strides)
    chords[cortex.data] = STEP_MM * _fewest_samples(padded.ravel(), np.flatnonzero(padded), offsets)
    return cortex.like(chords)


def trimmed_mean(chords: np.ndarray) -> float:
    """The paper's regional value: the mean without the lowest and the highest tenth."""
    tenth = len(chords) // 10
    return float(np.sort(chords)[tenth : len(chords) - tenth].mean()) if len(chords) else float("nan")


def directions() -> np.ndarray:
    """Unit vectors on a Fibonacci spiral."""
    index = np.arange(DIRECTIONS)
    height, angle = (index + 0.5) / DIRECTIONS, index * np.pi * (3 - np.sqrt(5))
    radius = np.sqrt(1 - height**2)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle), height], axis=1)


@jit
def _fewest_samples(cortex: np.ndarray, voxels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    fewest = np.empty(len(voxels), np.float32)
    for index, voxel in enumerate(voxels):
        best = offsets.shape[1] + 1
        for direction in range(len(offsets)):
            forward = backward = 0
            while forward + 1 < best and cortex[voxel + offsets[direction, forward]]:
                forward += 1
            while forward + backward + 1 < best and cortex[voxel - offsets[direction, backward]]:
                backward += 1
            best = forward + backward + 1
        fewest[index] = best
    return fewest
