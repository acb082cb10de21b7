"""Masks that people drew or corrected, in BIDS derivatives folders."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from bids_app.errors import InvalidDatasetError, UnusableScanError, naming
from bids_app.io.images import load_volume
from bids_app.io.scan import Scan
from bids_app.volume import Grid, Volume

LESION = ("label-L_mask", "label-L_desc-*_mask")
BRAIN = {"T1w": ("desc-brain_mask",), "FLAIR": ("desc-flairbrain_mask",)}
MIN_SHARE_INSIDE = 0.9


def find_mask(folder: Path, scan: Scan, endings: tuple[str, ...]) -> Path | None:
    """The scan's mask with the first of these endings that the folder has."""
    for ending in endings:
        beside = (folder / scan.prefix).parent
        found = sorted(path for end in ("nii", "nii.gz") for path in beside.glob(f"{scan.prefix.name}_{ending}.{end}"))
        if len(found) > 1:
            raise InvalidDatasetError(f"{' and '.join(map(str, found))} are both masks of this scan. Keep one")
        if found:
            return found[0]
    return None


def load_mask(path: Path, grid: Grid) -> Volume:
    """The mask on a scan's grid, by its affine. Every label counts; a map of fractions is cut at a half."""
    with naming(path):
        drawn = load_volume(path)
        inside = drawn.data >= 0.5
        if drawn.data.min() <= -0.5 or len(np.unique(drawn.data[drawn.data > 1.01].round())) > 12:
            raise UnusableScanError("it holds an image's intensities rather than a mask")
        to_mask = np.linalg.inv(drawn.affine) @ grid.affine
        if inside.shape == grid.shape and np.allclose(to_mask, np.eye(4), atol=1e-3):
            return Volume(inside, grid.affine)
        places = np.argwhere(inside) if inside.any() else np.array([inside.shape]) / 2
        voxels = (places - to_mask[:3, 3]) @ np.linalg.inv(to_mask[:3, :3]).T
        if ((voxels > -1) & (voxels < grid.shape)).all(axis=1).mean() < MIN_SHARE_INSIDE:
            raise UnusableScanError("the mask does not overlap the scan. Check that its header is of the scan's space")
    share = ndimage.affine_transform(inside, to_mask, 0, grid.shape, np.float32, order=1, mode="grid-constant")
    return Volume(share > 0.4999, grid.affine)
