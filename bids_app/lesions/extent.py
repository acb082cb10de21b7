"""How large a lesion is, and which of a T1w scan's regions it touches."""

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_app.image.registration import resample
from bids_app.schema import labels
from bids_app.volume import Volume, bounding_box

MIN_TOUCH_ML, MIN_TOUCH_SHARE = 0.1, 0.02  # a region is touched from either


def volume_rows(lesion: Volume) -> pd.DataFrame:
    cropped = lesion.data[bounding_box(lesion.data)] if lesion.data.any() else lesion.data[:1, :1, :1]
    components, count = ndimage.label(cropped, np.ones((3, 3, 3)))
    ml = np.bincount(components[cropped], minlength=1) * lesion.grid.voxel_volume / 1000
    values = {"volume_ml": ml.sum(), "largest_component_ml": ml.max(), "components": count}
    return pd.DataFrame({"region": "Lesion", "measure": list(values), "value": list(values.values())})


def touched_regions(lesion: Volume, to_t1w: np.ndarray, ids: Volume) -> pd.DataFrame:
    """The lesion's volume in each region that it touches, and the share of the region that this is."""
    inside = resample(lesion.like(lesion.data.astype(np.float32)), to_t1w, ids.grid).data > 0.5
    whole, covered = (
        np.bincount(numbers, minlength=labels.MAX_ID + 1) for numbers in (ids.data.ravel(), ids.data[inside])
    )
    rows = [
        (name, covered[own].sum() * ids.grid.voxel_volume / 1000, covered[own].sum() / max(whole[own].sum(), 1))
        for name, own in labels.REGIONS.items()
    ]
    table = pd.DataFrame(rows, columns=["region", "lesion_ml", "share"])
    touched = (table["lesion_ml"] >= MIN_TOUCH_ML) | (table["share"] >= MIN_TOUCH_SHARE)
    return table[touched].sort_values("share", ascending=False)
