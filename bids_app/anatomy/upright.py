"""A second look at the deep grey matter, in the template's pose.

The cortex folds every way, so the network reads it alike in any pose, and best on the scan's own voxels. The deep
structures' faint borders it knows by their usual direction: seen 35° askew, a hippocampus loses an eighth.
"""

from collections.abc import Callable, Iterator

import numpy as np
from nibabel import affines

from bids_app.image import pose
from bids_app.image.interpolation import affine_transform, interpolate_rows
from bids_app.image.jit import inlined, jit
from bids_app.schema import labels
from bids_app.volume import Grid, Volume, planes_of

DEEP = (*labels.SUBCORTICAL, "VentralDC", "Inf-Lat-Vent")
IS_DEEP = np.array([structure.name in DEEP for structure in labels.STRUCTURES])
CENTRE_MM, HALF_SIZE_MM = np.array([0, -9, -5]), np.array([46, 42, 38])  # of their box in the template
CONTEXT = 7  # voxels around it
POSSIBLE = np.log(0.02)  # the odds of the likeliest deep structure against the likeliest other
SPLINE_REACH = 6  # voxels, beyond which a cubic spline is hardly changed


def with_deep_structures_reread(
    planes: Iterator[np.ndarray],
    brain: Volume,
    mask: np.ndarray,
    to_template: np.ndarray,
    run: Callable[[Volume, np.ndarray], Iterator[np.ndarray]],
) -> Iterator[np.ndarray]:
    """The mask's planes, with new logits where either look may see a deep structure. `run` gives such planes."""
    grid = _upright_grid(brain, to_template)
    part = brain.crop(brain.grid.around(grid.widened(SPLINE_REACH)))
    image = affine_transform(part.data, np.linalg.inv(part.affine) @ grid.affine, grid.shape, order=3).clip(min=0)
    core = Grid(tuple(size - 2 * CONTEXT + 1 for size in grid.shape), grid.widened(-CONTEXT).affine)
    where = np.pad(np.ones(core.shape, bool), (CONTEXT, CONTEXT - 1))
    upright = np.concatenate(list(run(Volume(image, grid.affine), where))).reshape(*core.shape, -1)
    for outputs, points in zip(planes, planes_of(mask, np.linalg.inv(core.affine) @ brain.affine), strict=True):
        replace_deep(outputs, upright, points, IS_DEEP)
        yield outputs


@jit
def replace_deep(outputs: np.ndarray, upright: np.ndarray, points: np.ndarray, is_deep: np.ndarray) -> None:
    """`points` are those of the outputs' rows in `upright`, which is (x, y, z, outputs)."""
    x, y, z = upright.shape[:3]
    inside = np.empty(len(points), np.bool_)
    for row in range(len(points)):
        inside[row] = 0 <= points[row, 0] < x - 1 and 0 <= points[row, 1] < y - 1 and 0 <= points[row, 2] < z - 1
    rows = np.flatnonzero(inside)
    second = interpolate_rows(upright, points[rows])
    for index, row in enumerate(rows):
        if _may_be_deep(second, index, is_deep) or _may_be_deep(outputs, row, is_deep):
            for column in range(len(is_deep)):
                outputs[row, column] = second[index, column]


@inlined
def _may_be_deep(logits: np.ndarray, row: int, is_deep: np.ndarray) -> bool:
    deep = other = -np.inf
    for column in range(len(is_deep)):
        if is_deep[column]:
            deep = max(deep, logits[row, column])
        else:
            other = max(other, logits[row, column])
    return deep - other > POSSIBLE


def _upright_grid(brain: Volume, to_template: np.ndarray) -> Grid:
    """The head keeps its size, and so its voxels stay 1 mm."""
    to_voxels = np.linalg.inv(to_template @ brain.affine)
    turn = pose.rotation_of(to_voxels)
    half = (HALF_SIZE_MM * np.diag(turn.T @ to_voxels[:3, :3])).round() + CONTEXT
    first = affines.apply_affine(to_voxels, CENTRE_MM) - turn @ half
    return Grid(tuple(int(2 * side) for side in half), brain.affine @ affines.from_matvec(turn, first))
