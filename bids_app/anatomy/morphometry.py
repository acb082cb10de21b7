"""Volumes and thickness by region."""

import numpy as np
import pandas as pd

from bids_app.anatomy.chords import MAX_CHORD_MM, STEP_MM, trimmed_mean
from bids_app.anatomy.thickness import Surface
from bids_app.schema import labels

COLUMNS = ["region", "measure", "value"]
MIN_AREA_MM2 = 20.0


def volume_rows(volumes: np.ndarray, icv: float) -> pd.DataFrame:
    """`volumes` is indexed by FreeSurfer id."""
    sums = {"ICV": icv} | {name: volumes[ids].sum() for name, ids in labels.REGIONS.items()}
    half_callosum = volumes[list(labels.CALLOSUM_PARTS)].sum() / 2
    for side, white, dark in zip(("lh", "rh"), (2, 41), labels.SIDED_HYPOINTENSITIES, strict=True):
        sums[f"{side}CerebralWhiteMatterVol"] = volumes[white] + volumes[dark] + half_callosum
    return pd.DataFrame([(name, "volume", value) for name, value in sums.items()], columns=COLUMNS)


def thickness_rows(surface: Surface, parcels: np.ndarray) -> pd.DataFrame:
    """The mean over each region's white surface, as in FreeSurfer."""
    area, total = (
        np.bincount(parcels.ravel()[surface.voxel], weights, labels.MAX_ID + 1)
        for weights in (surface.area, surface.area * surface.thickness)
    )
    rows = [
        (name, "thickness", total[own].sum() / area[own].sum() if area[own].sum() >= MIN_AREA_MM2 else np.nan)
        for name, own in labels.CORTICAL_REGIONS.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def chord_rows(chords: np.ndarray, ids: np.ndarray) -> pd.DataFrame:
    """The paper's mean over each region's voxels."""
    lengths, measured = np.arange(0, MAX_CHORD_MM + STEP_MM, STEP_MM), chords > 0
    cells = ids[measured].astype(int) * len(lengths) + np.rint(chords[measured] / STEP_MM).astype(int)
    counts = np.bincount(cells, minlength=(labels.MAX_ID + 1) * len(lengths)).reshape(-1, len(lengths))
    rows = [
        (name, "thickness_chord", trimmed_mean(np.repeat(lengths, counts[own].sum(axis=0))))
        for name, own in labels.CORTICAL_REGIONS.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def revised(table: pd.DataFrame, *rows: pd.DataFrame) -> pd.DataFrame:
    """The table with new values and measures. What was n/a stays so, and a region without thickness gets no area."""
    old, new = (own.set_index(COLUMNS[:2])["value"] for own in (table, pd.concat(rows)))
    merged = pd.concat([old, new[~new.index.isin(old.index)]])
    merged[new.index] = new
    withheld = old.index[old.isna()]
    areas = [(region, "area") for region, measure in withheld if measure == "thickness"]
    return merged.mask(merged.index.isin([*withheld, *areas])).reset_index()
