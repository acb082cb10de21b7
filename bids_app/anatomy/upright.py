"""A second look at the deep grey matter, in the template's pose.

The cortex folds every way, so the network reads it alike in any pose, and best on the scan's own voxels. The deep
structures' faint borders it knows by their usual direction: seen 35° askew, a hippocampus loses an eighth.
"""

from collections.abc import Callable

import numpy as np
import torch
from nibabel import affines
from scipy import ndimage
from torch.nn import functional

from bids_app.image import pose
from bids_app.networks.inference import corners, transformed
from bids_app.schema import labels
from bids_app.volume import Grid, Volume

CLASSES = len(labels.STRUCTURES)
DEEP = [labels.CLASS[name] for name in (*labels.SUBCORTICAL, "VentralDC", "Inf-Lat-Vent")]
CENTRE_MM, HALF_SIZE_MM = np.array([0, -9, -5]), np.array([46, 42, 38])  # of their box in the template
CONTEXT = 7  # voxels around it
POSSIBLE = 0.02


def reread_deep_structures(
    outputs: torch.Tensor,
    brain: Volume,
    mask: np.ndarray,
    to_template: np.ndarray,
    run: Callable[[Volume], torch.Tensor],
) -> None:
    """Replace the logits of the mask's voxels that either look may count as deep. `run` gives a row for each voxel."""
    grid = _upright_grid(brain, to_template)
    to_scan = np.linalg.inv(brain.affine) @ grid.affine
    image = ndimage.affine_transform(brain.data, to_scan, output_shape=grid.shape).clip(min=0)
    upright = run(Volume(image, grid.affine))[:, :CLASSES].contiguous()
    points = transformed(np.linalg.inv(to_scan), torch.from_numpy(np.argwhere(mask)).float())
    rows = ((points >= CONTEXT) & (points < torch.tensor(grid.shape) - CONTEXT)).all(dim=1).nonzero()[:, 0]
    around, weights = corners(torch.arange(image.size).reshape(grid.shape), points[rows])
    logits = functional.embedding_bag(around, upright, per_sample_weights=weights, mode="sum")
    deep = (
        torch.maximum(*(each.softmax(dim=1)[:, DEEP].sum(1) for each in (logits, outputs[rows, :CLASSES]))) > POSSIBLE
    )
    outputs[rows[deep], :CLASSES] = logits[deep]


def _upright_grid(brain: Volume, to_template: np.ndarray) -> Grid:
    """The head keeps its size, and so its voxels stay 1 mm."""
    to_voxels = np.linalg.inv(to_template @ brain.affine)
    turn = pose.rotation_of(to_voxels)
    half = (HALF_SIZE_MM * np.diag(turn.T @ to_voxels[:3, :3])).round() + CONTEXT
    first = affines.apply_affine(to_voxels, CENTRE_MM) - turn @ half
    return Grid(tuple(int(2 * side) for side in half), brain.affine @ affines.from_matvec(turn, first))
