"""Masks that people drew or corrected, in BIDS derivatives folders."""

from pathlib import Path

import numpy as np
from nibabel import affines
from scipy import ndimage

from bids_app.errors import InvalidDatasetError, UnusableScanError, naming
from bids_app.io.images import load_volume
from bids_app.io.scan import Scan
from bids_app.schema import outputs
from bids_app.schema.lesions import GLIOMA, WMH
from bids_app.volume import Box, Grid, Volume

# By a stage's record, the masks that a user may correct, with their endings. The first is also the output's.
CORRECTABLE: dict[str, dict[str, tuple[str, ...]]] = {
    "T1w": {"brain": (outputs.BRAIN_MASK,)},
    GLIOMA.record: {"brain": (GLIOMA.brain_mask,), "lesion": GLIOMA.drawn},
    WMH.record: {"brain": (WMH.brain_mask, GLIOMA.brain_mask), "lesion": WMH.drawn},
}
MIN_SHARE_INSIDE = 0.9
OFF_CENTRE = np.array([0.002, 0.003, 0.005])  # voxels


def find_mask(folder: Path, scan: Scan, endings: tuple[str, ...]) -> Path | None:
    """The scan's mask with the first of these endings that the folder has, compressed or not."""
    for ending in endings:
        beside = (folder / scan.prefix).parent
        names = [f"{scan.prefix.name}_{own}" for own in (ending, ending.removesuffix(".gz"))]
        found = sorted(path for name in names for path in beside.glob(name))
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
    # Each voxel is the mean of points spread through it, a little off centre so that ties fall to one side only.
    counts = np.ceil(np.linalg.norm(to_mask[:3, :3], axis=0) - 1e-3).astype(int)
    box = _box_around(voxels, grid, margin=2 + int(np.linalg.norm(np.linalg.inv(to_mask)[:3, :3])))
    shape, mask = grid.crop(box).shape, np.zeros(grid.shape, bool)
    fine = (
        np.linalg.inv(drawn.affine)
        @ grid.crop(box).affine
        @ affines.from_matvec(np.diag(1 / counts), 0.5 / counts - 0.5 + OFF_CENTRE)
    )
    share = ndimage.affine_transform(inside, fine, 0, tuple(shape * counts), np.float32, order=1, mode="grid-constant")
    mask[box] = share.reshape(np.column_stack([shape, counts]).ravel()).mean(axis=(1, 3, 5)) > 0.5
    return Volume(mask, grid.affine)


def _box_around(voxels: np.ndarray, grid: Grid, margin: int) -> Box:
    low, high = (
        np.clip(corner, 0, grid.shape).astype(int) for corner in (voxels.min(0) - margin, voxels.max(0) + margin)
    )
    return tuple(map(slice, low.tolist(), high.tolist()))
