"""One scan's results against FreeSurfer's."""

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_app.errors import UnusableScanError
from bids_app.image.registration import resample
from bids_app.io.freesurfer import is_dkt
from bids_app.schema import labels
from bids_app.stats.overlap import dice, hd95
from bids_app.volume import Volume

MIN_BRAIN_DICE = 0.7
MARGIN_VOXELS = 12


def on_one_grid(ours: Volume, reference: Volume) -> tuple[Volume, Volume]:
    """Both label maps on our grid, widened so that brain which we missed still counts against us."""
    grid = ours.grid.widened(MARGIN_VOXELS)
    ours = ours.on(grid, "nearest")
    reference = resample(reference.like(reference.data.round().astype(np.int16)), np.eye(4), grid, labels=True)
    if not dice(ours.data > 0, reference.data > 0) >= MIN_BRAIN_DICE:
        raise UnusableScanError("its labels do not lie on this brain, so they come from another scan")
    return ours, reference


def overlap_rows(ours: Volume, reference: Volume) -> pd.DataFrame:
    """Dice and HD95 of each structure and parcel, and of the cortex, as far as the reference's protocol has them."""
    both = ours.data, reference.data
    boxes = [ndimage.find_objects(ids, labels.MAX_ID) for ids in both]
    unscored = set(labels.PARCEL_NAMES.values()) if is_dkt(reference.data) else set()
    if not any(
        boxes[1][number - 1] for number in labels.CALLOSUM_PARTS
    ):  # FastSurfer's network leaves it in the white matter
        unscored |= {labels.NAMES[number] for number in labels.CALLOSUM_PARTS}
    rows = []
    for name, members in labels.REGIONS.items():
        if name in unscored or (name != "Cortex" and len(members) > 1):
            continue
        found = [box for own in boxes for number in members if (box := own[number - 1])]
        box = tuple(
            slice(min(s.start for s in sides), max(s.stop for s in sides)) for sides in zip(*found, strict=True)
        )
        first, second = (np.isin(ids[box], members) for ids in both)
        rows += [(name, "dice", dice(first, second)), (name, "hd95", hd95(first, second, ours.grid.spacing))]
    return pd.DataFrame(rows, columns=["region", "measure", "value"])


def difference_rows(table: pd.DataFrame, stats: dict[tuple[str, str], float]) -> pd.DataFrame:
    """Our volumes and thickness beside FreeSurfer's, where it has them."""
    theirs = [stats.get(key, np.nan) for key in zip(table["region"], table["measure"], strict=True)]
    paired = table.assign(freesurfer=theirs).dropna(subset="freesurfer")
    return paired.assign(difference=paired["value"] - paired["freesurfer"])


def summary(rows: pd.DataFrame) -> dict[str, float]:
    """Mean Dice of the kinds of structure that were scored."""
    scores = rows[rows["measure"] == "dice"].set_index("region")["value"]
    kinds = {
        "cortex": ["Cortex"],
        "wm": ["Left-Cerebral-White-Matter", "Right-Cerebral-White-Matter"],
        "subcortical": [f"{side}-{name}" for side in ("Left", "Right") for name in labels.SUBCORTICAL],
        "parcels": list(labels.PARCEL_NAMES.values()),
    }
    return {f"dice_{kind}": float(scores[regions].mean()) for kind, regions in kinds.items() if regions[0] in scores}
