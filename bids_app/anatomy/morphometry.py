"""Volumes and thickness by region."""

import numpy as np
import pandas as pd

from bids_app.anatomy.chords import trimmed_mean
from bids_app.anatomy.thickness import Surface
from bids_app.schema import labels

COLUMNS = ["region", "measure", "value"]
MIN_AREA_MM2 = 20.0


def volume_rows(volumes: np.ndarray, icv: float) -> pd.DataFrame:
    """`volumes` is indexed by FreeSurfer id."""
    rows = [(name, "volume", volumes[ids].sum()) for name, ids in labels.REGIONS.items()]
    return pd.DataFrame([("ICV", "volume", icv), *rows], columns=COLUMNS)


def thickness_rows(surface: Surface, parcels: np.ndarray, chords: np.ndarray, ids: np.ndarray) -> pd.DataFrame:
    """The mean over each region's white surface, as in FreeSurfer, and the paper's mean over its voxels."""
    area, total = (
        np.bincount(parcels.ravel()[surface.voxel], weights, labels.MAX_ID + 1)
        for weights in (surface.area, surface.area * surface.thickness)
    )
    chords, ids = chords[chords > 0], ids[chords > 0]
    rows = []
    for name, members in labels.CORTICAL_REGIONS.items():
        measurable = area[members].sum() >= MIN_AREA_MM2
        rows.append((name, "thickness", total[members].sum() / area[members].sum() if measurable else np.nan))
        rows.append((name, "thickness_chord", trimmed_mean(chords[np.isin(ids, members)]) if measurable else np.nan))
    return pd.DataFrame(rows, columns=COLUMNS)
