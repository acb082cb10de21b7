"""How large lesions are, and where they lie."""

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial import KDTree

from bids_app.image.morphology import eroded
from bids_app.image.registration import resample
from bids_app.schema import labels
from bids_app.schema.lesions import GLIOMA, INFRATENTORIAL, PERIVENTRICULAR_MM, WMH_DEPTHS, WMH_LOBES
from bids_app.volume import Volume, bounding_box

MIN_TOUCH_ML, MIN_TOUCH_SHARE = 0.1, 0.02  # a region is touched from either
HINDBRAIN = [7, 8, 15, 16, 46, 47]  # cerebellum, fourth ventricle and brain stem


def volume_rows(lesion: Volume, region: str = GLIOMA.region) -> pd.DataFrame:
    cropped = lesion.data[bounding_box(lesion.data)] if lesion.data.any() else lesion.data[:1, :1, :1]
    components, count = ndimage.label(cropped, np.ones((3, 3, 3)))
    ml = np.bincount(components[cropped], minlength=1) * lesion.grid.voxel_volume / 1000
    values = {"volume_ml": ml.sum(), "largest_component_ml": ml.max(), "components": count}
    return pd.DataFrame({"region": region, "measure": list(values), "value": list(values.values())})


def depth_rows(lesion: Volume, ventricles: Volume) -> pd.DataFrame:
    """The volume near the lateral ventricles and far from them, voxel by voxel. Both are NaN without ventricles."""
    volumes = np.full(2, np.nan)
    if ventricles.data.any():
        wall = _millimetres(ventricles.like(ventricles.data & ~eroded(ventricles.data)))
        distance = KDTree(wall).query(_millimetres(lesion), distance_upper_bound=PERIVENTRICULAR_MM + 1)[0]
        deep = distance - ventricles.grid.spacing.min() / 2 > PERIVENTRICULAR_MM
        volumes = np.bincount(deep, minlength=2) * lesion.grid.voxel_volume / 1000
    return pd.DataFrame({"region": WMH_DEPTHS, "measure": "volume_ml", "value": volumes})


def lobe_volumes(lesion: Volume, to_t1w: np.ndarray, ids: Volume) -> pd.DataFrame:
    """Each voxel goes to the nearest of the four lobes' cortex and the hindbrain, so the volumes add up."""
    parts = [*(labels.REGIONS[lobe] for lobe in WMH_LOBES.values()), HINDBRAIN]
    places = [_millimetres(ids.like(np.isin(ids.data, own)))[::5] for own in parts]
    nearest = KDTree(np.concatenate(places)).query(apply_affine(to_t1w, _millimetres(lesion)))[1]
    counts = np.bincount(np.repeat(range(len(parts)), list(map(len, places)))[nearest], minlength=len(parts))
    return pd.DataFrame({"region": [*WMH_LOBES, INFRATENTORIAL], "lesion_ml": counts * lesion.grid.voxel_volume / 1000})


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


def _millimetres(mask: Volume) -> np.ndarray:
    return apply_affine(mask.affine, np.argwhere(mask.data))
