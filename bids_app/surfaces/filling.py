"""What lies inside each hemisphere's white surface: white matter, the ventricles and the deep grey."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_app.errors import UnusableScanError
from bids_app.image.morphology import dilated
from bids_app.schema import labels
from bids_app.volume import bounding_box

DEEP = (
    *("Lateral-Ventricle", "Inf-Lat-Vent", "choroid-plexus", "Thalamus", "Caudate"),
    *("Putamen", "Pallidum", "Accumbens-area", "VentralDC"),
)
MARGIN = 3  # voxels
MIN_WHITE_MM3 = 20_000


@dataclass(frozen=True)
class Filled:
    """Maps of one hemisphere, in a box of the 1 mm grid."""

    corner: np.ndarray  # the box's first voxel
    inner: np.ndarray  # the probability of lying inside the white surface
    outer: np.ndarray  # and inside the pial surface
    parcels: np.ndarray  # of the cortex voxels, numbered from 1 in either hemisphere


def fill_hemispheres(ids: np.ndarray, white: np.ndarray, cortex: np.ndarray) -> list[Filled]:
    """Left and right, from FreeSurfer's ids and the probabilities of cerebral white matter and cortex."""
    ids, white, cortex = (np.pad(own, MARGIN) for own in (ids, white, cortex))
    classes = labels.to_classes(ids)
    deep = np.isin(np.arange(len(labels.STRUCTURES)), [labels.CLASS[name] for name in DEEP])[classes]
    cerebrum = deep | (classes >= labels.CORTEX) & (classes <= labels.CALLOSUM)
    sides, hemispheres = _sides(ids), []
    for side, name in ((-1, "left"), (1, "right")):
        own = cerebrum & (sides == side)
        if white[own].sum() < MIN_WHITE_MM3:
            raise UnusableScanError(f"the {name} hemisphere has too little white matter for a surface")
        box = bounding_box(own, MARGIN)
        own, grey = own[box], classes[box] == labels.CORTEX
        reach = own | dilated(own) & ~cerebrum[box]
        # Between the deep grey and the white matter, neither one's probability is 1.
        solid = own & ~dilated(grey) & dilated(deep[box]) | own & deep[box]
        inner = np.maximum(white[box] * reach, solid)
        outer = np.maximum((white[box] + cortex[box]) * reach, solid).clip(max=1)
        corner = np.array([edge.start - MARGIN for edge in box])
        hemispheres.append(Filled(corner, inner, outer, (ids[box] % 1000 * (grey & own)).astype(np.uint8)))
    return hemispheres


def _sides(ids: np.ndarray) -> np.ndarray:
    """−1 for left and 1 for right. The callosum and hypointensities, whose ids have no side, take that around them."""
    table = np.zeros(labels.MAX_ID + 1, np.int8)
    for structure in labels.STRUCTURES:
        table[structure.left] -= 1
        table[structure.right] += 1
    table[labels.LEFT_PARCEL_IDS], table[labels.RIGHT_PARCEL_IDS] = -1, 1
    sides = table[ids]
    around = ndimage.gaussian_filter(sides[::3, ::3, ::3].astype(np.float32), 2)
    unsided = np.nonzero((sides == 0) & (ids > 0))
    sides[unsided] = np.where(ndimage.map_coordinates(around, np.divide(unsided, 3), order=1) < 0, -1, 1)
    return sides
