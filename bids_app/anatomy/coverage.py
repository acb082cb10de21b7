"""What a scan cannot measure: regions that its edges cut, and thickness when its voxels are coarse."""

import numpy as np
import pandas as pd

from bids_app.anatomy import labels
from bids_app.errors import UnusableScanError
from bids_app.volume import Grid, Volume, bounding_box

MAX_THICKNESS_VOXEL_MM = 1.5
MAX_VOXEL_MM = 4.0
TOLERANCE = 1.02
CUT_MM2 = 600  # of brain on one face; a face that only touches the brain has less
SLAB_MM2 = 9000
CUT_REGION = 0.05  # area on the face, over the region's volume to the power 2/3


def require_fine_voxels(grid: Grid) -> None:
    if grid.spacing.max() > MAX_VOXEL_MM * TOLERANCE:
        raise UnusableScanError(
            f"its {grid.spacing.max():.3g} mm slices are too thick; the limit is {MAX_VOXEL_MM:g} mm"
        )


def cut_faces(scan: Volume, tissue: Volume) -> np.ndarray:
    """The values of `tissue` on those faces of the imaged box that pass through the brain, one for each mm²."""
    imaged = scan.grid.crop(bounding_box(scan.data > 0))
    corners = np.array([[-0.5] * 3, np.array(imaged.shape) - 0.5])
    low, high = np.c_[corners, [1, 1]] @ (np.linalg.inv(tissue.affine) @ imaged.affine).T
    faces = [
        tissue.data.take(index, axis)
        for axis, size in enumerate(tissue.data.shape)
        for index in (round(low[axis] + 1.4), round(high[axis] - 1.4))  # the outermost voxels are only partly filled
        if 0 <= index < size
    ]
    return np.concatenate(
        [np.zeros(0, tissue.data.dtype), *(face[face > 0] for face in faces if (face > 0).sum() > CUT_MM2)]
    )


def require_whole_brain(scan: Volume, mask: Volume) -> None:
    if len(cut_faces(scan, mask)) > SLAB_MM2:
        raise UnusableScanError("the field of view is a slab that covers only part of the brain")


def withhold(table: pd.DataFrame, scan: Volume, ids: Volume) -> tuple[pd.DataFrame, list[str]]:
    """The table without the values that would be wrong, and the reasons."""
    table, reasons = table.copy(), []
    coarsest = scan.grid.spacing.max()
    if coarsest > MAX_THICKNESS_VOXEL_MM * TOLERANCE:
        table.loc[table["measure"] != "volume", "value"] = np.nan
        reasons.append(
            f"Thickness is n/a: it needs voxels up to {MAX_THICKNESS_VOXEL_MM} mm; these are {coarsest:.3g} mm. "
            "Do not pool these volumes with those of 1 mm scans."
        )
    on_faces = np.bincount(cut_faces(scan, ids), minlength=labels.MAX_ID + 1)
    if on_faces.any():
        sizes = np.bincount(ids.data.ravel(), minlength=labels.MAX_ID + 1)
        cut = [
            name
            for name, own in labels.REGIONS.items()
            if on_faces[own].sum() >= CUT_REGION * sizes[own].sum() ** (2 / 3)
        ]
        table.loc[table["region"].isin(["ICV", *cut]), "value"] = np.nan
        reasons.append(f"The field of view cuts the brain, so these are n/a: {', '.join(['ICV', *cut])}.")
    return table, reasons
