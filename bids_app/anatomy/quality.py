"""The QC measures and flags of a scan's results."""

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_app.anatomy.preindicator import Intensities
from bids_app.image.morphology import eroded
from bids_app.schema import labels
from bids_app.schema.flags import Flag, FlagCode
from bids_app.schema.limits import passed_limit
from bids_app.volume import Volume

# What a value outside the usual range suggests. None of these withholds a number.
MEANINGS: dict[FlagCode, str] = {
    "score": "The white surface is hard to place; look for motion or ghosts",
    "cnr": "Low contrast between grey and white matter for the noise",
    "wm_unevenness": "White matter is very uneven; look for lost signal or a failed segmentation",
    "template_overlap": "The brain mask differs from the template's; check the mask and the registration",
    "asymmetry": "The hemispheres differ in volume; look for a lesion or a failed segmentation",
    "mean_thickness": "Unusual mean thickness; check the outlines",
}


def quality_score(white: Volume, white_area: float) -> float:
    """100, less a point for each 0.01 mm of doubt in the place of the white surface.

    Atrophy moves the pial surface and the ventricles, and leaves this surface as sharp as it was.
    """
    doubt_mm = float((white.data * (1 - white.data)).sum(dtype=float)) * white.grid.voxel_volume / max(white_area, 1)
    return max(100 * (1 - doubt_mm), 0)


def quality_measures(brain: Volume, ids: Volume, intensities: Intensities, table: pd.DataFrame) -> dict[str, float]:
    """`brain` is bias-corrected and not yet normalised."""
    classes = labels.to_classes(ids.data)
    deep = eroded(eroded(classes == labels.WHITE))
    noise = 1.4826 * np.median(np.abs(brain.data[deep] - ndimage.uniform_filter(brain.data, 3)[deep]))
    snr = np.median(brain.data[deep]) / max(noise, 1e-3)
    value = table.set_index(["region", "measure"])["value"]
    left, right = (
        value[f"{side}-Cerebral-Cortex", "volume"] + value[f"{side}-Cerebral-White-Matter", "volume"]
        for side in ("Left", "Right")
    )
    return {
        "snr": float(snr),
        "cnr": float(snr * (1 - intensities.cortex)),
        "wm_unevenness": intensities.wm_unevenness,
        "grey_white_ratio": intensities.cortex,
        "csf_white_ratio": intensities.csf,
        "asymmetry": float(2 * (left - right) / (left + right)),
        "mean_thickness": float(value["Cortex", "thickness"]),
    }


def flags(measures: dict[str, float]) -> list[Flag]:
    return [
        Flag(name, f"{meaning} ({passed}).")
        for name, meaning in MEANINGS.items()
        if name in measures and (passed := passed_limit(name, measures[name]))
    ]
