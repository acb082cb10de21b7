"""Refusing what is not a FLAIR scan, and flagging what makes a lesion's volume doubtful."""

import numpy as np
from scipy import ndimage

from bids_app.errors import UnusableScanError
from bids_app.image import pose
from bids_app.image.registration import load_template
from bids_app.schema.flags import Flag
from bids_app.schema.limits import against_limit
from bids_app.settings import Lesion
from bids_app.volume import Grid, Volume, bounding_box

THICKEST_SLICE_MM = {"glioma": 7, "wmh": 8}  # in training
MIN_OUTER_OVER_DEEP, USUAL_OUTER_OVER_DEEP, MAX_RIM_OVER_DEEP = 0.8, 0.91, 1.38
MIN_EXTENT_MM = 100  # of a whole brain along any axis
CUT_MM2, CUT_BRAIN_MM2 = 100, 10_000  # on the edge of the image. The brain has that much about 2 cm under its top
BOTTOM = 4  # of the six faces, in RAS+ order
MAX_MASK_ML = 2300


def require_brain(scan: Volume, mask: Volume, *, corrected: bool = False) -> None:
    """Refuse a wrong header, with which the mask takes in the face. A corrected mask may have any size."""
    share = mask.at_spacing(3)
    head, inside = scan.on(share.grid), share.data > 0.5
    levelled = np.minimum(head.data, np.median(head.data[inside]))  # or a tumour would turn the fit
    pose.require_possible_pose(pose.find_pose(head.like(levelled * inside), load_template()))
    if (ml := mask.data.sum() * mask.grid.voxel_volume / 1000) > MAX_MASK_ML and not corrected:
        raise UnusableScanError(
            f"its brain mask is as large as a head ({ml:.0f} mL; the limit is {MAX_MASK_ML}). "
            "Check the header's orientation and voxel size, or give a corrected mask"
        )


def check_contrast(head: Volume, share: Volume) -> list[Flag]:
    """Compares the layer with most cortex with the deep brain.

    In T2w its CSF is bright. In T1w it is darker, but so it is in some FLAIR: between the two, a flag is returned.
    """
    step = max(1, round(2 / head.grid.spacing[0]))
    image, inside = head.data[::step, ::step, ::step], share.data[::step, ::step, ::step] > 0.5
    depth = ndimage.distance_transform_edt(inside, step * head.grid.spacing)
    image = image / np.percentile(image[(depth > 14) & (depth < 28)], 60)
    outer, rim = np.percentile(image[(depth > 4) & (depth < 10)], (65, 80))
    if outer < MIN_OUTER_OVER_DEEP:
        raise UnusableScanError("the cortex is much darker than white matter, so this is not FLAIR. It may be T1w")
    if rim > MAX_RIM_OVER_DEEP:
        raise UnusableScanError("the CSF is bright, so this is not FLAIR. It may be T2w")
    passed = against_limit("their ratio", outer, USUAL_OUTER_OVER_DEEP)
    doubt = Flag(
        "doubtful_contrast", f"The cortex is darker than white matter ({passed}); check that this is not a T1w scan."
    )
    return [doubt] if outer < USUAL_OUTER_OVER_DEEP else []


def cautions(lesion: Volume, mask: Volume, kind: Lesion = "glioma") -> list[Flag]:
    flags, spacing = [], lesion.grid.spacing
    if spacing.max() > (thickest := THICKEST_SLICE_MM[kind]) + 0.2:
        message = f"The slices are {spacing.max():.3g} mm thick; the model learnt from at most {thickest} mm."
        flags.append(Flag("coarse_voxels", message))
    if (on_edges := _on_faces_mm2(lesion).sum()) > CUT_MM2:
        cause = f"The lesion reaches the edge of the image (over {on_edges:.0f} mm²; the limit is {CUT_MM2})"
        flags.append(Flag("cut_lesion", f"{cause}, so its volume is a lower bound."))
    if shortfall := _shortfall(mask, lesion.grid):
        cause = f"The image covers only part of the brain ({shortfall})"
        flags.append(Flag("cut_brain", f"{cause}, so the lesion's volume is a lower bound."))
    return flags


def _shortfall(mask: Volume, grid: Grid) -> str | None:
    """A cut at the bottom is usual, and takes little cerebral white matter."""
    if (extent := min(side.stop - side.start for side in bounding_box(mask.data))) < MIN_EXTENT_MM:
        return f"{extent} mm; the limit is {MIN_EXTENT_MM}"
    cut = np.delete(_on_faces_mm2(mask.on(grid, "nearest")), BOTTOM).max()
    return f"its edge cuts {cut:.0f} mm²; the limit is {CUT_BRAIN_MM2}" if cut > CUT_BRAIN_MM2 else None


def _on_faces_mm2(mask: Volume) -> np.ndarray:
    """The mask's area in the first and the last slice of each axis."""
    areas = mask.grid.spacing.prod() / mask.grid.spacing
    return np.array([mask.data.take(end, axis).sum() * areas[axis] for axis in range(3) for end in (0, -1)])
