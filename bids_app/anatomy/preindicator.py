"""White-matter preindicator normalisation (Park et al.): make a scan look like the training data.

The paper matches the mean and SD of white matter. The SD mostly measures noise, so the `landmarks` form
levels the white matter across the brain and then matches the CSF, cortex and white-matter medians.
"""

from dataclasses import astuple, dataclass

import numpy as np

from bids_app.errors import UnusableScanError
from bids_app.image.bias import remove_bias, smooth_level
from bids_app.image.morphology import eroded
from bids_app.schema import labels
from bids_app.settings import Normalisation
from bids_app.volume import Volume

LEVELLING_SIGMA_MM = 15.0
MIN_VOXELS = 50
MIN_CONTRAST = 0.05
VENTRICLES = [labels.VENTRICLE, labels.CLASS["3rd-Ventricle"], labels.CLASS["4th-Ventricle"]]


@dataclass(frozen=True)
class Intensities:
    """What the first pass measures. The landmarks are fractions of the local white-matter level."""

    csf: float
    cortex: float
    wm_mean: float
    wm_sd: float
    brain_mean: float
    brain_sd: float

    @property
    def wm_unevenness(self) -> float:
        """White matter's SD over its difference from cortex."""
        return self.wm_sd / self.wm_mean / (1 - self.cortex)

    def over(self, unit: float) -> "Intensities":
        """Those of the scan divided by `unit`."""
        return Intensities(self.csf, self.cortex, *(value / unit for value in astuple(self)[2:]))


def rescale(scan: Volume, mask: Volume) -> tuple[Volume, float]:
    """The scan on the mask's grid with white matter roughly at 1, for the first pass; and the divisor used.

    A percentile replaces the paper's maximum, which one bright vessel can set.
    """
    head = scan.on(mask.grid, "lanczos").data.clip(min=0)
    level = float(np.percentile(head[mask.data & (head > 0)], 85))
    return mask.like(head / level), level


def measure(brain: Volume, classes: np.ndarray) -> Intensities:
    white, cortex = classes == labels.WHITE, classes == labels.CORTEX
    if min(eroded(white).sum(), cortex.sum()) < MIN_VOXELS:
        raise UnusableScanError("white matter and cortex were not both found. Check that this is a T1w brain scan")
    ventricles = np.isin(classes, VENTRICLES)
    # The purest CSF that there is enough of. Only a weak network finds no ventricles.
    choices = eroded(ventricles), ventricles, (classes == labels.OUTSIDE) & (brain.data > 0)
    fluid = next((choice for choice in choices if choice.sum() >= MIN_VOXELS), choices[-1])
    level = _levelled(brain, classes).data
    tissue = brain.data[classes != labels.OUTSIDE]
    return Intensities(
        csf=float(np.median(level[fluid])),
        cortex=float(np.median(level[cortex])),
        wm_mean=float(brain.data[white].mean()),
        wm_sd=float(brain.data[white].std()),
        brain_mean=float(tissue.mean()),
        brain_sd=float(tissue.std()),
    )


def require_t1w(classes: np.ndarray, scan: Intensities) -> None:
    if np.isin(classes, VENTRICLES).sum() < MIN_VOXELS:
        raise UnusableScanError("no ventricles were found. Check that this is a T1w brain scan")
    if not scan.csf + MIN_CONTRAST < scan.cortex < 1 - MIN_CONTRAST:
        raise UnusableScanError(
            f"the contrast is not that of a T1w scan: CSF is at {scan.csf:.2f} and cortex at {scan.cortex:.2f} "
            "of white matter's intensity. Check that this is not a T2w, FLAIR or PD scan"
        )


def normalise(
    brain: Volume, classes: np.ndarray, scan: Intensities, target: Intensities, form: Normalisation
) -> Volume:
    """Map a rescaled brain to the `target` statistics. The background stays 0."""
    data = brain.data
    match form:
        case "landmarks":
            data = remap(_levelled(brain, classes).data, (scan.csf, scan.cortex), (target.csf, target.cortex))
        case "wm":
            data = (data - scan.wm_mean) * (target.wm_sd / scan.wm_sd) + target.wm_mean
        case "wm-mean":
            data = data - scan.wm_mean + target.wm_mean
        case "wm-sd":
            data = (data - scan.wm_mean) * (target.wm_sd / scan.wm_sd) + scan.wm_mean
        case "brain":
            data = (data - scan.brain_mean) * (target.brain_sd / scan.brain_sd) + target.brain_mean
    return brain.like(np.maximum(data, 0) * (brain.data > 0))


def remap(data: np.ndarray, source: tuple[float, float], target: tuple[float, float]) -> np.ndarray:
    """Move the CSF and cortex levels piecewise-linearly, keeping 0 and white matter's 1."""
    (csf, cortex), (new_csf, new_cortex) = source, target
    top = 1 + 2 * (1 - new_cortex) / (1 - cortex)
    return np.interp(data, [0, max(csf, 1e-3), cortex, 1, 3], [0, new_csf, new_cortex, 1, top]).astype(np.float32)


def _levelled(brain: Volume, classes: np.ndarray) -> Volume:
    core = eroded((classes == labels.WHITE) | (classes == labels.CLASS["Cerebellum-White-Matter"]))
    return remove_bias(brain, smooth_level(brain, core, LEVELLING_SIGMA_MM))
