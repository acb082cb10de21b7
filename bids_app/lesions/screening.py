"""Refusing what is not a FLAIR scan, and flagging what makes a lesion's volume doubtful."""

import numpy as np
from scipy import ndimage

from bids_app.errors import UnusableScanError
from bids_app.volume import Volume, bounding_box

USUAL_SLICE_MM = 7.2
MIN_OUTER_OVER_DEEP, MAX_RIM_OVER_DEEP = 0.89, 1.38  # 51 FLAIR scans had at least 0.91, and at most 1.28
MIN_EXTENT_MM = 100  # of a whole brain along any axis
CUT_MM2 = 100


def contrasts(head: Volume, share: Volume) -> tuple[float, float]:
    """Two ratios to the usual intensity deep in the brain: that of the layer with most cortex, and its bright end.

    Cortex is darker than white matter only in T1w, and the CSF around it is bright only in T2w.
    """
    step = max(1, round(2 / head.grid.spacing[0]))
    image, inside = head.data[::step, ::step, ::step], share.data[::step, ::step, ::step] > 0.5
    depth = ndimage.distance_transform_edt(inside, step * head.grid.spacing)
    deep, outer = np.percentile(image[(depth > 14) & (depth < 28)], 60), image[(depth > 4) & (depth < 10)]
    return float(np.percentile(outer, 65) / deep), float(np.percentile(outer, 80) / deep)


def require_flair_contrast(head: Volume, share: Volume) -> None:
    outer, rim = contrasts(head, share)
    if outer < MIN_OUTER_OVER_DEEP:
        raise UnusableScanError("the cortex is much darker than white matter, so this is not FLAIR. It may be T1w")
    if rim > MAX_RIM_OVER_DEEP:
        raise UnusableScanError("the CSF is bright, so this is not FLAIR. It may be T2w")


def cautions(tumour: Volume, mask: Volume) -> list[str]:
    flags, spacing = [], tumour.grid.spacing
    if spacing.max() > USUAL_SLICE_MM:
        flags.append(f"The slices are {spacing.max():.3g} mm thick; the model learnt from at most 7 mm.")
    on_edges = sum(tumour.data.take([0, -1], axis).sum() * spacing.prod() / spacing[axis] for axis in range(3))
    if on_edges > CUT_MM2:
        flags.append("The lesion reaches the edge of the image, so its volume is a lower bound.")
    elif min(side.stop - side.start for side in bounding_box(mask.data)) < MIN_EXTENT_MM:
        flags.append("The image covers only part of the brain, so the lesion's volume is a lower bound.")
    return flags
