"""The grid on which a brain is measured: 1 mm, along the scan's own axes, and cropped to its mask."""

import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.volume import Volume, bounding_box

STRIDE = 8  # of the anatomy network
MIN_BRAIN_ML, MAX_BRAIN_ML = 200, 3500


def adopt(drawn: Volume) -> Volume:
    """A corrected mask, from the scan's grid to that of the network's masks."""
    if not MIN_BRAIN_ML <= (ml := drawn.data.sum() * drawn.grid.voxel_volume / 1000) <= MAX_BRAIN_ML:
        raise UnusableScanError(
            f"a mask of {ml:.0f} mL is no brain; the limits are {MIN_BRAIN_ML} and {MAX_BRAIN_ML} mL"
        )
    share = drawn.at_spacing(1)
    return cropped(share.like(share.data > 0.5))


def cropped(mask: Volume) -> Volume:
    """The network's answer depends a little on where its strides fall, so they are counted from the brain's centre."""
    profiles = [np.count_nonzero(mask.data, others) for others in ((1, 2), (0, 2), (0, 1))]
    centre = [round(np.average(np.arange(len(own)), weights=own)) for own in profiles]
    box = zip(bounding_box(mask.data), centre, strict=True)
    return mask.on(
        mask.grid.crop(
            tuple(slice(side.start - 2 - (side.start - 2 - at) % STRIDE, side.stop + 2) for side, at in box)
        ),
        "nearest",
    )
