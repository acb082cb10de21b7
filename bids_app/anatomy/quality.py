"""The QC measures and flags of a scan's results."""

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_app.anatomy import labels
from bids_app.anatomy.masks import eroded
from bids_app.anatomy.preindicator import Intensities
from bids_app.volume import Volume

# Measure: the usual range, and what a value outside it suggests. None of these withholds a number.
USUAL = {
    "cnr": (1.5, np.inf, "Low contrast between grey and white matter for the noise"),
    "uncertainty": (0, 0.2, "The network is unsure of its labels; look for motion or artefacts"),
    "template_overlap": (0.9, 1, "The brain mask differs from the template's; check the mask and the registration"),
    "asymmetry": (-0.1, 0.1, "The hemispheres differ in volume; look for a lesion or a failed segmentation"),
    "mean_thickness": (1.8, 3.2, "Unusual mean thickness; check the outlines"),
}


def quality_measures(
    brain: Volume, ids: Volume, probabilities: np.ndarray, intensities: Intensities, table: pd.DataFrame
) -> dict[str, float]:
    """`brain` is bias-corrected and not yet normalised."""
    classes = labels.to_classes(ids.data)
    deep = eroded(eroded(classes == labels.WHITE))
    noise = 1.4826 * np.median(np.abs(brain.data - ndimage.uniform_filter(brain.data, 3))[deep])
    snr = np.median(brain.data[deep]) / max(noise, 1e-3)
    cortex = probabilities[:, labels.CORTEX]
    value = table.set_index(["region", "measure"])["value"]
    left, right = (
        value[f"{side}-Cerebral-Cortex", "volume"] + value[f"{side}-Cerebral-White-Matter", "volume"]
        for side in ("Left", "Right")
    )
    return {
        "snr": float(snr),
        "cnr": float(snr * (1 - intensities.cortex)),
        "grey_white_ratio": intensities.cortex,
        "csf_white_ratio": intensities.csf,
        "uncertainty": float(cortex @ (1 - cortex) / cortex.sum()),
        "asymmetry": float(2 * (left - right) / (left + right)),
        "mean_thickness": float(value["Cortex", "thickness"]),
    }


def flags(measures: dict[str, float]) -> list[str]:
    return [
        f"{meaning} ({name} is {measures[name]:.2f})."
        for name, (low, high, meaning) in USUAL.items()
        if name in measures and (measures[name] < low or measures[name] > high)
    ]
