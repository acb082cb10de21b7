"""What the labels leave unexplained all over the brain: motion, ghosts and contrast agent."""

import numpy as np
from scipy import fft, ndimage

from bids_app.anatomy.withholding import Fault
from bids_app.image.morphology import eroded
from bids_app.schema import labels
from bids_app.schema.flags import Flag
from bids_app.schema.limits import LIMITS, against_limit

MIN_SHIFT_MM = 8  # nearer, a scan's own blur and ringing would count
MAX_GHOSTING = LIMITS["ghosting"][1]
MAX_ENHANCEMENT, MAX_ENHANCEMENT_IF_NAMED = LIMITS["enhancement"][1], 0.002


def ghosting(brain: np.ndarray, mask: np.ndarray, classes: np.ndarray) -> float:
    """The strength of the brain's displaced copies, which motion and ghosts both add.

    Deep white matter should be smooth. Its detail is regressed on the whole brain's at every shift at once, and the
    slopes that chance cannot explain are summed in quadrature. Noise, lesions and atrophy resemble no copy.
    """
    deep, inner = eroded(eroded(classes == labels.WHITE)), eroded(eroded(mask))
    level, weight = (ndimage.uniform_filter(data, 5) for data in (brain * deep, deep.astype(np.float32)))
    residual, detail = (brain - level / (weight + 1e-6)) * deep, (brain - ndimage.uniform_filter(brain, 5)) * inner
    shape = [fft.next_fast_len(size, real=True) for size in brain.shape]
    slopes = fft.irfftn(fft.rfftn(residual, shape) * fft.rfftn(detail, shape).conj(), shape)
    slopes /= max(deep.sum(), 1) * detail[inner].var()
    squared_shift = sum(np.ix_(*(fft.fftfreq(size, 1 / size).astype(np.float32) ** 2 for size in shape)))
    chance = slopes[(squared_shift >= MIN_SHIFT_MM**2) & (squared_shift < (4 * MIN_SHIFT_MM) ** 2)].std()
    return float(np.linalg.norm(slopes[(squared_shift >= MIN_SHIFT_MM**2) & (np.abs(slopes) > 5 * chance)]))


def enhancement(brain: np.ndarray, classes: np.ndarray) -> float:
    """The share of the sulci that is brighter than white matter, which is at 1."""
    outside = classes == labels.OUTSIDE
    sulci = outside & (ndimage.uniform_filter(outside.astype(np.float32), 9) < 0.4)
    return float((brain[sulci] > 1).sum() / max(sulci.sum(), 1))


def artefact_faults(measures: dict[str, float], *, named_enhanced: bool) -> list[Fault]:
    """`named_enhanced` says that the file's name has a `ce-` entity."""
    faults, spoilt = [], "so every value but ICV is n/a"
    if (copies := measures["ghosting"]) > MAX_GHOSTING:
        passed = against_limit("ghosting", copies, MAX_GHOSTING)
        message = f"The head moved, or the image has a ghost ({passed}), {spoilt}."
        faults.append(Fault(Flag("ghosting", message), list(labels.REGIONS)))
    if (bright := measures["enhancement"]) > (limit := MAX_ENHANCEMENT_IF_NAMED if named_enhanced else MAX_ENHANCEMENT):
        passed = against_limit("enhancement", bright, limit)
        message = f"Vessels and dura are bright, as after gadolinium ({passed}), {spoilt}."
        faults.append(Fault(Flag("enhancement", message), list(labels.REGIONS)))
    elif named_enhanced:
        faults.append(Fault(Flag("enhancement", "The name says that a contrast agent was given, though little shows.")))
    return faults
